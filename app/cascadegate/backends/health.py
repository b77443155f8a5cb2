"""Whether a lower rung is worth waiting for."""

from typing import Literal

from cascadegate.reasons import Reason

Admission = Literal["ask", "probe", "skip"]

_FAULTS = ("unreachable", "timeout", "backend_error", "busy")
_FAILURES_TO_OPEN = 3
_FIRST_REST, _LONGEST_REST = 0.5, 5.0
_STALLED_CALLS, _STALL_SECONDS, _STALL_FACTOR = 3, 1.0, 10


class Health:
    """A circuit breaker. It also spots a hang before the first call has timed out."""

    def __init__(self) -> None:
        self.in_flight = 0
        self.typical_seconds: float | None = None
        self.last_failure: Reason | None = None
        self._failures = 0
        self._rest = _FIRST_REST
        self._retry_at = 0.0
        self._progress_at = 0.0

    @property
    def up(self) -> bool:
        return self._failures < _FAILURES_TO_OPEN

    def admit(self, now: float) -> Admission:
        """`probe` means that the rung should be tried, but that no caller should wait for it."""
        if self.up and not self._stalled(now):
            return "ask"
        if now < self._retry_at:
            return "skip"
        self._retry_at = now + self._rest
        self._rest = min(2 * self._rest, _LONGEST_REST)
        return "probe" if self.up or self.last_failure == "timeout" else "ask"

    def begin(self, now: float) -> None:
        if not self.in_flight:
            self._progress_at = now
        self.in_flight += 1

    def end(self) -> None:
        self.in_flight -= 1

    def report(self, failure: Reason | None, seconds: float, now: float) -> None:
        if failure in _FAULTS:
            self.last_failure = failure
            self._failures += 1
            if self._failures == _FAILURES_TO_OPEN:
                self._retry_at = now + self._rest
            return
        self._failures, self._rest, self._retry_at, self._progress_at = 0, _FIRST_REST, 0.0, now
        if failure is None:
            typical = self.typical_seconds
            self.typical_seconds = seconds if typical is None else typical + 0.1 * (seconds - typical)

    def _stalled(self, now: float) -> bool:
        if self.in_flight < _STALLED_CALLS or self.typical_seconds is None:
            return False
        return now - self._progress_at > max(_STALL_SECONDS, _STALL_FACTOR * self.typical_seconds)
