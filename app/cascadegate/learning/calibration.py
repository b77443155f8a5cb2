"""Makes the top probability mean "the chance that the flagship agrees", from the learner's own track record.

Labels are a biased sample: mostly items that the gate rejected. But the gate chose them by their forecast alone, so
among items with one forecast, those that got a label are a fair sample. Leave-one-out figures cannot claim that.
"""

import math
from collections.abc import Sequence

import numpy as np

from cascadegate.learning.arrays import Floats
from cascadegate.learning.lesson import Forecast
from cascadegate.learning.logistic import fit_weights
from cascadegate.learning.pace import paced

KNEE = 2.5
"""Log odds above this have a slope of their own, since noisy labels put a ceiling on agreement."""

# The weights of `_signals`. Without a record, a forecast stands as it is.
PRIOR = np.array([0.0, 1.0, 0.8])
SPREAD = np.array([0.5, 0.2, 0.4])
FLOOR = np.array([-np.inf, 0.1, 0.1])

MEMORY = 0.4
"""The share of the record over which a forecast's weight falls by a factor of e: older models say less of this one."""
SHORTEST_MEMORY = 100


class Calibration:
    def __init__(self, record: Sequence[tuple[Forecast, bool]]) -> None:
        signals = np.zeros((len(record), 2, len(PRIOR)))
        targets = np.zeros((len(record), 2))
        for row, (forecast, agreed) in enumerate(paced(record)):
            signals[row, 1] = _signals(forecast)
            targets[row, int(agreed)] = 1
        targets *= np.exp(-np.arange(len(record))[::-1, None] / max(SHORTEST_MEMORY, MEMORY * len(record)))
        self._weights: list[float] = fit_weights(signals, targets, PRIOR, SPREAD, FLOOR).tolist()

    def apply(self, probabilities: Floats, forecast: Forecast) -> Floats:
        """Moves the top probability, and keeps the options in their order."""
        log_odds = sum(weight * signal for weight, signal in zip(self._weights, _signals(forecast), strict=True))
        wanted = (1 + math.tanh(log_odds / 2)) / 2
        top, even = float(probabilities[forecast.option]), 1 / len(probabilities)
        if wanted > top:
            raised = probabilities * ((1 - wanted) / (1 - top))
            raised[forecast.option] = wanted
            return raised
        kept = max((wanted - even) / (top - even), 0.01) if top > even else 1.0
        return kept * probabilities + (1 - kept) * even


def _signals(forecast: Forecast) -> tuple[float, float, float]:
    return 1.0, min(forecast.log_odds, KNEE), max(forecast.log_odds - KNEE, 0.0)
