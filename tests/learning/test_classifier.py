import random

import numpy as np
import pytest

from cascadegate.learning.classifier import Classifier
from cascadegate.learning.model import Model
from cascadegate.learning.spelling import WithSpelling
from cascadegate.learning.subject import Subject
from cascadegate.learning.tasks import MOST_TASKS, Task, Tasks
from tests.learning.conftest import Start
from tests.learning.test_model import clusters, fit
from tests.learning.toys import TEAM, WordEncoder, ask, has_learned, one_hot, sentence, teach, wait_until

LEAK = Subject("leak", "noul", "fluid is escaping", (("no", ""), ("yes", "")))


@pytest.fixture
def zero_shot() -> Classifier:
    return Classifier(WordEncoder(), learn=False)


def test_a_matching_option_wins_without_labels(zero_shot: Classifier) -> None:
    prediction = ask(zero_shot, {"colour": "green"})
    assert prediction.probabilities[1] > 0.9
    assert (prediction.doubt, prediction.lesson) == (None, b"")


@pytest.mark.parametrize("state", ["fluid is escaping", "all is dry", ""])
def test_a_noul_without_labels_stays_in_the_band(zero_shot: Classifier, state: str) -> None:
    assert 0.2 < ask(zero_shot, state, LEAK).probabilities[1] < 0.8


@pytest.mark.parametrize("count", [1, 2, 255])
@pytest.mark.parametrize("kind", ["choice", "score"])
def test_any_number_of_options_gets_a_distribution(zero_shot: Classifier, kind: str, count: int) -> None:
    options = tuple((str(number), "long " * 500 * (number == 0)) for number in range(count))
    probabilities = ask(
        zero_shot, "", Subject("key", "score" if kind == "score" else "choice", "", options)
    ).probabilities
    assert len(probabilities) == count
    assert sum(probabilities) == pytest.approx(1)


def test_a_state_is_encoded_once_and_answers_do_not_depend_on_the_batch(zero_shot: Classifier) -> None:
    encoder = WordEncoder()
    batch = Classifier(encoder, learn=False).predict([("other", [TEAM]), ("red fluid", [LEAK, TEAM])])
    assert encoder.texts.count("red fluid") == 1
    assert batch[1] == [ask(zero_shot, "red fluid", LEAK), ask(zero_shot, "red fluid")]


@pytest.mark.parametrize("words", [101, 100_000])
def test_a_state_that_cannot_be_read_whole_is_doubted_and_teaches_nothing(start: Start, words: int) -> None:
    prediction = ask(start(), "red " * words)
    assert (prediction.doubt, prediction.lesson) == ("too_long", b"")
    assert prediction.probabilities == pytest.approx([1 / 3] * 3)


def test_a_learner_starts_from_the_questions_own_texts(start: Start) -> None:
    prediction, zero_shot = ask(start(), "green"), Classifier(WithSpelling(WordEncoder()), learn=False)
    assert (prediction.probabilities, prediction.doubt) == (ask(zero_shot, "green").probabilities, None)


@pytest.mark.parametrize("human", [False, True])
def test_labels_teach_what_the_names_do_not_say(start: Start, human: bool) -> None:
    classifier = start()
    assert not has_learned(classifier)
    teach(classifier, 90, human=human)
    wait_until(lambda: has_learned(classifier))
    wait_until(lambda: ask(classifier, "words from another world").doubt == "unfamiliar")


def test_feedback_overrules_the_flagship_on_that_state(start: Start) -> None:
    classifier, state = start(), sentence(0, random.Random(1))
    teach(classifier, 90)
    lesson = ask(classifier, state).lesson
    classifier.teach(TEAM.key, lesson, one_hot(2), human=True)
    classifier.teach(TEAM.key, lesson, one_hot(0))
    wait_until(lambda: has_learned(classifier) and np.argmax(ask(classifier, state).probabilities) == 2)


def test_a_few_states_that_keep_returning_become_certain(start: Start) -> None:
    classifier, states = start(), ["first one", "second one", "third one"]

    def certain_after_another_round() -> bool:
        answers = [ask(classifier, state) for state in states]
        for label, answer in enumerate(answers):
            classifier.teach(TEAM.key, answer.lesson, one_hot(label))
        return all(answer.probabilities[label] > 0.97 and not answer.doubt for label, answer in enumerate(answers))

    wait_until(certain_after_another_round)
    assert max(ask(classifier, "fourth one").probabilities) < 0.7


def trained(key: str, model: Model) -> Task:
    return Task(key, "choice", np.zeros((3, 4)), model=model)


def test_memory_is_bounded_and_one_off_questions_evict_no_model() -> None:
    vectors, labels = clusters(20, 0.1, 0)
    model = fit(vectors, np.eye(3)[labels])
    tasks = Tasks(trained_bytes=2 * model.size)
    tasks.put(trained("used", model))
    tasks.put(trained("idle", model))
    tasks.get("used")
    tasks.put(trained("new", model))
    for number in range(3 * MOST_TASKS):
        tasks.put(Task(str(number), "choice", np.zeros((3, 4))))
    assert [key for key, task in tasks.all().items() if task.model] == ["used", "new"]
    assert len(tasks.all()) == MOST_TASKS + 2
