from random import Random

import pytest

from cascadegate.budget.controller import Controller
from cascadegate.budget.evidence import Complaint, Observation, Terms
from tests.budget import rungs
from tests.budget.simulation import Item, Rung, simulate

TERMS = Terms(0.02)
PERFECT = rungs.constant(0)


def serving(rung: Rung = PERFECT, length: int = 600) -> Controller:
    controller = simulate(TERMS, rung, length).controller
    assert controller.state == "serving"
    return controller


def accepts(controller: Controller, score: float = 0.99, outcome: str | None = None, model: str = "small") -> bool:
    return controller.judge((score,), outcome, model).accepted


def test_a_new_task_ships_nothing() -> None:
    controller = Controller(TERMS)
    assert (controller.state, controller.sample_rate, controller.summary().bars) == ("shadow", 1, {})
    assert not accepts(controller, 1.0)


@pytest.mark.parametrize("terms", [Terms(0), Terms(1.5), Terms(0.02, max_miss=0), Terms(float("nan"))])
def test_impossible_terms_are_refused(terms: Terms) -> None:
    with pytest.raises(ValueError, match="max_error"):
        Controller(terms)


@pytest.mark.parametrize("rung", [PERFECT, rungs.constant(0, 1.0), rungs.constant(0, 0.6), rungs.calibrated(0.05)])
def test_a_good_rung_saves_a_call_within_300_requests(rung: Rung) -> None:
    for seed in range(5):
        assert 150 <= simulate(TERMS, rung, 300, seed).shipped.index(True) < 300


def test_confident_and_always_wrong_never_ships() -> None:
    for rung in (rungs.constant(1, 0.9999), lambda random, _: Item((random.uniform(0.9, 1),), True)):
        assert not any(simulate(Terms(0.05), rung, 3000).shipped)


def test_scores_crowded_near_one_are_told_apart() -> None:
    def rung(random: Random, _: int) -> Item:
        return Item((0.99999,), False) if random.random() < 0.5 else Item((0.9999,), random.random() < 0.3)

    controller = serving(rung)
    assert accepts(controller, 0.99999)
    assert not accepts(controller, 0.9999)


def test_a_failed_check_or_a_broken_score_is_not_accepted() -> None:
    controller = serving()
    assert not controller.judge((), None, "small").accepted
    assert not accepts(controller, float("nan"))
    assert not accepts(controller, -1)


def test_audits_fall_with_evidence() -> None:
    assert serving(length=300).summary().audit_rate > 0.2
    assert 0 < serving(length=8000).summary().audit_rate <= 0.02


def test_audits_rise_again_when_there_is_more_to_prove() -> None:
    def rung(middling: float) -> Rung:
        sure, unsure = rungs.constant(0, 0.99), rungs.constant(middling, 0.8)
        return lambda random, position: (sure if random.random() < 0.5 else unsure)(random, position)

    controller = serving(rung(0.1), 3000)
    assert controller.summary().audit_rate < 0.05
    rates = [simulate(controller, rung(0), 1000, seed).controller.summary().audit_rate for seed in range(30)]
    assert max(rates) > 0.1
    assert accepts(controller, 0.8)
    assert rates[-1] <= 0.02


def test_unaudited_and_failed_items_earn_nothing() -> None:
    controller = Controller(TERMS)
    for _ in range(1000):
        ticket = controller.judge((0.99,), None, "small")
        controller.observe(Observation(ticket, 1, "failed"))
        controller.observe(Observation(ticket, 0.5, "unseen"))
    assert controller.state == "shadow"


def test_a_flagship_outage_does_not_end_serving() -> None:
    controller = serving()
    outage = simulate(controller, lambda *_: Item((0.99,), False, fails=True), 1000)
    assert all(outage.shipped)
    assert simulate(controller, PERFECT, 300).local_share() > 0.8


def test_scattered_failures_count_as_differences() -> None:
    run = simulate(TERMS, rungs.failing_when_wrong(rungs.constant(0.1), chance=1), 2000)
    assert not any(run.shipped)
    assert "Failed comparisons count" in run.controller.summary().explanation


def test_a_hopeless_task_is_sampled_and_recovers() -> None:
    bad = simulate(TERMS, rungs.constant(0.9), 6000)
    assert bad.controller.state == "hopeless"
    assert 0 < sum(bad.tried[-1000:]) < 150
    assert "no useful share" in bad.controller.summary().explanation
    assert simulate(bad.controller, PERFECT, 2000).local_share(1500) > 0.7


def test_a_rung_that_almost_never_agrees_is_hopeless_early_and_recovers() -> None:
    bad = simulate(Terms(0.01), rungs.constant(0.99), 1000)
    assert all(bad.tried[:200])
    assert sum(bad.tried) < 450
    assert "no useful share" in bad.controller.summary().explanation
    assert simulate(bad.controller, PERFECT, 2500).local_share(2000) > 0.7


def test_a_learner_that_starts_from_nothing_is_not_held_back() -> None:
    def rung(random: Random, position: int) -> Item:
        skill = position / (position + 1000)
        return Item((skill,), random.random() > skill)

    assert all(all(simulate(TERMS, rung, 1000, seed).tried) for seed in range(5))


def test_a_slow_learner_is_not_called_hopeless() -> None:
    def rung(random: Random, position: int) -> Item:
        skill = min(0.1 + position / 4000, 0.998)
        return Item((skill,), random.random() > skill)

    run = simulate(TERMS, rung, 6000)
    assert sum(run.tried) > 5900
    assert run.local_share(5000) > 0.7


def test_a_complaint_raises_the_bar_for_a_while() -> None:
    controller = serving(rungs.no_signal(0))
    controller.observe(Complaint(0.7, None))
    assert not accepts(controller, 0.7)
    assert accepts(controller, 0.8)
    assert "complaint" in controller.summary().explanation
    simulate(controller, rungs.no_signal(0), 200)
    assert accepts(controller, 0.7)


def test_a_flood_of_complaints_fades_and_spares_other_outcomes() -> None:
    controller = serving()
    for _ in range(1000):
        controller.observe(Complaint(1.0, "refund"))
    assert not accepts(controller, 1.0, "refund")
    assert accepts(controller, 1.0, "other")
    simulate(controller, PERFECT, 700)
    assert accepts(controller, 1.0, "refund")
