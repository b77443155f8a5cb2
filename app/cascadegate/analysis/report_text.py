"""The report, for the terminal."""

from collections.abc import Iterator
from heapq import nlargest

from rich.console import RenderableType

from cascadegate.analysis.report import Report, TaskRow
from cascadegate.analysis.terminal import Table, line
from cascadegate.analysis.wording import dollars, percent

_MISSES_SHOWN = 5
_REASONS_SHOWN = 5


def describe(report: Report, limit: int) -> Iterator[RenderableType]:
    if not report.routes and not report.tasks:
        yield line("The store holds no requests yet. Is this the config that `cascadegate serve` runs with?")
        return
    rows = (
        [one.name, f"{one.items:,}", percent(one.local_share), *_money(one.cost, one.baseline)] for one in report.routes
    )
    yield Table(["Route", "Items", "Local", "Cost", "All-flagship", "Saved"], rows)
    busiest = {task.key for task in nlargest(limit, report.tasks, key=lambda task: task.items)}
    for task in report.tasks:
        if task.key in busiest:
            yield line()
            yield line(f"{task.route} / {task.name} ({task.kind} on {task.backend}, for {task.model})", "bold")
            yield from (line(f"  {name:<10}{value}") for name, value in _facts(task))
    if (hidden := len(report.tasks) - len(busiest)) > 0:
        yield line()
        yield line(f"{hidden:,} quieter tasks are not shown; --limit shows more. If prompts vary, try `task: route`.")


def _money(cost: float, baseline: float) -> list[str]:
    return [dollars(cost), dollars(baseline), dollars(baseline - cost)] if baseline else [dollars(cost), "no price", ""]


def _facts(task: TaskRow) -> Iterator[tuple[str, str]]:
    yield "Task", task.key
    yield "State", task.state + (f", with a budget of {percent(task.max_error)}" if task.max_error else "")
    yield "Bar", task.bar
    yield "Local", f"{percent(task.local_share)} of {task.items:,} items, {task.comparisons:,} compared"
    error = percent(task.error_rate)
    if task.error_bound is not None:
        error += f" of all answers (at most {percent(task.error_bound)})"
    if task.local_error_rate is not None:
        error += f", {percent(task.local_error_rate)} of local ones"
    yield "Error", error
    if missed := [name for name in nlargest(_MISSES_SHOWN, task.missed, task.missed.__getitem__) if task.missed[name]]:
        yield "Missed", ", ".join(f"{name} {percent(task.missed[name])}" for name in missed)
    if task.baseline:
        yield "Saved", f"{dollars(task.savings)} of {dollars(task.baseline)} ({percent(task.savings / task.baseline)})"
    if reasons := list(task.reasons.items())[:_REASONS_SHOWN]:
        yield "Rejected", ", ".join(f"{reason} {count:,}" for reason, count in reasons)
    given = task.feedback
    if given.local_correct or given.local_wrong or given.flagship_correct or given.flagship_wrong:
        local = f"local: {given.local_correct:,} right, {given.local_wrong:,} wrong"
        flagship = f"flagship: {given.flagship_correct:,} right, {given.flagship_wrong:,} wrong"
        yield "Feedback", f"{local}; {flagship} (no random sample)"
    yield "Why", task.explanation
