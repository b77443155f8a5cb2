"""What the page shows of the time since start-up. It is read from the registry that `/metrics` is written from."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from math import inf

from prometheus_client import CollectorRegistry
from prometheus_client.samples import Sample

from cascadegate.backends.backend import Backend
from cascadegate.cascade.route import Route


class Samples:
    def __init__(self, registry: CollectorRegistry) -> None:
        self._by_name: defaultdict[str, list[Sample]] = defaultdict(list)
        for family in registry.collect():
            for sample in family.samples:
                self._by_name[sample.name.removeprefix("cascade_")].append(sample)

    def gauge(self, name: str, **labels: str) -> float | None:
        return next((sample.value for sample in self._matching(name, labels)), None)

    def total(self, name: str, **labels: str) -> float:
        return sum(sample.value for sample in self._matching(name, labels))

    def by(self, label: str, name: str, **labels: str) -> Counter[str]:
        counts = Counter[str]()
        for sample in self._matching(name, labels):
            counts[sample.labels[label]] += int(sample.value)
        return +counts

    def timing(self, name: str, **labels: str) -> "Timing | None":
        if not (count := self.total(f"{name}_count", **labels)):
            return None
        buckets = self.by("le", f"{name}_bucket", **labels)
        p90 = min((float(edge) for edge, within in buckets.items() if within >= 0.9 * count), default=inf)
        return Timing(int(count), self.total(f"{name}_sum", **labels) / count, p90)

    def _matching(self, name: str, labels: dict[str, str]) -> list[Sample]:
        return [sample for sample in self._by_name[name] if labels.items() <= sample.labels.items()]


@dataclass(frozen=True)
class Timing:
    count: int
    mean: float
    p90: float
    """The upper edge of the bucket that holds it."""


class BackendFigures:
    def __init__(self, backend: Backend, samples: Samples) -> None:
        self.name = backend.name
        self.config = backend.config
        self.errors = samples.total("backend_errors_total", backend=self.name)
        self.timing = samples.timing("backend_seconds", backend=self.name)
        self.last_failure = backend.health.last_failure
        loader = backend.loader
        if loader and loader.model is None:
            self.state = "loading" if loader.loading else "failed" if loader.failed else "unused"
        elif samples.gauge("backend_up", backend=self.name) == 0:
            self.state = "down"
        else:
            self.state = "up" if self.timing else "unused"


class RouteFigures:
    def __init__(self, route: Route, samples: Samples) -> None:
        name = self.name = route.name
        self.config = route.config
        self.bypass = route.economy.bypass
        self.offline = route.offline
        self.priced = route.flagship.backend.config.price is not None
        self.rungs = [BackendFigures(rung.backend, samples) for rung in (*route.lower, route.flagship)]
        self.requests = samples.total("requests_total", route=name)
        self.outcomes = samples.by("outcome", "items_total", route=name)
        self.items = self.outcomes.total()
        self.local = self.outcomes["local"] + self.outcomes["cached"]
        self.reasons = samples.by("reason", "escalations_total", route=name)
        self.cost = samples.total("cost_usd_total", route=name)
        self.baseline = samples.total("baseline_cost_usd_total", route=name)
        self.escalation_rate = samples.gauge("escalation_rate", route=name, unit="request")
        self.break_even = samples.gauge("break_even_rate", route=name)
        self.error_rate = samples.gauge("error_rate", route=name)
        self.error_bound = samples.gauge("error_bound", route=name)
        self.budget = samples.gauge("error_budget", route=name) if route.config.under_budget else None
        self.tasks = samples.by("state", "tasks", route=name)
        self.resets = samples.by("cause", "resets_total", route=name)
        self.timing = samples.timing("request_seconds", route=name)

    @property
    def over_budget(self) -> bool:
        return self.budget is not None and (self.error_rate or 0) > self.budget

    @property
    def past_break_even(self) -> bool:
        return self.break_even is not None and (self.escalation_rate or 0) > self.break_even

    @property
    def flagship_seconds(self) -> float | None:
        timing = self.rungs[-1].timing
        return timing.mean if timing else None

    @property
    def latencies(self) -> list[tuple[str, float]]:
        """The mean seconds of a whole request, and of a call to each rung."""
        timings = [("a request", self.timing), *((rung.name, rung.timing) for rung in self.rungs)]
        return [(name, timing.mean) for name, timing in timings if timing]


class Figures:
    def __init__(self, routes: dict[str, Route], backends: dict[str, Backend], registry: CollectorRegistry) -> None:
        samples = Samples(registry)
        self.routes = sorted((RouteFigures(one, samples) for one in routes.values()), key=lambda one: -one.requests)
        self.backends = [BackendFigures(backend, samples) for backend in backends.values()]
        self.store_up = samples.gauge("store_up") != 0
        self.requests = sum(route.requests for route in self.routes)
        self.items = sum(route.items for route in self.routes)
        self.local = sum(route.local for route in self.routes)
        self.cost = sum(route.cost for route in self.routes if route.priced)
        self.baseline = sum(route.baseline for route in self.routes if route.priced)

    @property
    def worst_quality(self) -> RouteFigures | None:
        """A route that is over its budget, or else the one whose answers differ most often."""
        measured = [route for route in self.routes if route.error_rate is not None]
        return max(measured, key=lambda route: (route.over_budget, route.error_rate), default=None)

    @property
    def latency(self) -> tuple[float, float] | None:
        """The mean seconds of a request, and of a flagship's call, over the routes that have timed both."""
        timed = [(one.timing, one.flagship_seconds) for one in self.routes if one.timing and one.flagship_seconds]
        if not (count := sum(timing.count for timing, _ in timed)):
            return None
        return (
            sum(timing.mean * timing.count for timing, _ in timed) / count,
            sum(flagship * timing.count for timing, flagship in timed) / count,
        )
