"""The figures as Markdown, and the targets as ratios within the run."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from benchmarks.overhead.load import Result

OURS = "cascadegate"


@dataclass
class Run:
    start_seconds: float = 0.0
    idle_mb: float = 0.0
    rounds: dict[str, list[Result | None]] = field(default_factory=dict)

    @property
    def results(self) -> dict[str, Result | None]:
        """By scenario, the round with the median CPU, and the errors of all rounds."""
        found = {}
        for scenario, rounds in self.rounds.items():
            ranked = sorted(filter(None, rounds), key=lambda one: one.cpu_us)
            errors = sum(one.errors for one in ranked)
            found[scenario] = replace(ranked[len(ranked) // 2], errors=errors) if ranked else None
        return found


def _table(*rows: list[str]) -> str:
    lines = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) + "\n"


def figures(runs: dict[str, Run]) -> str:
    rows = []
    for scenario in dict.fromkeys(name for run in runs.values() for name in run.results):
        for proxy, run in runs.items():
            if one := run.results.get(scenario):
                numbers = [f"{one.cpu_us:,.0f}", f"{one.per_second:,.0f}", f"{one.p50_ms:,.1f}", f"{one.p99_ms:,.1f}"]
                rows.append([scenario, proxy, *numbers, str(one.errors)])
            elif scenario in run.results:
                rows.append([scenario, proxy, "failed", "", "", "", ""])
    idle = [[proxy, f"{run.idle_mb:.0f}", f"{run.start_seconds:.2f}"] for proxy, run in runs.items()]
    heading = ["Scenario", "Proxy", "CPU µs", "req/s", "p50 ms", "p99 ms", "Errors"]
    return _table(heading, *rows) + "\n" + _table(["Proxy", "Idle MB", "Start s"], *idle)


def targets(runs: dict[str, Run]) -> str:
    def cpu(scenario: str, proxy: str = OURS) -> float:
        return runs[proxy].results[scenario].cpu_us

    def crowd(proxy: str) -> float:
        result = runs[proxy].results["chat, 1,000 connections, 200 ms"]
        return 0 if proxy == OURS and result.errors else result.per_second

    small, stream = "chat 1 KB", "chat, relayed stream"
    at_least: list[tuple[str, Callable[[], float], float]] = [
        ("Portkey's CPU over ours, 1 KB", lambda: cpu(small, "portkey") / cpu(small), 3),
        ("LiteLLM's CPU over ours, 1 KB", lambda: cpu(small, "litellm") / cpu(small), 25),
        ("Portkey's CPU over ours, 100 KB", lambda: cpu("chat 100 KB", "portkey") / cpu("chat 100 KB"), 2.5),
        ("LiteLLM's CPU over ours, per relayed chunk", lambda: cpu(stream, "litellm") / cpu(stream), 10),
        ("Our req/s over Portkey's, 1,000 connections", lambda: crowd(OURS) / crowd("portkey"), 1.5),
        ("LiteLLM's idle memory over ours", lambda: runs["litellm"].idle_mb / runs[OURS].idle_mb, 3),
        ("LiteLLM's start-up over ours", lambda: runs["litellm"].start_seconds / runs[OURS].start_seconds, 5),
    ]
    at_most: list[tuple[str, Callable[[], float], float]] = [
        ("Under the budget over a fixed bar", lambda: cpu("chat, budget") / cpu(small), 2),
        ("20 questions over 1 KB of chat", lambda: cpu("20 questions") / cpu(small), 2),
        ("1 MB over 100 KB", lambda: cpu("chat 1 MB") / cpu("chat 100 KB"), 10),
        ("400 questions over 20", lambda: cpu("400 questions") / cpu("20 questions"), 20),
        ("The 100th route over the 10th", lambda: cpu("chat, 100th route") / cpu("chat, 10th route"), 10),
    ]
    rows = []
    for sign, wording, listed in ((1, "at least", at_least), (-1, "at most", at_most)):
        for name, ratio, target in listed:
            try:
                value = ratio()
            except (KeyError, AttributeError):
                continue  # That proxy or scenario was not run.
            rows.append(
                [name, f"{wording} {target}", f"{value:.2f}", "met" if sign * (value - target) >= 0 else "MISSED"]
            )
    return _table(["Ratio", "Target", "Measured", "Result"], *rows)
