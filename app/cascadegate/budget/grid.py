"""The candidate bars.

A score's *rank* is its bin, 0 being the most confident. A *limit* is a bar in the same unit: it accepts `rank < limit`.
"""

import math
from bisect import bisect_right
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, Any]

# Steps in log-odds tell 0.999 from 0.9999. They are finest between 0.5 and 0.98, where most bars end up.
_LOG_ODDS = [*np.arange(-3, 0, 0.25), *np.arange(0, 4, 1 / 16), *np.arange(4, 7, 1 / 6), *np.arange(7, 17, 0.4)]
_EDGES = [0.0, *(1 / (1 + math.exp(-odds)) for odds in _LOG_ODDS)]

BINS = len(_EDGES)
RANKS = np.arange(BINS)
DOUBTS = 1 - (np.add(_EDGES, [*_EDGES[1:], 1.0]) / 2)[::-1].astype(np.float32)
"""By rank, the chance of differing that a score claims."""


def rank_of(score: float) -> int:
    """`BINS`, which no limit accepts, for anything that is not a score."""
    return BINS - bisect_right(_EDGES, score) if score >= 0 else BINS


def bar_of(limit: int) -> float:
    """The lowest score that a limit accepts: above 1 if it accepts none."""
    return _EDGES[BINS - limit] if limit else math.nextafter(1, 2)


def running_total(per_rank: Array) -> Array:
    """Sums indexed by limit, along the last axis."""
    totals = np.zeros((*per_rank.shape[:-1], BINS + 1), np.float32)
    np.add.accumulate(per_rank, axis=-1, out=totals[..., 1:])
    return totals
