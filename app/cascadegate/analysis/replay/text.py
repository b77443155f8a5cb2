"""A replay, for the terminal."""

from collections.abc import Iterator

from rich.console import RenderableType

from cascadegate.analysis.replay.result import Replay
from cascadegate.analysis.terminal import Table, line
from cascadegate.analysis.wording import dollars, milliseconds, percent


def describe(replay: Replay) -> Iterator[RenderableType]:
    yield line(f"Route {replay.route}: {replay.requests:,} requests, {replay.items:,} items", "bold")
    disagreement = percent(replay.disagreement)
    if replay.disagreement_bound is not None:
        disagreement += f" (at most {percent(replay.disagreement_bound)})"
    rows = [
        ["Flagship calls per request", f"{replay.flagship_calls:.3f}", "1.000"],
        ["Items answered locally", percent(replay.local_share), percent(0)],
        ["Differ from the flagship", disagreement, percent(0)],
        ["Accuracy", percent(replay.accuracy), percent(replay.flagship_accuracy)],
        ["Cost", dollars(replay.cost), dollars(replay.flagship_cost)],
    ]
    latencies = (replay.latency, replay.flagship_latency)
    rows.append(["Mean latency", *(milliseconds(one.mean if one else None) for one in latencies)])
    rows.append(["p90 latency", *(milliseconds(one.p90 if one else None) for one in latencies)])
    if replay.not_answered:
        rows.append(["Not answered", percent(replay.not_answered), ""])
    yield Table(["", "This config", "All-flagship"], rows)
    if replay.reasons:
        yield line("Went up as: " + ", ".join(f"{reason} {count:,}" for reason, count in replay.reasons.items()))
    yield from map(line, replay.notes)
