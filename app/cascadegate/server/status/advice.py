"""What an operator should change, the most urgent first."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from cascadegate.analysis.wording import percent
from cascadegate.server.status.figures import Figures, RouteFigures

Level = Literal["bad", "warn", "note"]

_URGENCY: tuple[Level, ...] = ("bad", "warn", "note")
_ENOUGH_ITEMS = 30
_FREQUENT = 0.1
_MANY_TASKS, _FEW_ITEMS_EACH = 50, 5
_NOTICEABLY_SLOWER, _NOTICEABLE_SECONDS = 1.2, 0.02
_REMEDIES = {
    "timeout": "Raise the rung's `timeout`, or use a smaller model.",
    "busy": "Raise the rung's `max_concurrency`, or give it more hardware.",
    "truncated": "Give the rung a larger window, and set `context` to it.",
    "backend_refused": "Run `cascadegate check`: the rung's `model` or key is probably wrong.",
    "no_score": "Use a server that gives logprobs, or another `score`, such as `samples`.",
    "tool_not_allowed": "List the tools that are safe to call in `local_tools`.",
    "response_format": "Use a server that enforces JSON schemas.",
    "cut_off": "Let the rung write more tokens.",
}


class Advice(NamedTuple):
    level: Level
    subject: str
    text: str


def advise(figures: Figures) -> list[Advice]:
    found = list(_outages(figures))
    for route in figures.routes:
        if route.requests and len(route.rungs) > 1:
            for topic in (_quality, _money, _latency, _obstacles):
                found += (Advice(level, route.name, text) for level, text in topic(route))
    return sorted(found, key=lambda advice: _URGENCY.index(advice.level))


def _outages(figures: Figures) -> Iterator[Advice]:
    if not figures.store_up:
        yield Advice("bad", "store", "It takes no writes. Requests are served, and evidence waits in memory.")
    for backend in figures.backends:
        if backend.state == "down":
            cause = f" (`{backend.last_failure}`)" if backend.last_failure else ""
            yield Advice("bad", backend.name, f"It is down{cause}. Run `cascadegate check` to see why.")
        elif backend.state == "failed":
            yield Advice("bad", backend.name, "Its model could not be loaded. Run `cascadegate pull` to see why.")


def _quality(route: RouteFigures) -> Iterator[tuple[Level, str]]:
    if route.over_budget:
        measured = f"An estimated {percent(route.error_rate)} of answers differ; the budget is {percent(route.budget)}."
        yield "bad", f"{measured} Look for the task below, and give it `skip_local` if it does not recover."
    if drifts := route.resets["drift"]:
        yield "warn", f"Drift has sent a task back to shadow ({drifts} in all). See what changed in the traffic."
    if route.config.gate.mode == "shadow":
        yield "note", "It is in `mode: shadow` and saves nothing. Its tasks say what `mode: live` would do."
    elif route.local and route.error_rate is None and not route.config.under_budget:
        yield "warn", "Nothing measures its local answers. Set `audit_rate: 0.05` to compare some with the flagship."


def _money(route: RouteFigures) -> Iterator[tuple[Level, str]]:
    remedy = "Use a cheaper or better local rung, or take it off the ladder."
    earning = route.tasks["shadow"] or route.config.gate.mode == "shadow"
    if not route.priced and not route.offline:
        yield "note", f"Give the backend `{route.rungs[-1].name}` a `price` to see savings and break-even."
    elif route.bypass == "losing_money":
        yield "bad", f"It costs more than the flagship alone, so its lower rungs are only sampled. {remedy}"
    elif route.past_break_even and route.items >= _ENOUGH_ITEMS and not earning:
        rates = f"{percent(route.escalation_rate)} of requests escalate, and savings end at {percent(route.break_even)}"
        yield "bad", f"{rates}. {remedy}"


def _latency(route: RouteFigures) -> Iterator[tuple[Level, str]]:
    mean, flagship = route.timing.mean if route.timing else 0, route.flagship_seconds or 0
    slower = mean > max(_NOTICEABLY_SLOWER * flagship, flagship + _NOTICEABLE_SECONDS)
    if route.bypass == "too_slow":
        yield "warn", "It is past `max_added_latency`, so its lower rungs are only sampled. Use a faster model."
    elif flagship and slower and route.items >= _ENOUGH_ITEMS:
        measured = f"A request takes {mean / flagship:.1f} times as long as a call to the flagship."
        yield "warn", f"{measured} Set `hedge_after` or `max_added_latency` if that matters."


def _obstacles(route: RouteFigures) -> Iterator[tuple[Level, str]]:
    for reason, count in route.reasons.most_common():
        if reason in _REMEDIES and count >= _FREQUENT * max(route.items, _ENOUGH_ITEMS):
            yield "warn", f"{percent(count / route.items)} of items go up as `{reason}`. {_REMEDIES[reason]}"
    if hopeless := route.tasks["hopeless"]:
        yield "warn", f"The local rung is too often wrong on {_tasks(hopeless)}. Try a better model, or `skip_local`."
    waiting = route.tasks["shadow"]
    if waiting >= _MANY_TASKS and route.items < _FEW_ITEMS_EACH * waiting:
        yield "warn", f"Its prompts vary, so {_tasks(waiting)} each have too little evidence. Set `task: route`."
    elif waiting:
        yield "note", f"The flagship still answers {_tasks(waiting)} in shadow. A bar takes a few hundred comparisons."


def _tasks(count: int) -> str:
    return "1 task" if count == 1 else f"{count:,} tasks"
