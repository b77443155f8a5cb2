"""One fit of one task: synchronous, deterministic, and never changed once made."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cascadegate.learning import ridge, zero_shot
from cascadegate.learning.arrays import Floats, softmax
from cascadegate.learning.calibration import Calibration
from cascadegate.learning.lesson import Forecast, Syllabus
from cascadegate.learning.logistic import fit_weights
from cascadegate.learning.neighbours import Nearness, Neighbours
from cascadegate.learning.pace import paced
from cascadegate.learning.subject import Kind

SHARPNESS = 1.4
NOISE = 0.15
HUMAN_NOISE = 0.02

# The weights of `Model._signals`. With few labels, the question's own texts still count for most.
PRIOR = np.array([1.0, 1.0, 0.0, 0.0, 0.7, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0])
SPREAD = np.array([3.0, 3.0, 3.0, 3.0, 0.5, 0.5, 2.0, 2.0, 3.0, 3.0, 1.0])
FLOOR = np.array([0.0] * 6 + [-np.inf] * 5)
"""Leaving an example out makes its own label rarer, and a negative weight would learn to exploit that."""
BLEND_CELLS = 150_000
"""Examples times options that the blend is fitted on. So few weights need no more."""

UNFAMILIAR_SHARE = 0.005
"""A state is unfamiliar when its closest example is further away than for all but this share of examples."""
REPEAT_TRUST = 0.8
"""In the label that the very same state had before, until the record shows how often such labels hold."""


class Answer(NamedTuple):
    probabilities: Floats
    forecast: Forecast
    unfamiliar: bool


class Model:
    """Blends kernel ridge regression, nearness to each option's examples, and the zero-shot guess.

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
        self._frequencies = np.log(np.bincount(labels) / len(labels))

        order = np.argsort(labels, kind="stable")
        # Shrunk, since the mean of a few states is mostly those states themselves.
        centre = syllabus.vectors.sum(axis=0) / (count + 10)
        self._neighbours = Neighbours(np.vstack([syllabus.vectors, options])[order], labels[order], centre)
        self._weights, held_out = ridge.solve(self._neighbours.directions, targets[order], noise[order], SHARPNESS)

        sample = np.linspace(0, count - 1, min(count, BLEND_CELLS // len(options))).astype(int)
        rows = np.argsort(order)[sample]
        nearness = self._neighbours.hold_out(rows)
        self._familiar = float(np.quantile(nearness.closest, UNFAMILIAR_SHARE, method="lower"))
        self._usual, self._range = nearness.closest.mean(), nearness.closest.std() + 0.02
        # Hedged as by one more example, so that a few clean labels cannot prove certainty.
        hedge = 1 / (count + 1)
        wanted = np.eye(len(options), dtype=np.float32)[labels[sample]] * (1 - hedge) + hedge / len(options)
        signals = self._signals(syllabus.vectors[sample], held_out[rows], nearness)
        self._blend = fit_weights(signals, wanted, PRIOR, SPREAD, FLOOR)
        self._known = {hash(syllabus.vectors[row].tobytes()): int(labels[row]) for row in paced(range(count))}
        self._calibrations = {
            repeat: Calibration([entry for entry in syllabus.record if entry[0].repeat == repeat])
            for repeat in (False, True)
        }

    @property
    def size(self) -> int:
        """In bytes, nearly."""
        return self._neighbours.directions.nbytes + self._weights.nbytes + self._options.nbytes

    def answer(self, vectors: Floats) -> Iterator[Answer]:
        cosines, nearness = self._neighbours.locate(vectors)
        fitted = ridge.kernel(cosines, SHARPNESS) @ self._weights
        blended = softmax(self._signals(vectors, fitted, nearness) @ self._blend)
        for vector, probabilities, closest in zip(vectors, blended, nearness.closest.tolist(), strict=True):
            label = self._known.get(hash(vector.tobytes()))
            if repeat := label is not None:
                probabilities *= 1 - REPEAT_TRUST
                probabilities[label] += REPEAT_TRUST
            option = int(probabilities.argmax())
            top = min(float(probabilities[option]), 1 - 1e-6)
            forecast = Forecast(option, math.log(top / (1 - top)), repeat)
            unfamiliar = closest < self._familiar and not repeat
            yield Answer(self._calibrations[repeat].apply(probabilities, forecast), forecast, unfamiliar)

    def _signals(self, vectors: Floats, fitted: Floats, nearness: Nearness) -> Floats:
        # The same lead means more, or less, in a well-known region than in a sparse one.
        familiarity = np.tanh((nearness.closest[:, None] - self._usual) / (2 * self._range))
        signals = np.empty((*fitted.shape, len(PRIOR)), np.float32)
        signals[..., 0] = fitted
        signals[..., 1] = np.sqrt(np.maximum(fitted, 0) + 0.01)
        signals[..., 2] = nearness.nearest
        signals[..., 3] = nearness.typical
        signals[..., 4] = np.log(zero_shot.guess(self._kind, vectors @ self._options.T))
        signals[..., 5] = self._frequencies
        signals[..., 6] = fitted * familiarity
        signals[..., 7] = nearness.nearest * familiarity
        # An option with few examples is fitted weakly, and its own text then says more.
        signals[..., 8] = nearness.scarcity
        signals[..., 9] = nearness.scarcity * fitted
        signals[..., 10] = nearness.scarcity * signals[..., 4]
        return signals
