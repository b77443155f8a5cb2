"""What goes into a task's controller, and what comes out."""

from typing import Literal

from msgspec import Struct

Comparison = Literal["agrees", "differs", "unseen", "failed"]
"""`unseen`: the flagship was not asked. `failed`: it was asked, and the answers could not be compared."""

State = Literal["shadow", "serving", "hopeless"]


class Terms(Struct, frozen=True):
    """The promise that one task must keep."""

    max_error: float
    max_miss: float = 0.2
    sided: bool = False
    """A noul: each outcome has a bar of its own, and must earn `max_miss` before anything ships."""
    calibrated: bool = False
    """The score is the rung's own estimate of its chance of agreeing, so a bar must fit the budget by that too."""


class Ticket(Struct, frozen=True, array_like=True):
    """The ruling on one local answer, fixed before the flagship's answer is known."""

    scores: tuple[float, ...]
    """Empty when the answer failed a check, so that no bar could accept it."""
    score: float
    outcome: str | None
    """The decision, for a question: a side, an option or a level."""
    model: str
    accepted: bool
    audit_rate: float
    stake: float = 0.0
    """The least chance that any item had of being compared when this one was judged. It sizes the bets."""
    epoch: int = 0
    """How often the task had been reset. A ticket from another epoch earns nothing."""
    fixed: bool = False
    """A fixed bar gave the ruling, so the item is only measured."""
    risk: float = 0.0
    """The most that the bars in force let any item's chance be of shipping unaudited and differing."""


class Observation(Struct, frozen=True, array_like=True):
    """What became of a ticket."""

    ticket: Ticket
    chance: float
    """The probability that the flagship was asked: 1 for a rejected answer, else at least the ticket's audit rate."""
    comparison: Comparison
    flagship_outcome: str | None = None
    flagship_model: str | None = None


class Complaint(Struct, frozen=True, array_like=True):
    """A caller's word that a local answer was wrong. It is no random sample, so it can only tighten a bar."""

    score: float
    outcome: str | None


class Summary(Struct, frozen=True):
    """A task as reports show it."""

    state: State
    bars: dict[str, float]
    """The lowest score that ships, under "all" or per outcome. Empty while nothing ships."""
    audit_rate: float
    items: int
    local: int
    """Items that got the local answer."""
    comparisons: int
    error_rate: float | None
    """Estimated share of all answers that differ from the flagship's."""
    error_bound: float | None
    """An upper limit on `error_rate`: the audits' 95% limit, or the budget while the promise is the tighter claim."""
    local_error_rate: float | None
    """The same among local answers alone."""
    missed: dict[str, float]
    """Per flagship outcome, the estimated share that was served as something else."""
    histogram: list[tuple[float, int, int]]
    """Compared answers by score: (lower edge, agreed, differed)."""
    explanation: str
    """In plain words, why the task is in this state and what would change it."""
    accepted: int = 0
    """Items that the gate accepted, audited or not. In `mode: shadow`, those it would have answered."""
    accepted_error_rate: float | None = None
    """`error_rate` had every accepted answer shipped. In `mode: shadow`, what the gate would have cost."""
    accepted_error_bound: float | None = None
