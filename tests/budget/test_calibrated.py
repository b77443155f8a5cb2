import random

import pytest

from cascadegate.budget.controller import Controller
from cascadegate.budget.evidence import Observation, Terms


@pytest.mark.parametrize(("calibrated", "score", "ships"), [(False, 0.9, True), (True, 0.9, False), (True, 0.99, True)])
def test_clean_comparisons_do_not_outweigh_a_calibrated_scores_own_doubt(calibrated, score, ships):
    controller, coin = Controller(Terms(0.05, calibrated=calibrated)), random.Random(0)
    for _ in range(500):
        ticket = controller.judge((score,), None, "model")
        chance = ticket.audit_rate if ticket.accepted else 1.0
        controller.observe(Observation(ticket, chance, "agrees" if coin.random() < chance else "unseen"))
    assert controller.judge((score,), None, "model").accepted == ships
