"""Exact (Clopper-Pearson) limits on a rate. They hold for many bars at once when the risk is split among them."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv

from cascadegate.budget.grid import Array

RISK = 0.05


def upper(errors: ArrayLike, trials: ArrayLike, risk: float) -> Array:
    wrong, count = np.broadcast_arrays(np.asarray(errors, float), np.asarray(trials, float))
    some_right = wrong < count
    return np.where(some_right, betaincinv(wrong + 1, np.where(some_right, count - wrong, 1), 1 - risk), 1.0)


def lower(errors: ArrayLike, trials: ArrayLike, risk: float) -> Array:
    return 1 - upper(np.subtract(trials, errors), trials, risk)
