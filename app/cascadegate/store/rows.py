"""What goes into the store and comes out of it, besides decisions. Add fields at the end only, each with a default."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from cascadegate.budget.evidence import Complaint, Observation, Terms
from cascadegate.budget.record import Reset
from cascadegate.reasons import Kind, Reason
from cascadegate.records import Lesson

_MOST_SUBJECTS = 256


class TaskInfo(Struct, frozen=True):
    route: str
    backend: str
    model: str
    """The one that callers asked for."""
    name: str
    """The id that its question first came under."""
    kind: Kind
    terms: Terms
    fixed: str
    """The user's own bars, in words. Empty under the error budget."""
    question: str | None = None
    """As JSON, with `keep_text` only."""


class Totals(Struct):
    items: int = 0
    local: int = 0
    cost: float = 0.0
    baseline: float = 0.0
    reasons: dict[Reason, int] = {}
    subjects: set[str] = set()
    """What a learning rung keeps for the task."""

    def count(
        self, local: bool, reason: Reason | None, cost: float, baseline: float, lessons: Sequence[Lesson]
    ) -> None:
        self.items += 1
        self.local += local
        self.cost += cost
        self.baseline += baseline
        if reason:
            self.reasons[reason] = self.reasons.get(reason, 0) + 1
        if lessons and len(self.subjects) < _MOST_SUBJECTS:
            self.subjects.update(lesson.subject for lesson in lessons)

    def add(self, other: "Totals") -> None:
        self.items += other.items
        self.local += other.local
        self.cost += other.cost
        self.baseline += other.baseline
        for reason, count in other.reasons.items():
            self.reasons[reason] = self.reasons.get(reason, 0) + count
        if len(self.subjects) < _MOST_SUBJECTS:
            self.subjects |= other.subjects


class StoredTask(Struct, frozen=True):
    key: str
    info: TaskInfo
    version: int
    state: bytes
    """The controller's dump. Empty for a fixed bar that is not measured."""
    totals: Totals
    updated: float


class TaskUpdate(Struct, frozen=True):
    key: str
    info: TaskInfo
    version: int
    state: bytes
    """The stored state of that version, with `events` applied."""
    events: list[Observation | Complaint | Reset]
    totals: Totals
    """Since the last update."""
    resets: list[Reset] = []
    """Those that `events` caused on the way to `state`."""


class Merged(Struct, frozen=True):
    """What became of a `TaskUpdate`."""

    version: int
    state: bytes | None
    """Given when it is not the one that was sent."""
    resets: list[Reset]
    """Those that the update caused in the stored task. Replicas that saw the same change cause one between them."""


class Entry(Struct, frozen=True, gc=False):
    """A decision, encoded."""

    time: float
    payload: bytes
    needs_review: bool


class Sealed(Struct, frozen=True, gc=False):
    """An encrypted turn of the Responses API."""

    name: bytes
    time: float
    payload: bytes


class Batch(Struct, frozen=True):
    rows: list[Entry | Sealed]
    tasks: list[TaskUpdate]
    routes: dict[str, Totals]


class Tally(Struct, frozen=True):
    """A route's or a task's items in one span of time."""

    start: float
    items: int
    local: int
    cost: float
    baseline: float


class Feedback(Struct, frozen=True):
    request_id: str
    question: str
    route: str
    task: str
    local: bool
    """The answer came from a lower rung."""
    correct: bool
    decision: str | None
    """The right one, in the form of `ItemRecord.decision`, if it is known."""
    label: str | None
    """With `keep_text` only."""
    source: Literal["caller", "reviewer"]
    time: float
    cache_key: bytes | None = None
