from collections.abc import Sequence

from msgspec import structs

from cascadegate.cascade.progress import Attempt


def rule(attempt: Attempt, scores: Sequence[float | None]) -> None:
    """Holds an answer's scores against its bar. With none, the answer has failed already, which is evidence too."""
    step, bar = attempt.step, attempt.bar
    missing = scores.count(None)
    step.scores = known = tuple([score or 0.0 for score in scores])
    if not bar.measured:
        if known:
            step.score = min(known)
            step.reason = bar.ruling(step.level, None if missing else step.score)
        return
    controller, outcome = attempt.task.controller, step.decision
    ticket = controller.judge(known, outcome, step.model)
    if known:
        step.score, unscored = ticket.score, missing == len(known)
        if bar.fixed:
            step.reason = bar.ruling(step.level, None if unscored else ticket.score)
        elif not ticket.accepted:
            step.reason = "no_score" if unscored else "low_score"
    if bar.fixed:
        ticket = controller.judge(known, outcome, step.model, not step.reason)
    attempt.ticket = structs.replace(ticket, stake=attempt.most_stake) if ticket.stake > attempt.most_stake else ticket
