from random import Random

import pytest

from cascadegate.budget.controller import Controller
from cascadegate.budget.evidence import Summary, Terms
from tests.budget import rungs
from tests.budget.simulation import Item, settle, simulate


def fixed_bar(chances: tuple[float, ...], length: int, seed: int = 0) -> tuple[Summary, int]:
    """A bar that accepts half of the items, a tenth of which differ. Also counts the differing answers served."""
    random, controller, wrong = Random(seed), Controller(Terms(0.02)), 0
    for _ in range(length):
        score = random.random()
        differs = random.random() < (0.1 if score >= 0.5 else 0.6)
        item = Item((score,), differs, "a", "b" if differs else "a")
        ticket = controller.judge(item.scores, item.local, "small", ruling=score >= 0.5)
        chance = random.choice(chances) if ticket.accepted else 1.0
        asked = random.random() < chance
        wrong += differs and not asked
        controller.observe(settle(ticket, item, chance, asked))
    return controller.summary(), wrong


def test_an_empty_task_claims_nothing() -> None:
    summary = Controller(Terms(0.02)).summary()
    assert (summary.error_rate, summary.error_bound, summary.local_error_rate) == (None, None, None)
    assert "there are 0" in summary.explanation


def test_a_fixed_bar_is_measured_under_mixed_chances() -> None:
    summary, wrong = fixed_bar((0.1, 0.5, 1.0), 20_000)
    assert summary.state == "serving"
    assert summary.error_rate == pytest.approx(wrong / 20_000, rel=0.2)
    assert summary.local_error_rate == pytest.approx(0.1, rel=0.2)
    assert summary.missed == {"a": 0, "b": pytest.approx(wrong / (0.35 * 20_000), rel=0.25)}
    assert sum(agreed + differed for _, agreed, differed in summary.histogram) == summary.comparisons


def test_the_bound_covers_what_was_served() -> None:
    results = [fixed_bar((0.05,), 1000, seed) for seed in range(60)]
    assert sum(wrong / 1000 > (summary.error_bound or 0) for summary, wrong in results) <= 3
    assert sum(summary.error_bound or 1 for summary, _ in results) / 60 < 0.2


def test_with_no_audits_the_bound_is_everything_served() -> None:
    summary, _ = fixed_bar((0.0,), 500)
    assert summary.error_rate is None
    assert summary.error_bound == summary.local / 500


def test_shadow_mode_tells_what_the_gate_would_have_done() -> None:
    summary, _ = fixed_bar((1.0,), 10_000)
    assert (summary.local, summary.error_rate, summary.error_bound) == (0, 0, 0)
    assert summary.accepted == pytest.approx(5000, rel=0.05)
    assert summary.accepted_error_rate == pytest.approx(0.05, rel=0.15)
    assert summary.accepted_error_bound == pytest.approx(0.055, rel=0.15)
    assert summary.local_error_rate == pytest.approx(0.1, rel=0.15)


def test_a_budget_task_counts_what_it_served() -> None:
    run = simulate(Terms(0.05), rungs.calibrated(0.2), 6000)
    summary = run.controller.summary()
    assert (summary.items, summary.local) == (6000, sum(run.shipped))
    assert summary.error_bound and run.error_rate() < summary.error_bound
    assert summary.error_rate and summary.local_error_rate and summary.error_rate < summary.local_error_rate


def test_the_bound_does_not_sit_above_a_budget_that_is_being_kept() -> None:
    for seed in range(10):
        run = simulate(Terms(0.02), rungs.calibrated(0.08), 3000, seed)
        summary = run.controller.summary()
        assert summary.error_rate is not None and summary.error_bound is not None
        assert run.error_rate() <= summary.error_bound
        assert summary.error_bound <= 0.02 or summary.error_rate > 0.02


def test_the_budget_is_no_bound_on_answers_that_shipped_under_other_trust() -> None:
    served = simulate(Terms(0.2), rungs.constant(0), 100).controller.dump()
    assert (Controller.load(Terms(0.001), served).summary().error_bound or 0) > 0.001
    summary = simulate(Terms(0.02), rungs.changing(rungs.constant(0), rungs.constant(1), 600), 700).controller.summary()
    assert (summary.error_bound or 0) > 0.02
