"""The metrics that describe a state, worked out when someone looks."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import get_args

from cascadegate.budget.evidence import State, Summary
from cascadegate.cascade.cascade import Cascade
from cascadegate.cascade.route import Route
from cascadegate.cascade.tasks import Task
from cascadegate.telemetry.metrics import Metrics


async def refresh(cascade: Cascade) -> None:
    metrics, measured = cascade.metrics, defaultdict(list)
    for count, task in enumerate(cascade.tasks, 1):
        if summary := task.summary:
            measured[task.info.route].append((task, summary))
        if count % 32 == 0:
            await asyncio.sleep(0)
    metrics.in_flight.set(cascade.in_flight)
    for name, backend in cascade.router.backends.items():
        metrics.backend_up(name).set(backend.health.up and not (backend.loader and backend.loader.failed))
    for name, route in cascade.router.routes.items():
        _economy(metrics, route)
        _quality(metrics, route, measured[name])


def _economy(metrics: Metrics, route: Route) -> None:
    if rates := route.economy.escalation_rates():
        metrics.escalation_rate(route.name, "request").set(rates[0])
        metrics.escalation_rate(route.name, "item").set(rates[1])
    if (break_even := route.economy.break_even()) is not None:
        metrics.break_even_rate(route.name).set(break_even)


def _quality(metrics: Metrics, route: Route, measured: Sequence[tuple[Task, Summary]]) -> None:
    if route.config.under_budget:
        metrics.error_budget(route.name).set(route.config.gate.max_error)
        states = Counter(summary.state for task, summary in measured if not task.info.fixed)
        for state in get_args(State):
            metrics.tasks(route.name, state).set(states[state])
    if (rate := pooled(measured, lambda summary: summary.error_rate)) is not None:
        metrics.error_rate(route.name).set(rate)
    if (bound := pooled(measured, lambda summary: summary.error_bound)) is not None:
        metrics.error_bound(route.name).set(bound)


def pooled(measured: Sequence[tuple[Task, Summary]], share: Callable[[Summary], float | None]) -> float | None:
    """A route's figure from its tasks'. The errors of its rungs add up, over the items that the busiest one saw."""
    errors, items = 0.0, Counter[str]()
    for task, summary in measured:
        if (value := share(summary)) is not None:
            errors += value * summary.items
            items[task.info.backend] += summary.items
    return errors / max(items.values()) if any(items.values()) else None
