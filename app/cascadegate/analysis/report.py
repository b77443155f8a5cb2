"""The store as rows for people: one for each task, and one for each route. It reads no decisions, so it is quick."""

from collections import Counter
from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from cascadegate.analysis.wording import bar_in_words, option_names, why
from cascadegate.budget.controller import Controller
from cascadegate.budget.evidence import State
from cascadegate.config.routes import RouteConfig
from cascadegate.reasons import Kind, Reason
from cascadegate.store import feedback, tallies
from cascadegate.store.rows import StoredTask
from cascadegate.store.store import Store

_ALL_TIME_MINUTES = 1 << 30


class FeedbackCounts(Struct, frozen=True):
    local_correct: int = 0
    local_wrong: int = 0
    flagship_correct: int = 0
    flagship_wrong: int = 0


class TaskRow(Struct, frozen=True, kw_only=True):
    """A rate is None while nothing has measured it. Money is in USD."""

    key: str
    route: str
    backend: str
    model: str
    name: str
    kind: Kind
    state: State | Literal["fixed"]
    bar: str
    max_error: float | None
    """None under a fixed bar."""
    items: int
    local: int
    local_share: float
    comparisons: int
    audit_rate: float
    error_rate: float | None
    """The share of all answers that differ from the flagship's."""
    error_bound: float | None
    local_error_rate: float | None
    """The same among local answers alone."""
    missed: dict[str, float]
    """Per flagship outcome, the share that was served as something else."""
    cost: float
    baseline: float
    savings: float
    reasons: dict[Reason, int]
    """Why answers were rejected, the most frequent first."""
    feedback: FeedbackCounts
    explanation: str
    histogram: list[tuple[float, int, int]]
    """Compared answers by score: (lower edge, agreed, differed)."""
    updated: float


class RouteRow(Struct, frozen=True):
    """Unlike a task's totals, these include items that never tried a lower rung."""

    name: str
    items: int
    local: int
    local_share: float
    cost: float
    baseline: float
    savings: float


class Report(Struct, frozen=True):
    routes: list[RouteRow]
    tasks: list[TaskRow]
    """By route, the busiest first."""


def build_report(store: Store, routes: Mapping[str, RouteConfig], limit: int | None = None) -> Report:
    """Blocks. `limit` keeps the most recently used tasks."""
    stored = store.tasks(limit)
    with store.transaction() as connection:
        counts = feedback.counts(connection)
        names = dict.fromkeys([*routes, *(task.info.route for task in stored)])
        route_rows = [
            RouteRow(name, one.items, one.local, one.local / one.items, one.cost, one.baseline, one.baseline - one.cost)
            for name in names
            for one in tallies.series(connection, name, minutes=_ALL_TIME_MINUTES)
        ]
    tasks = [task_row(task, routes.get(task.info.route), counts) for task in stored]
    return Report(route_rows, sorted(tasks, key=lambda row: (row.route, -row.items)))


def task_row(task: StoredTask, route: RouteConfig | None, counts: Mapping[tuple[str, bool, bool], int]) -> TaskRow:
    """`route` is None when the config no longer has it. `counts` is from `feedback.counts`."""
    info, totals = task.info, task.totals
    summary = (Controller.load(info.terms, task.state) if task.state else Controller(info.terms)).summary()
    names = option_names(info)
    reasons = dict(Counter(totals.reasons).most_common())
    measured = summary.comparisons > 0
    given = (counts.get((task.key, local, correct), 0) for local in (True, False) for correct in (True, False))
    return TaskRow(
        key=task.key,
        route=info.route,
        backend=info.backend,
        model=info.model,
        name=info.name,
        kind=info.kind,
        state="fixed" if info.fixed else summary.state,
        bar=info.fixed or bar_in_words(summary.bars, names),
        max_error=None if info.fixed else info.terms.max_error,
        items=totals.items,
        local=totals.local,
        local_share=totals.local / totals.items if totals.items else 0.0,
        comparisons=summary.comparisons,
        audit_rate=route.gate.audit_rate if route and info.fixed else 0.0 if info.fixed else summary.audit_rate,
        error_rate=summary.error_rate if measured else None,
        error_bound=summary.error_bound if measured else None,
        local_error_rate=summary.local_error_rate,
        missed={names(outcome): share for outcome, share in summary.missed.items()},
        cost=totals.cost,
        baseline=totals.baseline,
        savings=totals.baseline - totals.cost,
        reasons=reasons,
        feedback=FeedbackCounts(*given),
        explanation=why(task, summary, reasons, route),
        histogram=summary.histogram,
        updated=task.updated,
    )
