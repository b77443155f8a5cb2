"""A noul's rare-outcome guard: each side must earn that few of the flagship's answers on it are missed."""

from typing import Self

import numpy as np
from msgspec import Struct

from cascadegate.budget.bets import Bets
from cascadegate.budget.grid import BINS, Array, running_total

MOST_SIDES = 8
_MEMORY = 200
"""Comparisons on a side over which its miss rate is estimated."""


class Side(Struct, array_like=True):
    """The items on which the flagship took one side."""

    bets: Bets
    missed: Array
    """Those that the local rung put on another side, by rank, weighted by how many each stands for."""
    weight: float = 0.0
    comparisons: int = 0

    @classmethod
    def unseen(cls, max_miss: float) -> Self:
        return cls(Bets.open([1.0], [max_miss]), np.zeros(BINS + 1, np.float32))

    def compare(self, rank: int, missed: bool, stake: float, chance: float) -> None:
        self.bets.settle(stake / chance, [rank] if missed else None)
        self.comparisons += 1
        self.weight += 1 / chance
        if missed:
            self.missed[rank] += 1 / chance
        if self.comparisons % (_MEMORY // 10) == 0:
            self.weight *= 0.9
            self.missed *= 0.9

    def review(self, max_miss: float) -> tuple[int, int]:
        """The loosest limit on the other sides that has been earned, and the loosest that looks as if it could be."""
        miss_rates = running_total(self.missed[:BINS])[1:] / (self.weight + 2)
        self.bets.review(self.comparisons)
        self.bets.size(miss_rates, miss_rates)
        plausible = int(miss_rates.searchsorted(max_miss, side="right"))
        return min(self.bets.earned[0], plausible), plausible


class Sides(Struct, array_like=True):
    names: list[str | None] = []
    """Outcomes of either rung, as first seen. The first has lane 0, and the rest share lane 1."""
    taken: dict[str, Side] = {}

    def lane(self, outcome: str | None) -> int:
        if outcome not in self.names and len(self.names) < MOST_SIDES:
            self.names.append(outcome)
        return int(outcome != self.names[0])

    def side(self, outcome: str, max_miss: float) -> Side | None:
        if outcome not in self.taken and len(self.taken) < MOST_SIDES:
            self.taken[outcome] = Side.unseen(max_miss)
        return self.taken.get(outcome)

    def review(self, max_miss: float) -> tuple[list[int], list[int]]:
        """Per lane, the earned ceiling and the plausible one."""
        earned, plausible = [BINS, BINS], [BINS, BINS]
        if max_miss >= 1:
            return earned, plausible
        for outcome, side in self.taken.items():
            side_earned, side_plausible = side.review(max_miss)
            for lane in {int(name != self.names[0]) for name in self.names if name != outcome}:
                earned[lane] = min(earned[lane], side_earned)
                plausible[lane] = min(plausible[lane], side_plausible)
        return ([0, 0] if self.unproven(max_miss) else earned), plausible

    def unproven(self, max_miss: float) -> bool:
        """Whether some side has been too rare for any bar to be earned on it."""
        return max_miss < 1 and (len(self.taken) < 2 or not all(side.bets.earned[0] for side in self.taken.values()))
