"""Where a task's scores fall, and how often each one differs from the flagship.

These are estimates. They size bets and hold bars back, but cannot earn one.
"""

from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct

from cascadegate.budget.grid import BINS, DOUBTS, RANKS, Array, running_total

_NEIGHBOURS = (np.exp(-np.abs(RANKS[:, None] - RANKS) / 4) + 1e-5).astype(np.float32)
_BORROWED = 2.0
"""How many comparisons' worth of weight a bin gives to its neighbours' error rate."""
_LEAD = 3.0
"""How far agreements must outnumber differences above a bar before it is worth serving."""


class Forecast(NamedTuple):
    """What each limit would do on today's traffic. Arrays end in lane, then limit."""

    figures: Array
    """As shares of all items: coverage, loss, its variance, the loss on the traffic bet on, and the scores' own."""
    supported: Array
    """Whether enough answers above the limit have agreed. A bar that nothing has cleared yet is trivially safe."""
    worthwhile: list[int]
    """Per lane, the limit past which a local answer is more likely wrong than right."""


class Profile(Struct, array_like=True):
    """Counts by lane and rank. A lane is a side of a noul; other tasks have one."""

    traffic: Array
    """Recent items. It needs no labels, so it can follow a moving score distribution closely."""
    tested: Array
    """All items, each weighted by its stake: the traffic that the bets speak for."""
    compared: Array
    differed: Array
    error_rates: Array
    arrivals: list[int]
    """Cells of the items that came since the last review."""
    items: int = 0

    @classmethod
    def empty(cls, lanes: int) -> Self:
        traffic, tested, compared, differed, rates = (np.zeros((lanes, BINS + 1), np.float32) for _ in range(5))
        return cls(traffic, tested, compared, differed, rates + 0.5, [])

    def arrive(self, lane: int, rank: int) -> None:
        self.arrivals.append(lane * (BINS + 1) + rank)

    def compare(self, lane: int, rank: int, differs: bool) -> None:
        self.compared[lane, rank] += 1
        if differs:
            self.differed[lane, rank] += 1

    def review(self, max_error: float, creep: float, stake: float) -> Forecast:
        self._age(max_error, stake)
        compared, differed = self.compared[:, :BINS], self.differed[:, :BINS]
        weight = compared + _BORROWED
        # Bins get about equal say. Otherwise the escalated ones, which are always compared, would drown the rest.
        nearby = ((differed / weight) @ _NEIGHBOURS + 1e-7) / ((compared / weight) @ _NEIGHBOURS + 1e-7)
        rates = self.error_rates[:, :BINS] = (differed + _BORROWED * nearby) / weight
        share = self.traffic[:, :BINS] / max(float(self.traffic.sum()), 1.0)
        loss = share * rates
        tested = self.tested[:, :BINS] / max(float(self.tested.sum()), 1.0) * rates
        figures = (share, loss, share * loss / weight, tested, share * DOUBTS)
        totals = running_total(np.array((*figures, compared - 2 * differed)))
        supported = totals[5] >= _LEAD
        worthwhile = ((totals[0] - 2 * totals[1]) * supported).argmax(axis=1)
        totals[1] *= creep
        return Forecast(totals[:5], supported, worthwhile.tolist())

    def _age(self, max_error: float, stake: float) -> None:
        """The memories lengthen with the task's age, since a learner changes fastest while it is young."""
        count = len(self.arrivals)
        if not count:
            return
        self.items += count
        self.traffic *= (1 - 1 / min(100 + self.items / 10, 1000)) ** count
        arrived = np.bincount(self.arrivals, minlength=self.traffic.size).reshape(self.traffic.shape)
        self.traffic += arrived
        kept = (1 - 1 / min(10 / max_error + self.items, 1000 / max_error)) ** count
        self.tested *= kept
        self.tested += arrived * stake
        self.compared *= kept
        self.differed *= kept
        self.arrivals.clear()
