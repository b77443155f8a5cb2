"""Complaints, as holds that keep a bar above the score complained of for a while."""

from collections.abc import Iterator
from math import ceil

from msgspec import Struct

_MOST_HOLDS = 32
_LONGEST = 10
"""In complaints: a flood of them holds a bar no longer than this many would."""


class Hold(Struct, array_like=True):
    outcome: str | None
    rank: int
    until: int


class Holds(Struct, array_like=True):
    active: list[Hold] = []

    def add(self, outcome: str | None, rank: int, now: int, max_error: float) -> None:
        """A hold lasts for as many items as it takes the budget to pay for one wrong answer."""
        span = ceil(1 / max_error)
        start = max((hold.until for hold in self.active if hold.outcome == outcome), default=now)
        until = min(max(start, now) + span, now + _LONGEST * span)
        self.active = [hold for hold in self.active if hold.outcome != outcome or hold.rank < rank]
        if len(self.active) < _MOST_HOLDS:
            self.active.append(Hold(outcome, rank, until))
        else:
            # Dropping a hold would loosen a bar, so the last one widens to cover every outcome.
            last = self.active[-1]
            self.active[-1] = Hold(None, min(rank, last.rank), max(until, last.until))

    def expire(self, now: int) -> None:
        self.active = [hold for hold in self.active if hold.until > now]

    def ceilings(self) -> Iterator[tuple[str | None, int]]:
        """`None` stands for every outcome."""
        return ((hold.outcome, hold.rank) for hold in self.active)
