import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from scipy.stats import binomtest

from cascadegate.analysis.calibration import bounds, grid
from cascadegate.analysis.calibration.proof import Goal, Proof
from cascadegate.analysis.calibration.sheets import Columns
from cascadegate.config.gate import GateConfig
from cascadegate.gates.bars import BarTable
from cascadegate.protocols.base import Item


def bar_for(kind, **gate):
    return BarTable(GateConfig(**gate), 1).of(Item("q", kind, b""))


NOUL = bar_for("noul")
BANDS = grid.candidates("noul", NOUL)


def nouls(level, is_yes):
    order = np.argsort(level)
    level, is_yes, says_yes = level[order], is_yes[order], level[order] >= 0.5
    return Columns(level, level, says_yes != is_yes, says_yes, is_yes.astype(int), level * np.nan, order)


def test_the_limit_is_the_exact_one():
    exact = binomtest(3, 200, alternative="less").proportion_ci(0.95).high
    assert bounds.upper([3, 5, 0], [200, 5, 0], 0.05) == pytest.approx([exact, 1, 1])


@pytest.mark.parametrize("kind", ["noul", "choice", "completion"])
@given(values=st.lists(st.floats(0, 1) | st.sampled_from([0.1, 0.2, 0.5, 0.8, 1 - 0.9, 0.1 + 0.7]), max_size=12))
def test_a_bar_accepts_just_what_the_proxy_does(kind, values):
    bar, values = bar_for(kind), sorted(values)
    for setting in grid.candidates(kind, bar)[::7]:
        fixed = replace(bar, **{setting.key: setting.value})
        expected = [fixed.ruling(value, value) is None for value in values]
        assert list(grid.accepted(setting, bar, np.array([*values, np.nan]))) == [*expected, False]


def test_the_bounds_hold_for_the_band_that_looks_best():
    """Every band is wrong on the same share of what it accepts, so one that looks better is only lucky."""
    rate, runs, generator = 0.1, 200, np.random.default_rng(0)
    goal = Goal(max_error=0.08, max_miss=1.0)
    shares = np.array([low + 1 - high for low, high in (band.value for band in BANDS)])
    broken = uncorrected = over_budget = recommended = 0
    for _ in range(runs):
        level = generator.random(600)
        proof = Proof(nouls(level, (level >= 0.5) != (generator.random(600) < rate)), BANDS, NOUL, goal)
        broken += (proof.local_error_bound < rate).any() or (proof.error_bound < rate * shares).any()
        uncorrected += (bounds.upper(proof.wrong, proof.local, bounds.RISK) < rate).any()
        if (best := proof.best(proof.acceptable)) is not None:
            recommended += 1
            over_budget += rate * shares[best] > goal.max_error
    assert recommended > 0.9 * runs
    assert max(broken, over_budget) <= 0.05 * runs < uncorrected


def test_a_rung_that_always_says_no_does_not_swallow_rare_yeses():
    is_yes = np.arange(20_000) % 100 == 0
    proof = Proof(nouls(np.full(20_000, 0.001), is_yes), BANDS, NOUL, Goal(0.02, 0.2))
    assert proof.error_bound.max() < 0.02
    assert not proof.acceptable.any()
    assert proof.cases_needed() is None


def test_the_number_of_cases_asked_for_is_enough_and_not_much_more():
    def proof(hundreds):
        level = np.tile([0.001, 0.999], 50 * hundreds)
        return Proof(
            nouls(level, (level > 0.5) != (np.arange(100 * hundreds) % 100 == 0)), BANDS, NOUL, Goal(0.02, 0.2)
        )

    needed, _ = proof(1).cases_needed()
    assert proof(needed // 100).acceptable.any()
    assert not proof(int(needed * 0.8) // 100).acceptable.any()


def test_bands_lie_around_the_threshold():
    bands = [band.value for band in grid.candidates("noul", bar_for("noul", thresholds=[0.8]))]
    assert all(low <= 0.8 <= high for low, high in bands)
    assert bands[-1] == (0.8, 0.8)
