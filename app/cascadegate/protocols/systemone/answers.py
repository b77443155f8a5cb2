"""Answers to questions: read with suspicion, compared by their decisions, and written in TypeSafe's format."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from operator import mul
from typing import Any

from cascadegate.jsontext import Json, dumps
from cascadegate.protocols.base import Agreement, Answer
from cascadegate.protocols.systemone.questions import options_of

_NUMBER = {float, int}
_ROUNDING = 0.005
"""How far rounding to two decimals moves one probability."""


def confidence(kind: str, probabilities: Sequence[float]) -> float:
    """TypeSafe's formula. Other servers put other formulas in the same field."""
    count, peak = len(probabilities), max(probabilities)
    if count == 1:
        return 1.0
    if kind == "choice":
        found = (peak - 1 / count) / (1 - 1 / count)
    else:
        top = probabilities.index(peak)
        distances = map(abs, range(-top, count - top))
        found = 1 - sum(map(mul, probabilities, distances)) / (count * count // 4 / count)
    return found if found > 0 else 0.0


def side_of(probability: float, thresholds: Sequence[float]) -> str:
    passed = bisect_right(thresholds, probability)
    return "no" if passed == 0 else "yes" if passed == len(thresholds) else f"middle-{passed}"


def write(question: Json, probabilities: Sequence[float]) -> Json:
    """The wire format of a distribution over a question's outcomes."""
    kind, options = question["type"], options_of(question)
    if kind == "noul":
        return {"type": kind, "noul": probabilities[1]}
    named = dict(zip(options, probabilities, strict=True))
    shared = {"confidence": confidence(kind, probabilities), "probabilities": named}
    if kind == "choice":
        return {"type": kind, "choice": max(named, key=named.__getitem__), **shared}
    return {"type": kind, "score": _expectation(probabilities), **shared, "legend": options}


def read(question: Json, value: Any, model: str, options: Json | None = None) -> "QuestionAnswer":
    """`options` saves working them out again."""
    kind = question["type"]
    if type(value) is dict and value.get("type") == kind:
        if kind == "noul":
            yes: Any = value.get("noul")
            if type(yes) in _NUMBER and 0 <= yes <= 1:
                return NoulAnswer(value, model, level=yes)
        elif kind == "box":
            return QuestionAnswer(value, model)
        elif probabilities := _distribution(value.get("probabilities"), options := options or options_of(question)):
            top = _top_option(value.get("choice"), options, probabilities) if kind == "choice" else None
            if top is not None or kind == "score":
                answer = (ScoreAnswer if top is None else ChoiceAnswer)(
                    value, model, level=confidence(kind, probabilities)
                )
                answer.options, answer.probabilities = options, probabilities
                answer.top = probabilities.index(max(probabilities)) if top is None else top
                return answer
    return QuestionAnswer(value, model, "invalid_answer")


def _distribution(given: Any, options: Json) -> list[float] | None:
    if type(given) is not dict or len(given) != len(options):
        return None
    values: list[Any] = list(map(given.get, options))
    if not _NUMBER.issuperset(map(type, values)) or min(values) < 0 or max(values) > 1:
        return None
    total = sum(values)
    if abs(total - 1) < 1e-12:
        return values
    return [value / total for value in values] if total and abs(total - 1) <= _slack(len(values)) else None


def _slack(count: int) -> float:
    return max(0.05, _ROUNDING * count) + 1e-9


def _top_option(named: Any, options: Json, probabilities: list[float]) -> int | None:
    """Rounded probabilities can tie, and then the server knows better which was on top."""
    if type(named) is not str or named not in options:
        return None
    top = list(options).index(named)
    return top if probabilities[top] >= max(probabilities) - 1e-6 else None


def _expectation(probabilities: Sequence[float]) -> float:
    total: float = sum(map(mul, probabilities, range(len(probabilities))))
    return total


class QuestionAnswer(Answer):
    """An answer that holds no decision: a box, or something unreadable."""

    __slots__ = ()

    @property
    def texts(self) -> list[str]:
        return [dumps(self.value)]

    def probability(self, agreement: Agreement) -> float | None:
        return None

    def decision(self, agreement: Agreement) -> str:
        return ""

    def agrees(self, other: Answer, agreement: Agreement) -> bool:
        return self.decision(agreement) == other.decision(agreement)

    def distribution(self, field: str | None) -> Mapping[str, float]:
        return {}

    def conform(self) -> None:
        """Makes a lower rung's answer read as TypeSafe's would."""


class NoulAnswer(QuestionAnswer):
    __slots__ = ()
    level: float

    def probability(self, agreement: Agreement) -> float:
        """From 0.5 on a threshold to 1 at the furthest point from it."""
        yes, nearest = self.level, 1.0
        for at in agreement.thresholds:
            nearest = min(nearest, (yes - at) / (1 - at) if yes >= at else (at - yes) / at)
        return 0.5 + 0.5 * nearest

    def decision(self, agreement: Agreement) -> str:
        return side_of(self.level, agreement.thresholds)

    def distribution(self, field: str | None) -> Mapping[str, float]:
        return {"no": 1 - self.level, "yes": self.level}


class ChoiceAnswer(QuestionAnswer):
    __slots__ = ("options", "probabilities", "top")
    level: float
    options: Json
    probabilities: list[float]
    top: int

    def probability(self, agreement: Agreement) -> float:
        return self.probabilities[self.top]

    def decision(self, agreement: Agreement) -> str:
        return str(self.top)

    def distribution(self, field: str | None) -> Mapping[str, float]:
        return dict(zip(self.options, self.probabilities, strict=True))

    def conform(self) -> None:
        self.value["confidence"] = int(self.level * 1e6 + 0.5) / 1e6


class ScoreAnswer(ChoiceAnswer):
    __slots__ = ()

    def probability(self, agreement: Agreement) -> float:
        if not (reach := int(agreement.tolerance)):
            return self.probabilities[self.top]
        return min(1.0, sum(self.probabilities[max(0, self.top - reach) : self.top + reach + 1]))

    def agrees(self, other: Answer, agreement: Agreement) -> bool:
        if not isinstance(other, ScoreAnswer):
            return False
        if abs(self.top - other.top) <= agreement.tolerance:
            return True
        gap = abs(_expectation(self.probabilities) - _expectation(other.probabilities))
        return agreement.tolerance > 0 and gap <= agreement.tolerance

    def conform(self) -> None:
        super().conform()
        self.value["legend"] = self.options
        given, expected = self.value.get("score"), _expectation(self.probabilities)
        if type(given) not in _NUMBER or not expected - 0.05 <= given <= expected + 0.05:
            self.value["score"] = expected
