"""Separate bars for a noul's sides, and the rare-outcome guards."""

from random import Random

from cascadegate.budget.evidence import Terms
from tests.budget import rungs
from tests.budget.simulation import Item, Rung, simulate

NOUL = Terms(0.02, sided=True)


def test_a_good_noul_saves_a_call_within_300_requests() -> None:
    perfect = rungs.constant(0)
    for seed in range(5):
        assert any(simulate(NOUL, rungs.noul(perfect, perfect, yes_share=0.3), 300, seed).shipped)


def test_an_overconfident_yes_does_not_hold_back_the_no() -> None:
    run = simulate(NOUL, rungs.noul(rungs.constant(0.25), rungs.constant(0.002)), 3000)
    assert list(run.controller.summary().bars) == ["no"]
    assert run.local_share(1500) > 0.35


def test_always_no_does_not_swallow_rare_yeses() -> None:
    run = simulate(NOUL, rungs.noul(rungs.constant(0), rungs.constant(0.01), yes_share=0), 8000)
    assert run.missed("yes") == 0


def test_a_rare_side_is_waited_for() -> None:
    rung = rungs.noul(rungs.constant(0), rungs.constant(0), yes_share=0.01)
    controller = simulate(NOUL, rung, 600).controller
    assert controller.state == "shadow"
    assert "on each side" in controller.summary().explanation
    assert simulate(controller, rung, 4000).local_share(3000) > 0.8


def test_max_miss_of_one_turns_the_guard_off() -> None:
    always_no = rungs.noul(rungs.constant(0), rungs.constant(0), yes_share=0)
    assert any(simulate(Terms(0.02, max_miss=1, sided=True), always_no, 300).shipped)


def test_a_noul_with_three_sides_serves_each() -> None:
    def rung(random: Random, _: int) -> Item:
        side = random.choice(("low", "middle", "high"))
        return Item((0.99,), False, side, side)

    controller = simulate(NOUL, rung, 600).controller
    assert set(controller.summary().bars) == {"low", "middle", "high"}
    assert not controller.judge((0.99,), "unheard of", "small").accepted


def choice(knows_fraud: bool) -> Rung:
    def draw(random: Random, _: int) -> Item:
        if random.random() < 0.02:
            return Item((0.9,), not knows_fraud, "fraud" if knows_fraud else "billing", "fraud")
        option = random.choice(("billing", "shipping"))
        return Item((random.choice((0.9, 0.99)),), False, option, option)

    return draw


def test_a_choice_tightens_only_where_an_option_is_swallowed_and_lets_go() -> None:
    run = simulate(Terms(0.05), choice(knows_fraud=False), 6000)
    summary = run.controller.summary()
    assert run.missed("fraud", 3000) <= 0.2
    assert summary.bars["all"] <= 0.9 < summary.bars["billing"] <= 0.99
    assert "fraud" in summary.explanation
    assert list(simulate(run.controller, choice(knows_fraud=True), 15_000).controller.summary().bars) == ["all"]
