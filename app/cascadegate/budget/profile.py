"""Where a task's scores fall, and how often each one differs from the flagship.

These are estimates. They size bets and hold bars back, but cannot earn one.
"""

from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct

from cascadegate.budget.grid import BINS, RANKS, Array, bar_of, running_total

_NEIGHBOURS = (np.exp(-np.abs(RANKS[:, None] - RANKS) / 4) + 1e-5).astype(np.float32)
_DOUBT = np.array([1 - bar_of(rank + 1) for rank in range(BINS)], np.float32)
_BORROWED = 2.0
"""How many comparisons' worth of weight a bin gives to its neighbours' error rate."""
_LEAD = 3.0
"""How far agreements must outnumber differences above a bar before it is worth serving."""


class Forecast(NamedTuple):
    """What each limit would do on today's traffic, as shares of all items. Indexed by lane, then limit."""

    coverage: Array
    loss: Array
    variance: Array
    claimed_loss: Array
    """The loss if scores were true probabilities."""
    supported: Array
    """Whether enough answers above the limit have agreed. A bar that nothing has cleared yet is trivially safe."""
    worthwhile: list[int]
    """Per lane, the limit past which a local answer is more likely wrong than right."""


class Profile(Struct, array_like=True):
    """Counts by lane and rank. A lane is a side of a noul; other tasks have one."""

    traffic: Array
    """Recent items. It needs no labels, so it can follow a moving score distribution closely."""
    compared: Array
    differed: Array
    error_rates: Array
    arrivals: list[int]
    """Cells of the items that came since the last review."""
    items: int = 0

    @classmethod
    def empty(cls, lanes: int) -> Self:
        traffic, compared, differed, rates = (np.zeros((lanes, BINS + 1), np.float32) for _ in range(4))
        return cls(traffic, compared, differed, rates + 0.5, [])

    def arrive(self, lane: int, rank: int) -> None:
        self.arrivals.append(lane * (BINS + 1) + rank)

    def compare(self, lane: int, rank: int, differs: bool) -> None:
        self.compared[lane, rank] += 1
        if differs:
            self.differed[lane, rank] += 1

    def review(self, max_error: float, creep: float) -> Forecast:
        self._age(max_error)
        compared, differed = self.compared[:, :BINS], self.differed[:, :BINS]
        weight = compared + _BORROWED
        # Bins get about equal say. Otherwise the escalated ones, which are always compared, would drown the rest.
        nearby = ((differed / weight) @ _NEIGHBOURS + 1e-7) / ((compared / weight) @ _NEIGHBOURS + 1e-7)
        rates = self.error_rates[:, :BINS] = (differed + _BORROWED * nearby) / weight
        share = self.traffic[:, :BINS] / max(float(self.traffic.sum()), 1.0)
        loss = share * rates
        coverage, total_loss, variance, claimed, lead = running_total(
            np.array((share, loss, share * loss / weight, share * _DOUBT, compared - 2 * differed))
        )
        supported = lead >= _LEAD
        worthwhile = ((coverage - 2 * total_loss) * supported).argmax(axis=1)
        return Forecast(coverage, total_loss * creep, variance, claimed, supported, worthwhile.tolist())

    def _age(self, max_error: float) -> None:
        """Both memories lengthen with the task's age, since a learner changes fastest while it is young."""
        count = len(self.arrivals)
        if not count:
            return
        self.items += count
        self.traffic *= (1 - 1 / min(100 + self.items / 10, 1000)) ** count
        self.traffic += np.bincount(self.arrivals, minlength=self.traffic.size).reshape(self.traffic.shape)
        kept = (1 - 1 / min(10 / max_error + self.items, 1000 / max_error)) ** count
        self.compared *= kept
        self.differed *= kept
        self.arrivals.clear()
