"""The runs behind the promise. `python -m tests.budget.scenarios` prints the table in docs/error-budget.md."""

from collections.abc import Callable
from statistics import fmean
from typing import NamedTuple

from cascadegate.budget.evidence import Terms
from tests.budget import rungs
from tests.budget.simulation import Run, Rung, simulate, simulate_replicas


class Trial(NamedTuple):
    budget: float
    length: int
    runs: int


TRIALS = (Trial(0.01, 2400, 200), Trial(0.02, 1400, 200), Trial(0.05, 1000, 200))
LONG_TRIAL = Trial(0.05, 10_000, 20)
"""By its end audits are rare, and the start in shadow no longer pads the result."""


class Scenario(NamedTuple):
    rung: Callable[[float], Rung]
    sided: bool = False
    play: Callable[[Terms, Rung, int, int], Run] = simulate


class Result(NamedTuple):
    broken: int
    error_rate: float
    local_share: float


SCENARIOS = {
    "calibrated score": Scenario(lambda budget: rungs.calibrated(4 * budget)),
    "no signal": Scenario(lambda budget: rungs.no_signal(1.5 * budget)),
    "tied scores": Scenario(rungs.tied),
    "one score, just over budget": Scenario(lambda budget: rungs.constant(1.2 * budget)),
    "one score, just under budget": Scenario(lambda budget: rungs.constant(0.9 * budget)),
    "audits fail on wrong answers": Scenario(lambda budget: rungs.failing_when_wrong(rungs.no_signal(2 * budget))),
    "late comparisons, two replicas": Scenario(lambda budget: rungs.no_signal(1.5 * budget), play=simulate_replicas),
    "noul with an overconfident yes": Scenario(
        lambda budget: rungs.noul(rungs.no_signal(3 * budget), rungs.calibrated(budget)), sided=True
    ),
    "two scores, one useless": Scenario(lambda budget: rungs.with_useless_score(rungs.calibrated(4 * budget))),
    "learner whose scores inflate": Scenario(lambda _: rungs.learner(overconfidence=2)),
}


def measure(name: str, trial: Trial) -> Result:
    (rung, sided, play), (budget, length, runs) = SCENARIOS[name], trial
    played = (play(Terms(budget, sided=sided), rung(budget), length, seed) for seed in range(runs))
    errors, shares = zip(*((run.error_rate(), run.local_share()) for run in played), strict=True)
    return Result(sum(error > budget for error in errors), fmean(errors), fmean(shares))


def main() -> None:
    trials = (*TRIALS, LONG_TRIAL)
    headings = (f"{budget:.0%}, {runs} runs of {length:,}" for budget, length, runs in trials)
    print("| Traffic |", " | ".join(headings), "|")
    print("|---" * (1 + len(trials)) + "|")
    for name in SCENARIOS:
        results = (measure(name, trial) for trial in trials)
        cells = (f"{broken} / {error:.2%} / {local:.0%}" for broken, error, local in results)
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
