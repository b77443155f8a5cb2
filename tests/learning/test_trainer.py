import threading
import time
from collections.abc import Collection, Sequence

import pytest

from cascadegate.learning import trainer
from cascadegate.learning.outbox import Outbox
from cascadegate.learning.shelf import Example, MemoryShelf, Version
from cascadegate.learning.subject import Subject
from cascadegate.store.examples import Examples
from tests.learning.conftest import Start
from tests.learning.toys import TEAM, WordEncoder, ask, has_learned, one_hot, teach, wait_until


class FaultyShelf(MemoryShelf):
    def __init__(self) -> None:
        super().__init__()
        self.down = False
        self.unlocked = threading.Event()
        self.unlocked.set()
        self.reads = 0
        self.read_seconds = 0.0

    def add(self, key: str, batch: Sequence[Example], keep: int) -> None:
        self._reach()
        super().add(key, batch, keep)

    def versions(self, keys: Collection[str]) -> dict[str, Version]:
        self._reach()
        return super().versions(keys)

    def read(self, key: str) -> list[Example]:
        self._reach()
        self.reads += 1
        done = time.thread_time() + self.read_seconds
        while time.thread_time() < done:
            pass
        return super().read(key)

    def _reach(self) -> None:
        self.unlocked.wait(10)
        if self.down:
            raise ConnectionError("password=secret")


def test_what_is_learned_is_stored_without_a_close_and_holds_no_text(shelf: Examples, start: Start) -> None:
    teach(start(shelf), 90)
    wait_until(lambda: len(shelf.read(TEAM.key)) == 90)
    assert not any(b"topic" in example.lesson for example in shelf.read(TEAM.key))
    successor = start(shelf)
    assert ask(successor, "green").doubt == "unfamiliar", "a guess must not pass for the model that is loading"
    wait_until(lambda: has_learned(successor))


def test_replicas_pool_their_labels_and_answer_alike(shelf: Examples, start: Start) -> None:
    replicas = [start(shelf) for _ in range(3)]
    for seed, replica in enumerate(replicas):
        teach(replica, 30, seed=seed)
    wait_until(lambda: len(shelf.read(TEAM.key)) == 90)
    wait_until(lambda: len({ask(replica, "topic1word1 topic2word2").probabilities for replica in replicas}) == 1)
    assert all(map(has_learned, replicas))


def test_feedback_may_reach_a_replica_that_never_saw_the_question(shelf: Examples, start: Start) -> None:
    asked, told = start(shelf), start(shelf)
    before = ask(asked, "something")
    told.teach(TEAM.key, before.lesson, one_hot(2), human=True)
    wait_until(lambda: ask(asked, "something").probabilities[2] > max(0.6, before.probabilities[2]))


def test_a_forgotten_task_is_dropped_and_its_next_answers_are_withheld(shelf: Examples, start: Start) -> None:
    classifier = start(shelf)
    untaught = ask(classifier, "green").probabilities
    teach(classifier, 90)
    wait_until(lambda: len(shelf.read(TEAM.key)) == 90 and has_learned(classifier))
    shelf.forget(TEAM.key)
    wait_until(lambda: ask(classifier, "green").probabilities == untaught)
    assert ask(classifier, "green").doubt == "unfamiliar"
    teach(classifier, 90, seed=1)
    wait_until(lambda: has_learned(classifier))


def test_another_encoders_examples_are_not_used(shelf: Examples, start: Start) -> None:
    first = start(shelf)
    untaught = ask(first, "green").probabilities
    teach(first, 90)
    first.close()
    second = start(shelf, WordEncoder(b"87654321"))
    wait_until(lambda: ask(second, "green").doubt is None)
    assert ask(second, "green").probabilities == untaught


def test_a_one_off_question_is_not_stored_until_the_close(shelf: Examples, start: Start) -> None:
    classifier, once = start(shelf), Subject("once", "choice", "", TEAM.options)
    classifier.teach(once.key, ask(classifier, "text", once).lesson, one_hot(0))
    teach(classifier, 2)
    wait_until(lambda: len(shelf.read(TEAM.key)) == 2)
    assert shelf.keys() == [TEAM.key]
    classifier.close()
    assert len(shelf.read(once.key)) == 1


def test_an_outage_stops_no_prediction_and_loses_no_label(start: Start, caplog: pytest.LogCaptureFixture) -> None:
    shelf = FaultyShelf()
    classifier = start(shelf)
    teach(classifier, 90)
    wait_until(lambda: len(shelf.read(TEAM.key)) == 90 and has_learned(classifier))
    shelf.down = True
    teach(classifier, 30, seed=1)
    wait_until(lambda: "ConnectionError" in caplog.text)
    assert has_learned(classifier)
    assert "secret" not in caplog.text
    shelf.down = False
    wait_until(lambda: len(shelf.read(TEAM.key)) == 120)


def test_a_locked_shelf_blocks_neither_predicting_nor_teaching(start: Start) -> None:
    shelf = FaultyShelf()
    classifier = start(shelf)
    shelf.unlocked.clear()
    began = time.monotonic()
    teach(classifier, 90)
    assert time.monotonic() - began < 5
    shelf.unlocked.set()
    wait_until(lambda: has_learned(classifier))


def test_refits_keep_to_the_duty_cycle(start: Start, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(trainer, "BURST", 0.0)
    shelf = FaultyShelf()
    shelf.read_seconds = 0.03
    classifier, began = start(shelf), time.monotonic()
    for number in range(20):
        subject = Subject(str(number), "choice", "", TEAM.options)
        classifier.teach(subject.key, ask(classifier, "text", subject).lesson, one_hot(0), human=True)
    wait_until(lambda: shelf.reads >= 4)
    assert time.monotonic() - began >= 3 * shelf.read_seconds / trainer.DUTY_CYCLE


def test_a_full_outbox_drops_its_oldest_labels() -> None:
    outbox, shelf = Outbox(limit=5), MemoryShelf()
    for number in range(20):
        outbox.put("task", Example(bytes([number]), b"", False))
    assert outbox.deliver(shelf) == ["task"]
    assert [example.lesson[0] for example in shelf.read("task")] == [15, 16, 17, 18, 19]
