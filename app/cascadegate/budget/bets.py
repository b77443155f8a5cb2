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
_SIZES = 32
"""Bets come in this many sizes, which keeps the stored form small."""

_LOSES = (np.arange(BINS + 1)[:, None] <= RANKS).astype(np.float32)


class Bets(Struct, array_like=True):
    """Rows of bets. Each row is a sequence of ever looser bars, and has its own allowance and share of the 5%."""

    shares: Array
    allowances: Array
    wealth: Array
    boldness: Array
    """The part of the stake that each bet risks."""
    earned: list[int]
    """How many bars of each row have been earned."""
    reserve: float = RESERVE

    @classmethod
    def open(cls, shares: Sequence[float], allowances: Sequence[float]) -> Self:
        column = np.array(shares, np.float32)[:, None]
        wealth = np.repeat(column * (1 - RESERVE), BINS, axis=1)
        per_bet = np.repeat(np.array(allowances, np.float32)[:, None], BINS, axis=1)
        return cls(column, per_bet, wealth, np.full_like(wealth, 0.5), [0] * len(shares))

    def settle(self, weight: float, first_losers: Sequence[int] | None) -> None:
        """Settle one comparison, where `weight` is its stake over its chance of being seen.

        Items that were not compared pay nothing and those that were pay for them, so a late loss cannot be
        outrun by the quick wins around it.
        """
        payoffs = self.allowances
        if first_losers is not None:
            self._claim()  # wealth peaks just before a loss
            payoffs = payoffs - _LOSES.take(first_losers, axis=0)
        returns = self.boldness * payoffs
        if weight != 1:
            returns *= weight
        returns *= self.wealth
        self.wealth += returns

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

    def size(self, loss: Array, exposure: Array) -> None:
        """Size each bet for the fastest growth (Kelly's rule), which is no bet at all on a bar that looks bad.

        `exposure` is the loss with each item counted at the weight that it would be settled with.
        """
        edge = np.maximum(self.allowances - loss, 0)
        self.boldness[:] = np.minimum(np.rint(_SIZES * edge / (edge + exposure + 1e-12)) / _SIZES, BOLDEST)

    def _claim(self) -> None:
        for row, earned in enumerate(self.earned):
            while earned < BINS and self.wealth.item(row, earned) >= EARNED:
                earned += 1
            self.earned[row] = earned
