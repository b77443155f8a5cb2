"""Whether a route's lower rungs pay for themselves, in money and in time."""

import math
from collections import deque
from collections.abc import Iterable
from itertools import islice
from statistics import fmean
from typing import Literal

from msgspec import Struct

SAMPLE_RATE = 0.1
"""The share of requests that still try the lower rungs while they are bypassed."""

_RECENT = 1000
_JUDGED = 64
_ENOUGH = 32
_REVIEW_EVERY = 8
_SHADOW_GRACE = 500
_STANDARD_ERRORS = 2


class Sample(Struct, gc=False):
    """One finished request."""

    items: int
    escalated: int
    """Items that reached the flagship, for any reason."""
    tried: bool
    """A lower rung was called."""
    shadow: bool
    cheap_cost: float
    """Lower rungs and gates."""
    flagship_cost: float
    baseline: float
    waited: float
    """Seconds that the caller spent on lower rungs and gates."""
    flagship_seconds: float | None


class Economy:
    def __init__(self, *, guard_money: bool, max_added_latency: float | None) -> None:
        self.bypass: Literal["losing_money", "too_slow"] | None = None
        self._guard_money = guard_money
        self._max_added_latency = max_added_latency
        self._recent: deque[Sample] = deque(maxlen=_RECENT)
        self._tried: deque[Sample] = deque(maxlen=_RECENT)
        self._flagship_seconds: deque[float] = deque(maxlen=_JUDGED)
        self._since_review = 0
        self._in_shadow_for = 0

    def add(self, sample: Sample) -> None:
        self._recent.append(sample)
        if sample.flagship_seconds is not None:
            self._flagship_seconds.append(sample.flagship_seconds)
        if not sample.tried:
            return
        self._tried.append(sample)
        self._in_shadow_for = self._in_shadow_for + 1 if sample.shadow else 0
        self._since_review += 1
        if self._since_review >= _REVIEW_EVERY and len(self._tried) >= _ENOUGH:
            self._since_review = 0
            self.bypass = "losing_money" if self._loses_money() else "too_slow" if self._too_slow() else None

    def escalation_rates(self) -> tuple[float, float] | None:
        """The recent shares of requests, and of items, that reached the flagship."""
        if not (recent := self._recent):
            return None
        items = sum(sample.escalated for sample in recent) / sum(sample.items for sample in recent)
        return fmean(sample.escalated > 0 for sample in recent), items

    def break_even(self) -> float | None:
        """The escalation rate above which the flagship alone would be cheaper."""
        baseline = sum(sample.baseline for sample in self._tried)
        return 1 - sum(sample.cheap_cost for sample in self._tried) / baseline if baseline else None

    def _judged(self) -> Iterable[Sample]:
        return islice(reversed(self._tried), _JUDGED)

    def _loses_money(self) -> bool:
        if not self._guard_money:
            return False
        # Shadow always costs both rungs. For a while that is an investment, judged as if it had already paid off.
        investing = self._in_shadow_for < _SHADOW_GRACE
        losses = [
            sample.cheap_cost + (0 if sample.shadow and investing else sample.flagship_cost) - sample.baseline
            for sample in self._judged()
        ]
        # A run of escalations happens by chance, so starting a bypass takes a loss that stands out from the noise.
        noise = 0.0 if self.bypass == "losing_money" else _STANDARD_ERRORS * math.hypot(*losses)
        return sum(losses) > noise + 1e-12

    def _too_slow(self) -> bool:
        if self._max_added_latency is None:
            return False
        # Until the flagship has been timed nothing counts as saved, and a bypass then times it.
        saved = fmean(self._flagship_seconds) if self._flagship_seconds else 0.0
        added = fmean(sample.waited - (0 if sample.escalated else saved) for sample in self._judged())
        return added > self._max_added_latency
