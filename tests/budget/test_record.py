"""Storing a controller, and what must hold for any sequence of events."""

from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cascadegate.budget.controller import Controller
from cascadegate.budget.evidence import Complaint, Terms
from cascadegate.budget.grid import BINS, bar_of, rank_of
from tests.budget import rungs
from tests.budget.simulation import Item, settle, simulate

NOUL = Terms(0.05, sided=True)
CHOICE = Terms(0.05)
RUNG = rungs.noul(rungs.calibrated(0.1), rungs.calibrated(0.1))
SERVING = {terms: simulate(terms, RUNG, 1000).controller.dump() for terms in (NOUL, CHOICE)}

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=30)
any_terms = st.sampled_from([NOUL, CHOICE])
outcomes = st.sampled_from(["yes", "no", "maybe", None])
scores = st.floats(0, 1)
items = st.builds(
    Item,
    st.tuples(scores) | st.lists(st.floats(), max_size=3).map(tuple),
    st.booleans(),
    outcomes,
    outcomes,
    st.sampled_from(["small", "small", "other"]),
    st.sampled_from(["big", "big", "other"]),
    st.booleans(),
)


@seeded
@given(any_terms, st.lists(st.tuples(items, st.booleans()), max_size=40))
def test_reloading_between_events_changes_nothing(terms: Terms, events: list[tuple[Item, bool]]) -> None:
    kept, reloaded = (Controller.load(terms, SERVING[terms]) for _ in range(2))
    for item, audited in events:
        ticket = kept.judge(item.scores, item.local, item.local_model)
        assert ticket == reloaded.judge(item.scores, item.local, item.local_model)
        event = settle(ticket, item, ticket.audit_rate if ticket.accepted else 1.0, audited or not ticket.accepted)
        kept.observe(event)
        reloaded.observe(event)
        reloaded = Controller.load(terms, reloaded.dump())
    assert kept.dump() == reloaded.dump()
    assert kept.summary() == reloaded.summary()


@seeded
@given(any_terms, st.lists(st.builds(Complaint, scores, outcomes), min_size=1, max_size=50))
def test_complaints_never_loosen(terms: Terms, complaints: list[Complaint]) -> None:
    def accepted() -> set[tuple[int, str]]:
        cases = ((limit, side) for limit in range(1, BINS, 4) for side in ("yes", "no"))
        return {(limit, side) for limit, side in cases if controller.judge((bar_of(limit),), side, "small").accepted}

    controller = Controller.load(terms, SERVING[terms])
    before = accepted()
    assert before
    for complaint in complaints:
        controller.observe(complaint)
        assert accepted() <= before
        before = accepted()


@seeded
@given(scores, st.integers(0, BINS))
def test_a_reported_bar_is_the_lowest_score_accepted(score: float, limit: int) -> None:
    assert (rank_of(score) < limit) == (score >= bar_of(limit))


def test_judging_changes_nothing() -> None:
    controller = Controller.load(NOUL, SERVING[NOUL])
    controller.judge((0.9, 0.1), "new side", "new model")
    assert controller.dump() == SERVING[NOUL]


@pytest.mark.parametrize("terms", [Terms(0.01), Terms(0.05, max_miss=0.1), NOUL])
def test_other_terms_keep_the_accounts_but_no_trust(terms: Terms) -> None:
    summary = Controller.load(terms, SERVING[CHOICE]).summary()
    assert (summary.state, summary.items) == ("shadow", 1000)


@pytest.mark.parametrize(
    "data", [b"", b"\xff" + SERVING[CHOICE][1:], SERVING[CHOICE][:-20]], ids=["empty", "newer", "cut"]
)
def test_unreadable_data_gives_a_new_task(data: bytes) -> None:
    assert Controller.load(CHOICE, data).dump() == Controller(CHOICE).dump()


@pytest.mark.parametrize("terms", [NOUL, CHOICE])
def test_the_dump_stays_small_whatever_comes(terms: Terms) -> None:
    def rung(random: Random, _: int) -> Item:
        item = RUNG(random, 0)
        local = f"option {random.randrange(2000)}"
        return item._replace(local=local, flagship=f"option {random.randrange(2000)}" if item.differs else local)

    controller = simulate(terms, rung, 4000).controller
    for option in range(2000):
        controller.observe(Complaint(0.9, f"option {option}"))
    assert len(controller.dump()) < 12_000
    assert len(SERVING[terms]) < 7000
