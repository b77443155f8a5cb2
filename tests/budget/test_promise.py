"""The budget is broken in at most 5% of seeded runs."""

import pytest

from tests.budget.scenarios import LONG_TRIAL, SCENARIOS, TRIALS, Trial, measure

pytestmark = pytest.mark.slow

AT_EVERY_BUDGET = (
    "calibrated score",
    "no signal",
    "tied scores",
    "audits fail on wrong answers",
    "late comparisons, two replicas",
)


def assert_kept(name: str, trial: Trial) -> None:
    result = measure(name, trial)
    assert result.broken <= 0.05 * trial.runs
    # Shipping nothing would keep any budget.
    assert result.local_share > 0.03 or name == "one score, just over budget"


@pytest.mark.parametrize("trial", TRIALS, ids=lambda trial: str(trial.budget))
@pytest.mark.parametrize("name", AT_EVERY_BUDGET)
def test_200_runs(name: str, trial: Trial) -> None:
    assert_kept(name, trial)


@pytest.mark.parametrize("name", [name for name in SCENARIOS if name not in AT_EVERY_BUDGET])
def test_harder_rungs(name: str) -> None:
    assert_kept(name, Trial(0.02, 3000, 60))


@pytest.mark.parametrize("name", ["no signal", "tied scores", "learner whose scores inflate"])
def test_long_runs(name: str) -> None:
    assert_kept(name, LONG_TRIAL)
