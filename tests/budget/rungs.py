"""Made-up local rungs. Those that test the promise scale with the budget, so that each sits near it."""

from math import exp
from random import Random

from tests.budget.simulation import Item, Rung


def constant(error_rate: float, score: float = 0.99) -> Rung:
    return lambda random, _: Item((score,), random.random() < error_rate)


def no_signal(error_rate: float) -> Rung:
    return lambda random, _: Item((random.random(),), random.random() < error_rate)


def calibrated(error_rate: float) -> Rung:
    """Mostly confident, with a tail of doubt, and as often right as it claims."""

    def draw(random: Random, _: int) -> Item:
        doubt = 0.7 * random.random() ** (0.7 / error_rate - 1)
        return Item((1 - doubt,), random.random() < doubt)

    return draw


def tied(max_error: float) -> Rung:
    """Three scores. The top one is well within the budget, and the top two together are just over it."""

    def draw(random: Random, _: int) -> Item:
        score, errors = random.choice(((1.0, 0.9), (0.875, 2.7), (0.5, 9.0)))
        return Item((score,), random.random() < errors * max_error)

    return draw


def failing_when_wrong(rung: Rung, chance: float = 0.7) -> Rung:
    """The worst way for audits to fail: only on wrong answers."""

    def draw(random: Random, position: int) -> Item:
        item = rung(random, position)
        return item._replace(fails=item.differs and random.random() < chance)

    return draw


def with_useless_score(rung: Rung) -> Rung:
    def draw(random: Random, position: int) -> Item:
        item = rung(random, position)
        return item._replace(scores=(random.random(), *item.scores))

    return draw


def noul(when_yes: Rung, when_no: Rung, yes_share: float = 0.5) -> Rung:
    """Sides as the local rung takes them."""

    def draw(random: Random, position: int) -> Item:
        said, other, rung = ("yes", "no", when_yes) if random.random() < yes_share else ("no", "yes", when_no)
        item = rung(random, position)
        return item._replace(local=said, flagship=other if item.differs else said)

    return draw


def learner(overconfidence: float = 0.0, pace: int = 300) -> Rung:
    """Improves all the time. With `overconfidence`, its scores also grow faster than its skill."""

    def draw(random: Random, position: int) -> Item:
        skill = position / (position + pace)
        odds = random.gauss(5 * skill - 0.5, 2.5)
        return Item((1 / (1 + exp(-odds - overconfidence * skill)),), random.random() > 1 / (1 + exp(-odds)))

    return draw


def changing(before: Rung, after: Rung, at: int) -> Rung:
    return lambda random, position: (before if position < at else after)(random, position)


def half_spoiled(rung: Rung) -> Rung:
    """Half of the answers turn wrong, as confidently as before."""

    def draw(random: Random, position: int) -> Item:
        item = rung(random, position)
        return item._replace(differs=item.differs or random.random() < 0.5)

    return draw
