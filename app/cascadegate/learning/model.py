"""One fit of one task: synchronous, deterministic, and never changed once made."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cascadegate.learning import ridge, zero_shot
from cascadegate.learning.arrays import Floats, Integers, softmax
from cascadegate.learning.calibration import Calibration
from cascadegate.learning.lesson import Forecast, Syllabus
from cascadegate.learning.logistic import fit_weights
from cascadegate.learning.subject import Kind

SHARPNESS = 2.0
"""Of the kernel, per mean cosine distance between examples, so that it suits any encoder and any traffic."""
NOISE = 0.12
HUMAN_NOISE = 0.03

# The weights of `Model._signals`. With few labels, the question's own texts still count for most.
PRIOR = np.array([1.0, 1.0, 0.0, 0.7, 0.0])
SPREAD = np.array([3.0, 3.0, 3.0, 0.5, 0.5])
BLEND_CELLS = 150_000
"""Examples times options that the blend is fitted on. Five weights need no more."""

UNFAMILIAR_SHARE = 0.005
"""A state is unfamiliar when its nearest example is further away than for all but this share of examples."""
SAME_STATE = 0.9999


class Answer(NamedTuple):
    probabilities: Floats
    forecast: Forecast
    unfamiliar: bool


class Model:
    """Blends kernel ridge regression, each option's nearest example and the zero-shot guess.

    The blend is fitted to leave-one-out predictions, so its probabilities are out of sample however many examples
    there are. The options' own texts count as an example each.
    """

    def __init__(self, kind: Kind, options: Floats, syllabus: Syllabus) -> None:
        self._kind, self._options = kind, options
        count = len(syllabus.vectors)
        targets = np.vstack([syllabus.targets, np.eye(len(options), dtype=np.float32)])
        labels = targets.argmax(axis=1)
        noise = np.full(len(targets), NOISE, np.float32)
        noise[syllabus.human] = HUMAN_NOISE

        # Rows are kept by option, so that one pass finds each option's nearest example.
        order = np.argsort(labels, kind="stable")
        self._vectors = np.vstack([syllabus.vectors, options])[order]
        self._starts = np.searchsorted(labels[order], np.arange(len(options)))
        self._frequencies = np.log(np.bincount(labels) / len(labels))
        self._spread = _mean_distance(syllabus.vectors if count >= 8 else self._vectors)
        self._weights, held_out = ridge.solve(self._vectors, targets[order], noise[order], SHARPNESS / self._spread)

        sample = np.linspace(0, count - 1, min(count, BLEND_CELLS // len(options))).astype(int)
        rows = np.argsort(order)[sample]
        nearest = np.vstack(list(self._nearest_others(rows)))
        self._familiar = float(np.quantile(nearest.max(axis=1), UNFAMILIAR_SHARE, method="lower"))
        # Hedged as by one more example, so that a few clean labels cannot prove certainty.
        hedge = 1 / (count + 1)
        wanted = np.eye(len(options), dtype=np.float32)[labels[sample]] * (1 - hedge) + hedge / len(options)
        signals = self._signals(self._vectors[rows], held_out[rows], nearest)
        self._blend = fit_weights(signals, wanted, PRIOR, SPREAD, floor=np.zeros(len(PRIOR)))
        self._calibration = Calibration(syllabus.record)

    @property
    def size(self) -> int:
        """In bytes."""
        return self._vectors.nbytes + self._weights.nbytes

    def answer(self, vectors: Floats) -> Iterator[Answer]:
        cosines = vectors @ self._vectors.T
        fitted = ridge.kernel(cosines, SHARPNESS / self._spread) @ self._weights
        nearest = np.maximum.reduceat(cosines, self._starts, axis=1)
        blended = softmax(self._signals(vectors, fitted, nearest) @ self._blend)
        for probabilities, closest in zip(blended, nearest.max(axis=1).tolist(), strict=True):
            option = int(probabilities.argmax())
            top = min(float(probabilities[option]), 1 - 1e-6)
            forecast = Forecast(option, math.log(top / (1 - top)), closest > SAME_STATE)
            unfamiliar = closest < self._familiar and not forecast.repeat
            yield Answer(self._calibration.apply(probabilities, forecast), forecast, unfamiliar)

    def _signals(self, vectors: Floats, fitted: Floats, nearest: Floats) -> Floats:
        signals = np.empty((*fitted.shape, len(PRIOR)), np.float32)
        signals[..., 0] = fitted
        signals[..., 1] = np.sqrt(np.maximum(fitted, 0) + 0.01)
        signals[..., 2] = (nearest - 1) / self._spread
        signals[..., 3] = np.log(zero_shot.guess(self._kind, vectors @ self._options.T))
        signals[..., 4] = self._frequencies
        return signals

    def _nearest_others(self, rows: Integers) -> Iterator[Floats]:
        for start in range(0, len(rows), ridge.BLOCK):
            some = rows[start : start + ridge.BLOCK]
            cosines = self._vectors[some] @ self._vectors.T
            cosines[np.arange(len(some)), some] = -1
            yield np.maximum.reduceat(cosines, self._starts, axis=1)


def _mean_distance(vectors: Floats) -> float:
    return max(1 - float(np.square(vectors.mean(axis=0)).sum()), 0.02)
