"""The orders in which bars are earned, and the choice among those that have been.

With one lane there is one order. A noul has two lanes and so a plane of bar pairs; it bets along a few fixed paths
through that plane. The main order is bet on a second time, against a stretched budget. All of them split the 5%.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cascadegate.budget.credit import STRETCH
from cascadegate.budget.evidence import Terms
from cascadegate.budget.grid import BINS, RANKS, Array
from cascadegate.budget.profile import Forecast

_CAUTION = 0.5
"""Standard errors by which a bar's forecast loss must stay under the budget."""
_UNTESTED_CAUTION = 2.0
"""How many more, for the part of the loss that came after the bets did, as when a learner's scores rise."""
_MOST_CLAIMED = 0.9
"""The share of the budget that calibrated scores may claim. The rest is for their own error, and for chance."""


class Path(NamedTuple):
    lags: tuple[int, ...]
    """How many bins each lane's bar trails behind the step."""
    share: float
    level: float = 1.0
    """The multiple of the budget that its bars are earned for."""


class Offer(NamedTuple):
    """By path and step: each lane's limit, and the coverage, which is 0 where the forecast objects."""

    limits: Array
    coverage: Array


class Choice(NamedTuple):
    limits: list[int]
    coverage: float
    level: float


class Paths:
    def __init__(self, *paths: Path) -> None:
        """Of paths that offer the same, the first is chosen."""
        self._paths = paths
        self.shares = [path.share for path in paths]
        self._lags = list(zip(*(path.lags for path in paths), strict=True))
        self.lanes = len(self._lags)
        self._limits = np.maximum(RANKS + 1 - np.array(self._lags)[:, :, None], 0)
        self._lane_starts = (np.arange(self.lanes) * (BINS + 1))[:, None, None]

    def __iter__(self) -> Iterator[Path]:
        return iter(self._paths)

    def first_to_accept(self, lane: int, rank: int) -> list[int]:
        return [min(rank + lag, BINS) for lag in self._lags[lane]]

    def along(self, totals: Array, ceilings: Sequence[int] | None = None) -> Array:
        """Turn a figure by lane and limit into one by path and step, with each lane held to its ceiling."""
        limits = self._limits if ceilings is None else self._held(ceilings)
        total: Array = totals.take(limits + self._lane_starts).sum(axis=0)
        return total

    def offer(self, forecast: Forecast, terms: Terms, ceilings: Sequence[int]) -> Offer:
        limits = self._held(ceilings)
        limits *= forecast.supported.take(limits + self._lane_starts)
        by_lane = forecast.figures.reshape(5, -1).take(limits + self._lane_starts, axis=1)
        coverage, loss, variance, tested_loss, claimed_loss = by_lane.sum(axis=1)
        untested = np.maximum(1 - tested_loss / (loss + 1e-12), 0)
        allowed = loss + (_CAUTION + _UNTESTED_CAUTION * untested) * np.sqrt(variance) <= terms.max_error
        if terms.calibrated:
            # Audits that happened to be clean hide a growing loss. The scores show it at once, with no label.
            allowed &= claimed_loss <= _MOST_CLAIMED * terms.max_error
        return Offer(limits, coverage * allowed)

    def widest(self, offer: Offer, earned: Sequence[int] | None = None) -> Choice:
        """Among the `earned` steps of each path, if given."""
        coverage = offer.coverage if earned is None else offer.coverage * (np.array(earned)[:, None] > RANKS)
        path, step = divmod(int(coverage.argmax()), BINS)
        if widest := coverage.item(path, step):
            return Choice(offer.limits[:, path, step].tolist(), widest, self._paths[path].level)
        return Choice([0] * self.lanes, 0.0, 0.0)

    def _held(self, ceilings: Sequence[int]) -> Array:
        held: Array = np.minimum(self._limits, np.array(ceilings)[:, None, None])
        return held


ONE_LANE = Paths(Path((0,), 0.7), Path((0,), 0.3, STRETCH))
TWO_LANES = Paths(
    Path((0, 0), 0.44),
    *(Path(lags, 0.08) for lags in ((0, 24), (24, 0), (0, BINS), (BINS, 0))),
    Path((0, 0), 0.24, STRETCH),
)


def paths_for(terms: Terms) -> Paths:
    return TWO_LANES if terms.sided else ONE_LANE
