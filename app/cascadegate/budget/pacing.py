"""How much to spend on evidence: audits while a task serves, and local calls while it does not."""

from math import sqrt

from msgspec import Struct

FEWEST_AUDITS = 0.015
PROBING_AUDITS = 0.15
MOST_AUDITS = 0.5
_AUDIT_EFFORT = 0.3
_CATCH_UP_EFFORT = 2.0
_FEWEST_SAMPLES = 0.05
_PATIENCE = 1000
"""Comparisons before a task can be called hopeless."""
_SHORT_PATIENCE = 200
_ALMOST_NEVER = 0.03
"""A rung that agrees less often than this gets the short patience."""
_USEFUL_COVERAGE = 0.02


def audit_rate(max_error: float, accepted: int, coverage: float, prospect: float) -> float:
    """Audits come early, since evidence pays for as long as the task lives, and while little ships they are cheap.

    Later ones go to the tasks that have the most left to prove: those that started unluckily, or have improved.
    """
    early: float = _AUDIT_EFFORT / (max_error * (accepted + 1) * coverage) ** 0.85
    catch_up = _CATCH_UP_EFFORT * (prospect / coverage - 1) ** 2 if prospect > coverage else 0.0
    return min(max(early, min(catch_up, PROBING_AUDITS), FEWEST_AUDITS), MOST_AUDITS)


class Progress(Struct, array_like=True):
    """Whether the local rung is getting better."""

    comparisons: int = 0
    agreements: int = 0
    recent_agreement: float = 0.0

    def compare(self, agrees: bool) -> None:
        self.comparisons += 1
        self.agreements += agrees
        self.recent_agreement += (agrees - self.recent_agreement) / self._window

    def sample_rate(self, max_error: float, prospect: float) -> float:
        """For a task that ships nothing, and whose best plausible bar would cover `prospect` of its items."""
        futile = self.agreements < _ALMOST_NEVER * self.comparisons
        patience = _SHORT_PATIENCE if futile else max(_PATIENCE, 10 / max_error)
        if self.comparisons <= patience or prospect >= _USEFUL_COVERAGE or self._improving():
            return 1.0
        return max((patience / self.comparisons) ** 4, _FEWEST_SAMPLES)

    @property
    def _window(self) -> float:
        return min(1 + self.comparisons / 4, 1000)

    def _improving(self) -> bool:
        overall = self.agreements / self.comparisons
        return self.recent_agreement > overall + 2 * sqrt((overall * (1 - overall) + 0.01) / (2 * self._window))
