"""Change detection: CUSUMs of how surprising each comparison is, given the error rate at its score so far."""

from math import exp, log, sqrt

from msgspec import Struct

_WARNING = 4.0
_ALARM = 9.0
_IMPROVED = 12.0
_CREEP_MEMORY = 300
_CREEP_GAIN = 7.0
"""Only escalated scores show a creep, and their rates catch up quickly, so the excess is a small part of it."""


def _evidence(differs: bool, usual: float, changed: float) -> float:
    return log(changed / usual) if differs else log((1 - changed) / (1 - usual))


class Drift(Struct, array_like=True):
    anywhere: float = 0.0
    """Escalations are all compared, so they show a shift first. But they do not ship, so this only warns."""
    above_bar: float = 0.0
    better: float = 0.0
    excess: float = 0.0
    """Recent differences beyond those expected."""
    excess_variance: float = 0.0

    def compare(self, differs: bool, error_rate: float, above_bar: bool) -> None:
        usual = min(max(error_rate, 0.01), 0.95)
        anywhere = self.anywhere + _evidence(differs, usual, usual + (1 - usual) * 0.3)
        self.anywhere = min(max(anywhere, 0.0), _ALARM)
        known = min(max(error_rate, 1e-6), 0.95)
        self.better = min(max(self.better + _evidence(differs, known, known / 4), 0.0), _IMPROVED)
        self.excess += differs - error_rate - self.excess / _CREEP_MEMORY
        self.excess_variance += usual * (1 - usual) - self.excess_variance / _CREEP_MEMORY
        if above_bar:
            self.above_bar = max(self.above_bar + _evidence(differs, usual, usual + (1 - usual) * 0.12), 0.0)

    @property
    def creep(self) -> float:
        """The factor by which past error rates understate today's, as when a learner's scores inflate slowly."""
        beyond_noise = self.excess - sqrt(self.excess_variance / 2)
        return exp(min(_CREEP_GAIN * max(beyond_noise, 0) / (self.excess_variance + 5), 2))

    @property
    def suspected(self) -> bool:
        return self.anywhere >= _WARNING + 1 or self.above_bar >= _WARNING

    @property
    def worsened(self) -> bool:
        return self.above_bar >= _ALARM

    @property
    def improved(self) -> bool:
        return self.better >= _IMPROVED
