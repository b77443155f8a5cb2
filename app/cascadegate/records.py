"""What the proxy remembers of a request. These are stored: add fields at the end only, each with a default."""

import os
import re
import time
import zlib
from collections.abc import Iterable, Mapping
from operator import attrgetter

from msgspec import Struct

from cascadegate.budget.evidence import Comparison
from cascadegate.reasons import Api, Kind, Outcome, Purpose, Reason

_COST = attrgetter("cost")


def new_request_id() -> str:
    """An id that starts with the time in milliseconds, which is how the journal finds it."""
    return f"{time.time_ns() // 1_000_000:012x}{os.urandom(10).hex()}"


def is_request_id(text: str) -> bool:
    return re.fullmatch("[0-9a-f]{32}", text) is not None


def time_of(request_id: str) -> float:
    return int(request_id[:12], 16) / 1000


def marks(names: Iterable[str]) -> tuple[int, ...]:
    """Checksums that let a later label be matched to an option whose name was not kept."""
    return tuple(map(zlib.crc32, map(str.encode, names)))


class Lesson(Struct, array_like=True, gc=False):
    """What a learning rung needs in order to take a label for an item, whenever one comes."""

    backend: str
    subject: str
    features: bytes
    options: tuple[int, ...]
    field: str | None = None
    """The JSON field that was predicted, when the item is a completion."""

    def target(self, distribution: Mapping[str, float]) -> list[float] | None:
        by_mark = dict(zip(marks(distribution), distribution.values(), strict=True))
        target = [by_mark.get(mark, 0.0) for mark in self.options]
        return target if any(target) else None


class Step(Struct, array_like=True, gc=False):
    """One lower rung's try at one item."""

    backend: str
    task: str
    reason: Reason | None = None
    """Why the answer was not accepted, or would not have been when it was tried in shadow."""
    shadow: bool = False
    model: str = ""
    decision: str | None = None
    scores: tuple[float, ...] = ()
    """Empty unless the answer passed every check."""
    score: float | None = None
    """The scores as one number."""
    level: float | None = None
    """What `band` or `min_confidence` is held against: a noul's probability of yes, or else the confidence."""
    comparison: Comparison | None = None
    chance: float = 0.0


class ItemRecord(Struct, array_like=True, gc=False):
    id: str
    kind: Kind
    outcome: Outcome
    reason: Reason | None
    backend: str | None
    """Whose answer was served."""
    unsure: bool
    decision: str | None
    """A noul's side, the position of an option or level, or a checksum of a completion."""
    options: tuple[int, ...]
    steps: list[Step]
    lessons: tuple[Lesson, ...] = ()
    cache_key: bytes | None = None
    question: str | None = None
    """As JSON, with `keep_text` only."""
    answer: str | None = None
    """The served answer or else the last rejected one, with `keep_text` only."""


class Spend(Struct, array_like=True, gc=False):
    """One call to a backend."""

    backend: str
    purpose: Purpose
    seconds: float = 0.0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0.0
    error: Reason | None = None
    model: str = ""


class Decision(Struct, array_like=True, gc=False):
    """One request, from the first rung to the reply."""

    id: str
    route: str
    api: Api
    owner: bytes
    """A hash of the request id and the caller's key."""
    outcome: Outcome
    reason: Reason | None
    status: int
    seconds: float
    baseline: float
    """What the flagship alone would have cost, in USD."""
    spends: list[Spend]
    items: list[ItemRecord]
    request: str | None = None
    """As JSON, with `keep_text` only."""

    @property
    def time(self) -> float:
        return time_of(self.id)

    @property
    def cost(self) -> float:
        return sum(map(_COST, self.spends), 0.0)

    @property
    def for_review(self) -> list[ItemRecord]:
        """The items that a person should look at."""
        failed_checks = self.status == 422
        return [item for item in self.items if item.unsure or (failed_checks and item.outcome == "not_answered")]
