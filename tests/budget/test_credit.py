"""Unspent budget pays for looser bars, and never for more than it covers."""

from itertools import accumulate
from random import Random

import pytest

from cascadegate.budget.controller import Controller
from cascadegate.budget.credit import Credit
from cascadegate.budget.evidence import Observation, Terms, Ticket
from cascadegate.budget.record import Reset
from tests.budget import rungs
from tests.budget.simulation import Item, Rung, settle

BUDGET = 0.05


def risks(controller: Controller, rung: Rung, length: int, seed: int = 0) -> list[float]:
    random, found = Random(seed), []
    for position in range(length):
        item = rung(random, position)
        ticket = controller.judge(item.scores, item.local, item.local_model)
        chance = ticket.audit_rate if ticket.accepted else 1.0
        controller.observe(settle(ticket, item, chance, random.random() < chance))
        found.append(ticket.risk)
    return found


@pytest.mark.parametrize("seed", range(3))
def test_the_risks_taken_never_add_up_to_more_than_the_budget(seed: int) -> None:
    taken = risks(Controller(Terms(BUDGET)), rungs.no_signal(2 * BUDGET), 4000, seed)
    assert max(taken) > BUDGET
    assert all(total <= BUDGET * items for items, total in enumerate(accumulate(taken), 1))


def test_a_long_clean_past_pays_for_a_bounded_stretch() -> None:
    credit, shadow = Credit(), Observation(Ticket((0.9,), 0.9, None, "small", False, 1.0), 1.0, "agrees")
    for _ in range(10_000):
        credit.enter(shadow, BUDGET)
    assert credit.covers(1000, BUDGET)
    assert not credit.covers(2000, BUDGET)


def test_a_failed_audit_is_charged_as_a_differing_answer() -> None:
    credit = Credit()
    credit.enter(Observation(Ticket((0.9,), 0.9, None, "small", True, 1.0), 1.0, "failed"), BUDGET)
    assert credit.balance == pytest.approx(BUDGET - 1)


def test_credit_does_not_survive_a_reset() -> None:
    rich, new = Controller(Terms(BUDGET)), Controller(Terms(BUDGET))
    risks(rich, lambda *_: Item((0.99,), True), 1000)
    rich.replay([Reset(0, "improved")])
    rung = rungs.no_signal(2 * BUDGET)
    assert risks(rich, rung, 4000) == risks(new, rung, 4000)
