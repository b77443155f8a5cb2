"""Softmax regression with a few weights that all options share."""

import numpy as np

from cascadegate.learning.arrays import Floats, softmax

MAX_STEPS = 25
TOLERANCE = 0.01


def fit_weights(signals: Floats, targets: Floats, prior: Floats, spread: Floats, floor: Floats) -> Floats:
    """The most probable weights under a normal prior, none of them below its floor.

    `signals` has a value per row, option and weight. A row of `targets` sums to that row's importance.
    """
    free = np.ones(len(prior), bool)
    weights = prior
    while True:
        weights = _newton(signals, targets, weights, prior, spread**-2.0, free)
        sunk = weights < floor
        if not sunk.any():
            return weights
        weights, free = np.maximum(weights, floor), free & ~sunk


def _newton(
    signals: Floats, targets: Floats, weights: Floats, prior: Floats, precision: Floats, free: np.ndarray
) -> Floats:
    flat = signals.reshape(-1, len(prior))
    importance = targets.sum(axis=1, keepdims=True)

    def assess(weights: Floats) -> tuple[float, Floats]:
        shares = softmax((flat @ weights.astype(flat.dtype)).reshape(targets.shape))
        surprise = -(targets * np.log(shares + 1e-30)).sum(dtype=np.float64)
        return float(surprise + precision @ np.square(weights - prior) / 2), shares

    loss, shares = assess(weights)
    for _ in range(MAX_STEPS):
        expected = shares * importance
        gradient = (expected - targets).ravel() @ flat + precision * (weights - prior)
        deviations = (signals - shares[:, None, :] @ signals).reshape(flat.shape)
        hessian = (deviations * expected.reshape(-1, 1)).T @ deviations + np.diag(precision)
        step = np.zeros_like(weights)
        step[free] = np.linalg.solve(hessian[np.ix_(free, free)], gradient[free])
        while step @ gradient > TOLERANCE and (tried := assess(weights - step))[0] >= loss:
            step /= 2
        if not step @ gradient > TOLERANCE:
            break
        weights, (loss, shares) = weights - step, tried
    return weights
