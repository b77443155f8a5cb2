import math

import pytest

from cascadegate.learning import lesson
from cascadegate.learning.lesson import Forecast, compile_syllabus, pack_lesson, pack_target
from cascadegate.learning.shelf import Example
from tests.learning.toys import one_hot

SAID_FIRST = Forecast(0, 1.0, False)


def example(state: int, label: int, human: bool = False, encoder: bytes = b"this") -> Example:
    return Example(pack_lesson(encoder, bytes([state, 100]), SAID_FIRST), pack_target(one_hot(label)) or b"", human)


def test_a_persons_label_outranks_the_flagships_but_stays_out_of_the_record() -> None:
    syllabus = compile_syllabus([example(1, 0), example(1, 2, human=True), example(1, 1)], b"this", 2, 3)
    assert syllabus.targets.tolist() == [one_hot(2)]
    assert syllabus.human.tolist() == [0]
    assert syllabus.record == [(SAID_FIRST, True), (SAID_FIRST, False)]


def test_damaged_and_foreign_examples_are_skipped() -> None:
    good = example(1, 1)
    bad = [Example(b"\xc1", good.target, False), Example(good.lesson, b"\0", False), example(2, 0, encoder=b"that")]
    assert compile_syllabus([*bad, good], b"this", 2, 3).targets.tolist() == [one_hot(1)]


@pytest.mark.parametrize(("people", "flagship", "kept"), [(2, 20, 2), (20, 20, 4), (20, 1, 7)])
def test_people_and_the_flagship_share_the_room(
    people: int, flagship: int, kept: int, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(lesson, "CAPACITY", 8)
    examples = [example(n, 0) for n in range(flagship)] + [example(50 + n, 1, human=True) for n in range(people)]
    syllabus = compile_syllabus(examples, b"this", 2, 3)
    assert syllabus.targets.argmax(axis=1).tolist() == [0] * (8 - kept) + [1] * kept


@pytest.mark.parametrize("target", [[], [0, 0], [1, math.nan], [1, math.inf], [2, -1]])
def test_only_a_distribution_is_a_target(target: list[float]) -> None:
    assert pack_target(target) is None
