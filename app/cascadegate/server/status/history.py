"""What the page shows from the store. Every function blocks, and reads no more than it shows."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from sqlalchemy import Connection

from cascadegate.analysis.report import TaskRow, task_row
from cascadegate.budget.controller import Controller
from cascadegate.config.routes import RouteConfig
from cascadegate.jsontext import decode
from cascadegate.records import Decision, Step
from cascadegate.server.status.charts import Bin, ScorePlot, Timeline, even_bins, timeline, window_since
from cascadegate.store import feedback, journal, tallies, tasks
from cascadegate.store.rows import StoredTask, Tally

_DAY = 86400
_ALL_TIME_MINUTES = 1 << 30
_PLOTTED_ITEMS = 5000


@dataclass(frozen=True)
class TaskView:
    row: TaskRow
    timeline: Timeline
    scores: ScorePlot

    @property
    def title(self) -> str:
        """Completions have no names of their own."""
        return f"prompt {self.row.key[:6]}" if self.row.name == "completion" else self.row.name


@dataclass(frozen=True)
class RouteHistory:
    total: Tally | None
    timeline: Timeline
    tasks: list[TaskView]
    task_count: int


def latest_decisions(connection: Connection, limit: int) -> list[Decision]:
    return sorted(islice(journal.scan(connection, newest_first=True), limit), key=lambda one: one.id, reverse=True)


def route_histories(connection: Connection, routes: Mapping[str, RouteConfig], shown: slice) -> dict[str, RouteHistory]:
    """`shown` picks from each route's tasks, the busiest first."""
    keys, counts, steps = tasks.keys_by_route(connection), feedback.counts(connection), _latest_steps(connection)
    histories, now = {}, time.time()
    for name, config in routes.items():
        last_day = tallies.series(connection, name, since=now - _DAY)
        window = window_since(last_day[0].start if last_day else now, now)
        of_route = keys.get(name, [])
        stored = [task for key in of_route[shown] if (task := tasks.find(connection, key))]
        timelines = {
            key: timeline(window, tallies.series(connection, name, key, window.start, window.minutes))
            for key in (tallies.WHOLE_ROUTE, *(task.key for task in stored))
        }
        views = [
            TaskView(task_row(one, config, counts), timelines[one.key], _plot(one, steps[one.key])) for one in stored
        ]
        total = next(iter(tallies.series(connection, name, minutes=_ALL_TIME_MINUTES)), None)
        histories[name] = RouteHistory(total, timelines[tallies.WHOLE_ROUTE], views, len(of_route))
    return histories


def _latest_steps(connection: Connection) -> defaultdict[str, list[Step]]:
    by_task = defaultdict(list)
    items = (item for decision in journal.scan(connection, newest_first=True) for item in decision.items)
    for item in islice(items, _PLOTTED_ITEMS):
        for step in item.steps:
            by_task[step.task].append(step)
    return by_task


def _plot(task: StoredTask, steps: Sequence[Step]) -> ScorePlot:
    """A fixed bar may have no comparisons at all, so its plot is of the latest answers."""
    if not task.info.fixed:
        summary = Controller.load(task.info.terms, task.state).summary()
        bars = sorted({bar for bar in summary.bars.values() if bar <= 1})
        return ScorePlot("Compared scores", [Bin(*counts) for counts in summary.histogram], bars)
    key, _, written = task.info.fixed.partition(", min_score")[0].partition(": ")
    axis = {"band": "probabilities", "min_confidence": "confidences"}.get(key, "scores")
    bars = decode(written) if key == "band" else [float(written)]
    return ScorePlot(f"Latest {axis}", even_bins(steps, by_level=axis != "scores"), bars)
