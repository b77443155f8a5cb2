from cascadegate.gates.base import Candidate, Effort


class LogprobsScore:
    """The model's own probability: a completion's weakest token, or a question's top outcome."""

    effort = Effort.INSTANT

    async def score(self, candidate: Candidate) -> float | None:
        return candidate.answer.probability(candidate.agreement)
