"""An item's way up the ladder."""

from msgspec import Struct

from cascadegate.budget.evidence import Ticket
from cascadegate.cascade.route import Rung
from cascadegate.cascade.tasks import Task
from cascadegate.gates.bars import Bar
from cascadegate.protocols.base import Answer, Item, Served
from cascadegate.reasons import Outcome, Reason
from cascadegate.records import Step

_BYPASSES: tuple[Reason, ...] = ("requested", "skip_local", "unsupported", "losing_money", "too_slow", "hopeless")
_OUTCOMES: dict[Reason, Outcome] = {"shadow": "shadow", "audit": "audited", **dict.fromkeys(_BYPASSES, "bypassed")}


class Attempt(Struct, gc=False):
    """One lower rung's try at one item."""

    item: Item
    bar: Bar
    rung: Rung
    task: Task
    step: Step
    answer: Answer | None = None
    ticket: Ticket | None = None
    most_stake: float = 1.0
    """The largest share of items that may be audited for this rung's sake when a higher one accepts them."""

    @property
    def sound(self) -> bool:
        """The answer met the request's contract and passed every check, whatever the bar then said."""
        return bool(self.step.scores)


class Progress(Struct, gc=False):
    item: Item
    bar: Bar
    attempts: list[Attempt] = []
    reason: Reason | None = None
    """Why the item last went up."""
    left: tuple[tuple[str, Reason], ...] = ()
    """Each rung that it went up from, and why."""
    outcome: Outcome = "escalated"
    served: Served | None = None
    held: Served | None = None
    """An accepted answer that an audit has set aside."""
    flagship: Answer | None = None
    """The flagship's answer, if it can be compared and learned from."""
    rejected: Answer | None = None
    """The flagship's answer, if it failed a check."""
    asked_flagship: bool = False
    excused: bool = False
    """The flagship gave no answer for a cause that has nothing to do with the item."""
    chance: float = 0.0
    """The probability that it had of reaching the flagship."""
    cache_key: bytes | None = None

    def pass_up(self, backend: str, reason: Reason) -> None:
        self.reason, self.outcome = reason, _OUTCOMES.get(reason, "escalated")
        self.left += ((backend, reason),)
