"""Shifts in the traffic, and new model names."""

from random import Random

import pytest

from cascadegate.budget.evidence import Observation, Terms
from tests.budget import rungs
from tests.budget.simulation import Item, Rung, simulate
from tests.budget.test_controller import PERFECT, TERMS, accepts, serving


def named(local: str = "small", flagship: str = "big") -> Rung:
    return lambda *_: Item((0.99,), False, local_model=local, flagship_model=flagship)


@pytest.mark.parametrize("error_rate", [0.2, 0.02])
def test_a_sudden_shift_is_caught(error_rate: float) -> None:
    steady = rungs.calibrated(error_rate)
    run = simulate(Terms(0.05), rungs.changing(steady, rungs.half_spoiled(steady), 5000), 8000)
    assert run.wrong(5000) <= 250
    assert run.error_rate(6000) <= 0.05
    assert run.local_share(6000) < 0.1


def test_a_rung_that_turns_wrong_starts_over() -> None:
    run = simulate(serving(), rungs.constant(1), 200)
    assert run.wrong() < 60
    assert run.controller.state == "shadow"
    assert "began to differ" in run.controller.summary().explanation


def test_steady_traffic_raises_no_alarm() -> None:
    run = simulate(TERMS, rungs.calibrated(0.1), 12_000)
    assert min(sum(run.shipped[start : start + 100]) for start in range(1000, 12_000, 100)) > 25


def test_a_bar_tightens_when_traffic_piles_up_just_above_it() -> None:
    def mix(doubtful: float) -> Rung:
        sure, unsure = rungs.constant(0, 0.999), rungs.constant(0.1, 0.9)
        return lambda random, position: (unsure if random.random() < doubtful else sure)(random, position)

    controller = serving(mix(0.02), 3000)
    assert accepts(controller, 0.9)
    simulate(controller, mix(0.8), 600)
    assert not accepts(controller, 0.9)
    assert accepts(controller, 0.999)


def test_a_new_local_model_starts_over() -> None:
    controller = serving()
    assert not accepts(controller, model="other")
    assert simulate(controller, named(local="other"), 600).shipped.index(True) >= 150
    assert not accepts(controller, model="small")


def test_a_new_flagship_starts_over_and_so_does_its_rollback() -> None:
    controller = serving()
    for flagship in ("big-2", "big"):
        simulate(controller, named(flagship=flagship), 100)
        assert controller.state == "shadow"
        assert "flagship model changed" in controller.summary().explanation
        simulate(controller, named(flagship=flagship), 500)
        assert accepts(controller)


def test_alternating_snapshots_cost_one_reset() -> None:
    def rung(random: Random, _: int) -> Item:
        return Item((0.99,), False, flagship_model=random.choice(("big", "big-2")))

    run = simulate(serving(), rung, 2000)
    assert not any(run.shipped[50:150])
    assert run.local_share(500) > 0.8


def test_tickets_from_before_a_reset_earn_nothing() -> None:
    controller = simulate(TERMS, PERFECT, 10).controller
    ticket = controller.judge((0.99,), None, "small")
    for _ in range(1000):
        controller.observe(Observation(ticket, 1, "agrees", None, "big-2"))
    assert controller.state == "shadow"


def test_another_number_of_scores_starts_over() -> None:
    run = simulate(serving(), lambda *_: Item((0.99, 0.99), False), 400)
    assert run.shipped.index(True) >= 150
