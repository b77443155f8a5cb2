"""Testing by betting: one bet per candidate bar against the claim that its loss exceeds an allowance.

If the claim is true the bet's wealth is a supermartingale, so the chance that it ever grows twentyfold is at most 5%
(Ville's inequality). Bars are earned in order, strictest first, so only the first bad one can let any bad one through.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np
from msgspec import Struct

from cascadegate.budget.grid import BINS, RANKS, Array

EARNED = 20.0
_DROPPED = 1.0
_CAP = 200.0
"""Lets new evidence outvote old."""
RESERVE = 0.04
"""The share of the starting capital that is paid in over time, so that a bar that lost early can recover."""
BOLDEST = 0.9

_LOSES = (np.arange(BINS + 1)[:, None] <= RANKS).astype(np.float32)


class Bets(Struct, array_like=True):
    """Rows of bets. Each row is a sequence of ever looser bars, and has its own share of the 5%."""

    shares: Array
    wealth: Array
    boldness: Array
    """The part of the stake that each bet risks."""
    earned: list[int]
    """How many bars of each row have been earned."""
    reserve: float = RESERVE

    @classmethod
    def open(cls, shares: Sequence[float]) -> Self:
        column = np.array(shares, np.float32)[:, None]
        wealth = np.repeat(column * (1 - RESERVE), BINS, axis=1)
        return cls(column, wealth, np.full_like(wealth, 0.5), [0] * len(shares))

    def settle(self, weight: float, allowance: float, first_losers: Sequence[int] | None) -> None:
        """Settle one comparison, where `weight` is its stake over its chance of being seen.

        Items that were not compared pay nothing and those that were pay for them, so a late loss cannot be
        outrun by the quick wins around it.
        """
        if first_losers is None:
            self.wealth *= 1 + self.boldness * (weight * allowance)
        else:
            self._claim()  # wealth peaks just before a loss
            self.wealth *= 1 + self.boldness * weight * (allowance - _LOSES.take(first_losers, axis=0))

    def review(self, comparisons: int) -> None:
        reserve = RESERVE / (1 + comparisons / 500) ** 0.5
        self.wealth += self.shares * (self.reserve - reserve)
        self.reserve = reserve
        np.minimum(self.wealth, _CAP, out=self.wealth)
        self._claim()
        for row, earned in enumerate(self.earned):
            while earned and self.wealth.item(row, earned - 1) < _DROPPED:
                earned -= 1
            self.earned[row] = earned

    def size(self, allowance: float, stake: float, audited_loss: Array, escalated_loss: Array) -> None:
        """Size each bet for the fastest growth (Kelly's rule), which is no bet at all on a bar that looks bad.

        Solves `allowance = audited / (1 - boldness) + escalated / (1 - stake * boldness)`.
        """
        edge = np.maximum(allowance - audited_loss - escalated_loss, 0)
        slope = np.maximum(allowance * (1 + stake) - audited_loss * stake - escalated_loss, 1e-9)
        root = np.sqrt(np.maximum(slope * slope - 4 * allowance * stake * edge, 0))
        self.boldness = np.minimum(2 * edge / (slope + root), BOLDEST).astype(np.float32).reshape(self.wealth.shape)

    def follow(self, spent: Array) -> None:
        """The same rule where all losses are seen alike. `spent` is each bar's loss over its allowance."""
        self.boldness[:] = np.minimum(np.maximum(1 - spent, 0), BOLDEST)

    def _claim(self) -> None:
        for row, earned in enumerate(self.earned):
            while earned < BINS and self.wealth.item(row, earned) >= EARNED:
                earned += 1
            self.earned[row] = earned
