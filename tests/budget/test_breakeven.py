import random

import pytest

from cascadegate.budget.breakeven import Economy, Sample


def sample(cheap, escalated, *, shadow=False, waited=0.0):
    return Sample(1, int(escalated), True, shadow, cheap, float(escalated), 1.0, waited, 1.0 if escalated else None)


def share_bypassed(cheap, escalation_rate):
    economy, coin, bypassed = Economy(guard_money=True, max_added_latency=None), random.Random(1), 0
    for _ in range(5000):
        economy.add(sample(cheap, coin.random() < escalation_rate))
        bypassed += economy.bypass is not None
    return bypassed / 5000


def test_a_route_that_saves_is_not_bypassed_by_chance():
    assert share_bypassed(cheap=0.07, escalation_rate=0.75) < 0.005


@pytest.mark.parametrize(("cheap", "escalation_rate"), [(0.5, 0.8), (1.1, 0.0), (0.01, 1.0)])
def test_a_route_past_break_even_is_bypassed(cheap, escalation_rate):
    assert share_bypassed(cheap, escalation_rate) > 0.95


def test_shadow_is_an_investment_for_a_while_only():
    economy, states = Economy(guard_money=True, max_added_latency=None), []
    for _ in range(600):
        economy.add(sample(0.5, True, shadow=True))
        states.append(economy.bypass)
    assert (set(states[:490]), states[-1]) == ({None}, "losing_money")


@pytest.mark.parametrize(("waited", "bypass"), [(0.55, None), (0.7, "too_slow")])
def test_added_latency_counts_the_flagship_time_that_local_answers_save(waited, bypass):
    economy = Economy(guard_money=False, max_added_latency=0.1)
    for number in range(64):
        economy.add(sample(0, number % 2, waited=waited))
    assert economy.bypass == bypass
