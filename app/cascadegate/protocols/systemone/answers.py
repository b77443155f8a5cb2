"""Answers to questions: read with suspicion, compared by their decisions, and written in TypeSafe's format."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from typing import Any

from cascadegate.jsontext import Json, dumps
from cascadegate.protocols.base import Agreement, Answer
from cascadegate.protocols.systemone.questions import options_of

_NUMBER = (float, int)
_ROUNDING = 0.005
"""How far rounding to two decimals moves one probability."""


def confidence(kind: str, probabilities: Sequence[float]) -> float:
    """TypeSafe's formula. Other servers put other formulas in the same field."""
    count, peak = len(probabilities), max(probabilities)
    if count == 1:
        return 1.0
    if kind == "choice":
        return max(0.0, (peak - 1 / count) / (1 - 1 / count))
    top = probabilities.index(peak)
    spread = sum(probability * abs(level - top) for level, probability in enumerate(probabilities))
    return max(0.0, 1 - spread / (count * count // 4 / count))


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


def read(question: Json, value: Any, model: str) -> "QuestionAnswer":
    kind = question["type"]
    if type(value) is dict and value.get("type") == kind:
        if kind == "noul":
            yes: Any = value.get("noul")
            if type(yes) in _NUMBER and 0 <= yes <= 1:
                return NoulAnswer(value, model)
        elif kind == "box":
            return QuestionAnswer(value, model)
        elif probabilities := _distribution(value.get("probabilities"), options := options_of(question)):
            answer = (ChoiceAnswer if kind == "choice" else ScoreAnswer)(value, model, options, probabilities)
            if answer.consistent():
                return answer
    return QuestionAnswer(value, model, "invalid_answer")


def _distribution(given: Any, options: Json) -> list[float] | None:
    if type(given) is not dict or given.keys() != options.keys():
        return None
    values = [given[name] for name in options]
    if not all(type(value) in _NUMBER and 0 <= value <= 1 for value in values):
        return None
    total = sum(values)
    if total == 0 or abs(total - 1) > max(0.05, _ROUNDING * len(values)) + 1e-9:
        return None
    return [value / total for value in values]


def _expectation(probabilities: Sequence[float]) -> float:
    return sum(level * probability for level, probability in enumerate(probabilities))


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

    @property
    def level(self) -> float:
        yes: float = self.value["noul"]
        return yes

    def probability(self, agreement: Agreement) -> float:
        """From 0.5 on a threshold to 1 at the furthest point from it."""
        yes = self.level
        return 0.5 + 0.5 * min((yes - at) / (1 - at) if yes >= at else (at - yes) / at for at in agreement.thresholds)

    def decision(self, agreement: Agreement) -> str:
        return side_of(self.value["noul"], agreement.thresholds)

    def distribution(self, field: str | None) -> Mapping[str, float]:
        return {"no": 1 - self.level, "yes": self.level}


class ChoiceAnswer(QuestionAnswer):
    __slots__ = ("_confidence", "_options", "_probabilities", "_top")

    def __init__(self, value: Json, model: str, options: Json, probabilities: list[float]) -> None:
        super().__init__(value, model)
        self._options = options
        self._probabilities = probabilities
        self._top = probabilities.index(max(probabilities))
        self._confidence = confidence(value["type"], probabilities)

    @property
    def level(self) -> float:
        return self._confidence

    def consistent(self) -> bool:
        named = self.value.get("choice")
        if type(named) is not str or named not in self._options:
            return False
        # Rounded probabilities can tie, and then the server knows better which was on top.
        peak, self._top = self._probabilities[self._top], list(self._options).index(named)
        return self._probabilities[self._top] >= peak - 1e-6

    def probability(self, agreement: Agreement) -> float:
        return self._probabilities[self._top]

    def decision(self, agreement: Agreement) -> str:
        return str(self._top)

    def distribution(self, field: str | None) -> Mapping[str, float]:
        return dict(zip(self._options, self._probabilities, strict=True))

    def conform(self) -> None:
        self.value["confidence"] = round(self._confidence, 6)


class ScoreAnswer(ChoiceAnswer):
    __slots__ = ()

    def consistent(self) -> bool:
        return True

    def probability(self, agreement: Agreement) -> float:
        reach = int(agreement.tolerance)
        return min(1.0, sum(self._probabilities[max(0, self._top - reach) : self._top + reach + 1]))

    def agrees(self, other: Answer, agreement: Agreement) -> bool:
        if not isinstance(other, ScoreAnswer):
            return False
        if abs(self._top - other._top) <= agreement.tolerance:
            return True
        gap = abs(_expectation(self._probabilities) - _expectation(other._probabilities))
        return agreement.tolerance > 0 and gap <= agreement.tolerance

    def conform(self) -> None:
        super().conform()
        self.value["legend"] = self._options
        given, expected = self.value.get("score"), _expectation(self._probabilities)
        if type(given) not in _NUMBER or abs(given - expected) > 0.05:
            self.value["score"] = expected
