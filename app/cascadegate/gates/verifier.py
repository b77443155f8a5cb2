"""Another backend's word on an answer. Request and answer go to it as data, apart from the question."""

from typing import Any

from cascadegate.config.checks import Verifier
from cascadegate.gates.base import Candidate, Effort
from cascadegate.protocols.base import Answer

_SAME = "Do `first` and `second` give the same answer to `request`, apart from wording?"


class VerifierScore:
    effort = Effort.MODEL

    def __init__(self, config: Verifier) -> None:
        self._config = config

    async def score(self, candidate: Candidate) -> float | None:
        state = {"request": candidate.call.subject(candidate.item), "answer": candidate.answer.shown}
        return await candidate.services.consult(self._config.backend, self._config.question, state)


async def judged_the_same(judge: str, candidate: Candidate, other: Answer) -> bool:
    state: dict[str, Any] = {"request": candidate.call.subject(candidate.item)}
    state |= {"first": candidate.answer.shown, "second": other.shown}
    return await candidate.services.consult(judge, _SAME, state) > 0.5
