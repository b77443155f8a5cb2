"""A task's lifetime accounts, for reports. They outlive resets and decide nothing."""

from bisect import bisect_right
from math import sqrt

from msgspec import Struct, field

from cascadegate.budget.evidence import Observation

_HISTOGRAM_EDGES = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 0.999)
_MOST_OUTCOMES = 256
_Z95 = 1.645


class Estimate(Struct, array_like=True):
    """How many of a set of answers differ, from audits that each stand for `weight` of them."""

    count: int = 0
    exposure: float = 0.0
    """The summed weight that the answers would have had as audits."""
    compared: float = 0.0
    differed: float = 0.0
    suspect: float = 0.0
    """`differed`, plus the audits that failed."""
    suspect_squares: float = 0.0

    def audit(self, weight: float, event: Observation) -> None:
        if event.comparison != "failed":
            self.compared += weight
        if event.comparison == "differs":
            self.differed += weight
        if event.comparison != "agrees":
            self.suspect += weight
            self.suspect_squares += weight * weight

    def rate(self) -> float | None:
        return self.differed / self.compared if self.compared else None

    def share(self, items: int) -> float | None:
        rate = self.rate() if self.count else 0.0
        return None if rate is None or not items else rate * self.count / items

    def bound(self, items: int) -> float | None:
        """The gamma limit for a weighted sum of rare events: as if one more typical audit had differed."""
        if not items:
            return None
        if not self.count or not self.compared or not self.exposure:
            return self.count / items
        typical = self.exposure / self.count
        mean, variance = self.suspect + typical, self.suspect_squares + typical * typical
        skew = variance / (9 * mean * mean)
        limit = mean * (1 - skew + _Z95 * sqrt(skew)) ** 3
        return max(min(limit, self.count) / items, self.share(items) or 0.0)


class Ledger(Struct, array_like=True):
    items: int = 0
    comparisons: int = 0
    failures: int = 0
    served: Estimate = field(default_factory=Estimate)
    accepted: Estimate = field(default_factory=Estimate)
    outcomes: dict[str, tuple[float, float]] = {}
    """Per flagship outcome: estimated items, and how many of them were served as something else."""
    agreed: list[int] = field(default_factory=lambda: [0] * len(_HISTOGRAM_EDGES))
    differed: list[int] = field(default_factory=lambda: [0] * len(_HISTOGRAM_EDGES))

    def enter(self, event: Observation) -> None:
        self.items += 1
        weight = 1 / max(event.chance, 1e-9)
        if event.ticket.accepted:
            self._enter_accepted(event, weight)
        if event.comparison == "failed":
            self.failures += 1
        elif event.comparison != "unseen":
            self._enter_comparison(event, weight)

    def missed(self) -> dict[str, float]:
        return {outcome: missed / items for outcome, (items, missed) in self.outcomes.items()}

    def histogram(self) -> list[tuple[float, int, int]]:
        return list(zip(_HISTOGRAM_EDGES, self.agreed, self.differed, strict=True))

    def _enter_accepted(self, event: Observation, weight: float) -> None:
        self.accepted.count += 1
        self.accepted.exposure += weight
        if event.comparison in ("unseen", "failed"):
            self.served.count += 1
            self.served.exposure += weight
        if event.comparison != "unseen":
            self.accepted.audit(weight, event)
            # An audit that went through was itself answered by the flagship.
            self.served.audit(weight if event.comparison == "failed" else weight - 1, event)

    def _enter_comparison(self, event: Observation, weight: float) -> None:
        self.comparisons += 1
        differs, outcome = event.comparison == "differs", event.flagship_outcome
        (self.differed if differs else self.agreed)[bisect_right(_HISTOGRAM_EDGES, event.ticket.score) - 1] += 1
        if outcome is not None and (outcome in self.outcomes or len(self.outcomes) < _MOST_OUTCOMES):
            items, missed = self.outcomes.get(outcome, (0.0, 0.0))
            self.outcomes[outcome] = items + weight, missed + (weight - 1 if differs and event.ticket.accepted else 0)
