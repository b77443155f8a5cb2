"""What callers wait for, worked out for many requests at once."""

from typing import Self

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike

from cascadegate.budget.grid import Array


class Latency(Struct, frozen=True):
    """In seconds."""

    mean: float
    p90: float

    @classmethod
    def of(cls, seconds: ArrayLike) -> Self | None:
        """Nothing if any time is unknown."""
        times = np.asarray(seconds, float)
        if not times.size or np.isnan(times).any():
            return None
        return cls(float(times.mean()), float(np.quantile(times, 0.9)))


def ladder_times(local: Array, flagship: Array, escalated: Array, hedge_after: float | None) -> tuple[Array, Array]:
    """Each request's seconds, and whether it calls the flagship, which a hedge does even when it loses."""
    if hedge_after is None:
        return np.where(escalated, local + flagship, local), escalated
    flagship_done = np.minimum(local, hedge_after) + flagship
    hedged = local > hedge_after
    accepted = np.where(hedged, np.minimum(local, flagship_done), local)
    return np.where(escalated, flagship_done, accepted), escalated | hedged


def filled_in(seconds: Array) -> Array:
    """Calls that were never made take, in turn, the times of those that were."""
    missing = np.isnan(seconds)
    if missing.all():
        return seconds
    filled = seconds.copy()
    filled[missing] = np.resize(seconds[~missing], int(missing.sum()))
    return filled
