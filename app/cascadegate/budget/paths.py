"""The orders in which bars are earned, and the choice among those that have been.

With one lane there is one order. A noul has two lanes and so a plane of bar pairs; it bets along a few fixed paths
through that plane, which split the 5% between them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cascadegate.budget.grid import BINS, RANKS, Array
from cascadegate.budget.profile import Forecast

_CAUTION = 0.5
"""Standard errors by which a bar's forecast loss must stay under the budget."""


class Choice(NamedTuple):
    limits: list[int]
    coverage: float


class Paths:
    def __init__(self, shares_by_lag: dict[tuple[int, ...], float]) -> None:
        """A path is given by how many bins each lane's bar trails behind the step."""
        self.shares = list(shares_by_lag.values())
        self._lags = list(zip(*shares_by_lag, strict=True))
        self.lanes = len(self._lags)
        self._limits = np.maximum(RANKS + 1 - np.array(self._lags)[:, :, None], 0)
        self._lane_starts = (np.arange(self.lanes) * (BINS + 1))[:, None, None]

    def first_to_accept(self, lane: int, rank: int) -> list[int]:
        return [min(rank + lag, BINS) for lag in self._lags[lane]]

    def along(self, totals: Array, ceilings: Sequence[int] | None = None) -> Array:
        """Turn a figure by lane and limit into one by path and step, with each lane held to its ceiling."""
        total: Array = totals.take(self._held(ceilings) + self._lane_starts).sum(axis=0)
        return total

    def choose(
        self, forecast: Forecast, max_error: float, ceilings: Sequence[int], earned: Sequence[int] | None = None
    ) -> Choice:
        """The widest bars that the forecast allows, among the `earned` steps of each path if given."""
        limits = self._held(ceilings)
        limits = limits * forecast.supported.take(limits + self._lane_starts)
        cells = limits + self._lane_starts
        coverage, loss, variance = (
            totals.take(cells).sum(axis=0) for totals in (forecast.coverage, forecast.loss, forecast.variance)
        )
        coverage *= loss + _CAUTION * np.sqrt(variance) <= max_error
        if earned is not None:
            coverage *= np.array(earned)[:, None] > RANKS
        path, step = divmod(int(coverage.argmax()), BINS)
        widest = float(coverage[path, step])
        return Choice(limits[:, path, step].tolist() if widest else [0] * self.lanes, widest)

    def _held(self, ceilings: Sequence[int] | None) -> Array:
        held: Array = self._limits if ceilings is None else np.minimum(self._limits, np.array(ceilings)[:, None, None])
        return held


ONE_LANE = Paths({(0,): 1.0})
TWO_LANES = Paths({(0, 0): 0.6, (0, 24): 0.1, (24, 0): 0.1, (0, BINS): 0.1, (BINS, 0): 0.1})
