"""The Prometheus metrics. Every label value comes from the config or from a fixed list."""

import os
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, get_args

import prometheus_client as prometheus
from prometheus_client import multiprocess

from cascadegate.config.settings import Settings
from cascadegate.reasons import Outcome, Reason
from cascadegate.records import Decision, Spend

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
"""The variable that makes workers keep their metrics in files, where any one of them can add them up."""

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 600)


class Metrics:
    def __init__(self) -> None:
        prometheus.disable_created_metrics()  # type: ignore[no-untyped-call]
        self._registry = prometheus.CollectorRegistry()
        self._requests = self._counter("requests", "Requests that reached a route.", "route", "outcome")
        self._items = self._counter("items", "Questions and completions.", "route", "outcome")
        self._escalations = self._counter("escalations", "Items that left a lower rung.", "route", "backend", "reason")
        self._backend_errors = self._counter("backend_errors", "Calls that failed.", "backend")
        self._tokens = self._counter("tokens", "Input and output tokens.", "route", "backend", "purpose")
        self._cost = self._counter("cost_usd", "Spending at the configured prices.", "route", "backend", "purpose")
        self._baseline = self._counter("baseline_cost_usd", "Estimated spending with the flagship alone.", "route")
        self._request_seconds = self._histogram("request_seconds", "Time to the last byte.", "route", "outcome")
        self._backend_seconds = self._histogram("backend_seconds", "Time of one call.", "backend")
        self.refused = self._counter("refused", "Requests refused before they reached a route.", "status")
        self.relayed = self._counter("relayed", "Requests to other paths, passed to a flagship.", "backend")
        self.resets = self._counter("resets", "Tasks that lost their bar and went back to shadow.", "route", "cause")
        self.feedback = self._counter("feedback", "Feedback received.", "route", "verdict")
        self.reloads = self._counter("reloads", "Reloads of the config.", "result")
        self.store_dropped = self._counter("store_dropped", "Records dropped while the store was behind.")()
        self.escalation_rate = self._gauge(
            "escalation_rate", "Recent share that reached the flagship.", "route", "unit"
        )
        self.break_even_rate = self._gauge("break_even_rate", "Escalation rate at which savings end.", "route")
        self.error_rate = self._gauge("error_rate", "Estimated share of answers unlike the flagship's.", "route")
        self.error_bound = self._gauge("error_bound", "Upper confidence limit on the error rate.", "route")
        self.error_budget = self._gauge("error_budget", "The route's max_error.", "route")
        self.tasks = self._gauge("tasks", "Tasks under the error budget.", "route", "state")
        self.backend_up = self._gauge("backend_up", "0 after three failures in a row.", "backend", workers="livemin")
        self.store_up = self._gauge("store_up", "0 while the store takes no writes.", workers="livemin")()
        self.in_flight = self._gauge("requests_in_flight", "Requests being served.", workers="livesum")()
        if SHARED_FOLDER not in os.environ:
            prometheus.ProcessCollector(registry=self._registry)

    def declare(self, settings: Settings) -> None:
        """A counter that first appears at 1 shows no increase, so the known ones start at 0."""
        for name, route in settings.routes.items():
            for outcome in get_args(Outcome):
                self._requests(name, outcome)
                self._items(name, outcome)
            self._baseline(name)
            for cause in ("drift", "model"):
                self.resets(name, cause)
            for backend in route.backends_named.values():
                self._backend_errors(backend)
            for backend in route.ladder:
                self._cost(name, backend, "serve")
                self._tokens(name, backend, "serve")

    def finished(
        self, decision: Decision, outcomes: Mapping[Outcome, int], escalations: Mapping[tuple[str, Reason], int]
    ) -> None:
        route = decision.route
        self._requests(route, decision.outcome).inc()
        self._request_seconds(route, decision.outcome).observe(decision.seconds)
        for outcome, count in outcomes.items():
            self._items(route, outcome).inc(count)
        for (backend, reason), count in escalations.items():
            self._escalations(route, backend, reason).inc(count)

    def settled(self, decision: Decision) -> None:
        if decision.baseline:
            self._baseline(decision.route).inc(decision.baseline)

    def spent(self, route: str, spend: Spend) -> None:
        self._backend_seconds(spend.backend).observe(spend.seconds)
        self._tokens(route, spend.backend, spend.purpose).inc(spend.input_tokens + spend.output_tokens)
        if spend.cost:
            self._cost(route, spend.backend, spend.purpose).inc(spend.cost)
        if spend.error:
            self._backend_errors(spend.backend).inc()

    def registry(self) -> prometheus.CollectorRegistry:
        """The figures of all workers together."""
        if SHARED_FOLDER not in os.environ:
            return self._registry
        registry = prometheus.CollectorRegistry()
        multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
        return registry

    def _counter(self, name: str, meaning: str, *labels: str) -> Callable[..., prometheus.Counter]:
        return _by_labels(prometheus.Counter(f"cascade_{name}", meaning, labels, registry=self._registry), labels)

    def _histogram(self, name: str, meaning: str, *labels: str) -> Callable[..., prometheus.Histogram]:
        metric = prometheus.Histogram(f"cascade_{name}", meaning, labels, registry=self._registry, buckets=_SECONDS)
        return _by_labels(metric, labels)

    def _gauge(
        self, name: str, meaning: str, *labels: str, workers: Any = "livemostrecent"
    ) -> Callable[..., prometheus.Gauge]:
        metric = prometheus.Gauge(
            f"cascade_{name}", meaning, labels, registry=self._registry, multiprocess_mode=workers
        )
        return _by_labels(metric, labels)


def _by_labels(metric: Any, labels: tuple[str, ...]) -> Callable[..., Any]:
    """`labels()` takes a lock and builds a tuple on every call, which costs more than counting does."""
    return cache(metric.labels) if labels else lambda: metric
