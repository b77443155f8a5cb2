from random import Random

from cascadegate.budget.combiner import Combiner
from cascadegate.budget.controller import Controller
from cascadegate.budget.evidence import Terms
from tests.budget import rungs
from tests.budget.simulation import Item, simulate


def test_with_no_evidence_the_score_is_the_minimum() -> None:
    assert Controller(Terms(0.02)).judge((0.9, 0.4, 0.7), None, "small").score == 0.4


def test_the_combined_score_is_a_probability() -> None:
    random, combiner = Random(0), Combiner.untrained(2)
    for _ in range(3000):
        score = random.random()
        combiner.learn((score, random.choice((0.0, 1.0, 0.9999))), random.random() < score)
    for score in (0.2, 0.5, 0.9):
        for useless in (0.0, 1.0):
            assert abs(combiner.combine((score, useless)) - score) < 0.08


def test_a_useless_score_does_not_spoil_a_good_one() -> None:
    good = rungs.calibrated(0.2)
    alone, together = (
        sum(simulate(Terms(0.05), rung, 3000, seed).local_share(1000) for seed in range(4)) / 4
        for rung in (good, rungs.with_useless_score(good))
    )
    assert together > alone - 0.05


def test_two_partial_scores_beat_either() -> None:
    def both(random: Random, _: int) -> Item:
        scores = (random.choice((0.5, 0.99)), random.choice((0.5, 0.99)))
        return Item(scores, random.random() > scores[0] * scores[1])

    def first(random: Random, position: int) -> Item:
        item = both(random, position)
        return item._replace(scores=item.scores[:1])

    assert simulate(Terms(0.02), both, 2500).local_share(1500) > 0.1
    assert simulate(Terms(0.02), first, 2500).local_share() == 0
