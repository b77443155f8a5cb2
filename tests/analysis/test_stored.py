import os
import random
from contextlib import closing

import pytest

from cascadegate.analysis.cases.fields import InputError
from cascadegate.analysis.replay.stored import replay_store
from cascadegate.records import Decision, ItemRecord, Spend, Step, new_request_id
from cascadegate.store import journal
from cascadegate.store.rows import Batch
from cascadegate.store.store import Store
from tests.analysis.support import settings_of, unplugged


def decision(score, comparison, chance):
    step = Step("small", "task", model="s", decision="a", scores=(score,), comparison=comparison, chance=chance)
    spends = [Spend("small", "serve", 0.1, cost=0.001, model="s")]
    if comparison != "unseen":
        spends.append(Spend("large", "serve", 0.4, cost=0.01, model="l"))
    outcome, backend = ("local", "small") if comparison == "unseen" else ("escalated", "large")
    item = ItemRecord("completion", "completion", outcome, None, backend, False, "a", (), [step])
    return Decision(new_request_id(), "main", "chat", os.urandom(16), outcome, None, 200, 0.5, 0.01, spends, [item])


@pytest.fixture
def play(tmp_path):
    def play(gate, decisions=(), **route):
        settings = settings_of(unplugged("chat", gate, **route), tmp_path)
        with closing(Store(settings.store)) as store:
            store.write(Batch(list(map(journal.entry, decisions)), [], {}))
            return replay_store(settings, "main", store, seed=0)

    return play


def test_answers_that_were_never_compared_are_unknown_and_not_right(play):
    history = [decision(0.95, "unseen", 0.0)] * 6 + [decision(0.6, "differs", 1.0), decision(0.6, "agrees", 1.0)] * 2
    looser = play({"min_score": 0.5}, history)
    assert (looser.flagship_calls, looser.disagreement, looser.never_compared) == (0, None, 0.6)
    assert looser.disagreement_bound >= 0.8
    stricter = play({"min_score": 0.99})
    assert (stricter.flagship_calls, stricter.disagreement, stricter.disagreement_bound) == (1, 0, 0)
    assert (stricter.cost, stricter.flagship_cost, stricter.latency.p90) == pytest.approx((0.11, 0.1, 0.5))
    assert play({"min_score": 0.99}, hedge_after=0.02).latency.mean == pytest.approx(0.42)


def test_an_audit_stands_for_the_answers_that_were_passed_over(play):
    audited = [decision(0.95, "differs", 0.1)] * 2 + [decision(0.95, "agrees", 0.1)] * 8
    found = play({"min_score": 0.9}, audited + [decision(0.95, "unseen", 0.1)] * 90)
    assert found.disagreement == pytest.approx(0.2)
    assert found.disagreement_bound > 0.4


def test_a_budget_earns_its_bar_from_a_history_in_shadow(play):
    generator = random.Random(1)
    scores = generator.choices([0.3, 0.99], k=3000)
    wrong = [generator.random() < (0.5 if score < 0.5 else 0.01) for score in scores]
    history = [decision(score, "differs" if bad else "agrees", 1.0) for score, bad in zip(scores, wrong, strict=True)]
    found = play({"max_error": 0.05}, history)
    assert 0.35 < found.local_share < 0.55
    assert 0 < found.disagreement < 0.02
    assert found.reasons.keys() == {"shadow", "low_score", "audit"}


def test_an_empty_store_is_an_error(play):
    with pytest.raises(InputError, match="no answered request"):
        play({"min_score": 0.9})
