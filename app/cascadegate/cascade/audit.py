import random
from collections.abc import Sequence

from cascadegate.cascade.progress import Progress


def toss(accepted: Sequence[Progress], fixed_rate: float) -> None:
    """One coin for the request, since a call costs about the same however many questions it has."""
    budget_rate = max((_least_chance(progress) for progress in accepted if not progress.bar.fixed), default=0.0)
    coin = random.random()
    for progress in accepted:
        progress.chance = fixed_rate if progress.bar.fixed else budget_rate
        if coin < progress.chance:
            progress.held, progress.served = progress.served, None
            progress.pass_up(progress.attempts[-1].step.backend, "audit")


def _least_chance(progress: Progress) -> float:
    """A rung that passed the item on has bet on it too, and only the flagship can settle that bet."""
    *passed_on, accepting = progress.attempts
    assert accepting.ticket
    stakes = [
        one.ticket.stake if one.ticket else one.most_stake for one in passed_on if one.ticket or not one.step.reason
    ]
    return max([accepting.ticket.audit_rate, *stakes])
