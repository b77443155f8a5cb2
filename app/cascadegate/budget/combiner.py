"""Several scores into one: the probability of agreeing, by online logistic regression.

Each item is scored before it is learned from, and the output is a probability, so it keeps its meaning as the weights
move. The minimum is a feature too and starts with all the weight, which makes it the answer until there is evidence.
"""

from math import exp, log, pi, sqrt
from operator import mul
from typing import Self

import numpy as np
from msgspec import Struct

from cascadegate.budget.grid import Array

_EPSILON = 1e-5
_PRIOR_VARIANCE = 0.25


def _features(scores: tuple[float, ...]) -> list[float]:
    odds = [log((score + _EPSILON) / (1 - score + _EPSILON)) for score in scores]
    return [min(odds), 3.0, *odds]


def _sigmoid(odds: float) -> float:
    return 1 / (1 + exp(min(-odds, 50.0)))


class Combiner(Struct, array_like=True):
    weights: list[float]
    covariance: Array
    trained: bool = False

    @classmethod
    def untrained(cls, width: int) -> Self:
        return cls([1.0] + [0.0] * (width + 1), np.eye(width + 2) * _PRIOR_VARIANCE)

    def combine(self, scores: tuple[float, ...]) -> float:
        return _sigmoid(sum(map(mul, self.weights, _features(scores)))) if self.trained else min(scores)

    def learn(self, scores: tuple[float, ...], agrees: bool) -> None:
        """One step of a Gaussian posterior over the weights."""
        features = _features(scores)
        direction = self.covariance.dot(features)
        steps = direction.tolist()
        spread = sum(map(mul, steps, features))
        # Shrinking by the uncertainty keeps one confident mistake from throwing the weights far off.
        shrink = 1 / sqrt(1 + pi * spread / 8)
        predicted = _sigmoid(shrink * sum(map(mul, self.weights, features)))
        curvature = shrink * predicted * (1 - predicted)
        damping = 1 + curvature * spread
        surprise = (agrees - predicted) / damping
        self.weights = [weight + surprise * step for weight, step in zip(self.weights, steps, strict=True)]
        self.covariance -= direction[:, None] * (direction * (curvature / damping))
        self.trained = True
