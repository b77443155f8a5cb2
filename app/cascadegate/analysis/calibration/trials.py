"""What one rung made of one case, with no text in it. These are stored: add fields at the end only."""

from typing import Self

from msgspec import Struct

from cascadegate.analysis.cases.labels import answer_from
from cascadegate.protocols.base import Agreement, Answer, Item
from cascadegate.reasons import Reason
from cascadegate.records import Spend

OUTAGES: tuple[Reason, ...] = ("loading", "busy", "unreachable", "timeout", "backend_error", "gate_error")
_FAILURES: tuple[Reason, ...] = (*OUTAGES, "backend_refused", "bad_reply")


class Reading(Struct, array_like=True, omit_defaults=True, gc=False):
    """An answer, or a label."""

    reason: Reason | None = None
    """Why no bar could accept it."""
    decision: str | None = None
    level: float | None = None
    score: float | None = None
    probabilities: tuple[float, ...] = ()
    """Of a score question's levels, where a `tolerance` needs them."""
    judged_right: bool | None = None
    """The verdict of `agree: judge`, which had to be asked while the text was at hand."""

    @classmethod
    def of(cls, answer: Answer, agreement: Agreement) -> Self:
        if answer.fault:
            return cls(answer.fault)
        probabilities = tuple(answer.distribution(None).values()) if agreement.tolerance else ()
        return cls(None, answer.decision(agreement), answer.level, None, probabilities)

    def matches(self, truth: "Reading", item: Item, agreement: Agreement) -> bool:
        if self.decision is None or truth.decision is None:
            return False
        if self.judged_right is not None:
            return self.judged_right
        if item.question and item.kind == "score" and self.probabilities and truth.probabilities:
            first, second = (answer_from(item.question, one.probabilities) for one in (self, truth))
            return first.agrees(second, agreement)
        return self.decision == truth.decision


class Trial(Struct, array_like=True, gc=False):
    seconds: float
    spends: list[Spend]
    readings: list[Reading]
    """One for each item."""

    @property
    def failure(self) -> Reason | None:
        """A reason that says nothing about the answer, so the call is worth making again."""
        return next((reading.reason for reading in self.readings if reading.reason in _FAILURES), None)
