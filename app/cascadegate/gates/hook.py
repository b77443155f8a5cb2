"""What a user's own function and a webhook have in common."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from cascadegate.errors import GateError
from cascadegate.gates.base import Candidate, Effort
from cascadegate.jsontext import Json
from cascadegate.reasons import Reason


class Hook(ABC):
    """It is given the case, and returns true or false as a check, or a number from 0 to 1 as a score."""

    effort = Effort.USER_CODE
    reason: ClassVar[Reason]

    @abstractmethod
    async def run(self, case: Json, candidate: Candidate) -> Any: ...

    async def check(self, candidate: Candidate) -> Reason | None:
        results = await self._results(candidate, "pass")
        # An error message is truthy too, so nothing but a boolean may pass an answer.
        if not all(isinstance(result, bool) for result in results):
            raise GateError("a check must return true or false")
        return None if all(results) else self.reason

    async def score(self, candidate: Candidate) -> float | None:
        results = await self._results(candidate, "score")
        if not all(isinstance(result, int | float) and 0 <= result <= 1 for result in results):
            raise GateError("a score must be a number from 0 to 1")
        return float(min(results))

    async def _results(self, candidate: Candidate, key: str) -> list[Any]:
        case = {
            "api": candidate.call.api,
            "request": candidate.call.body,
            "question": candidate.item.id if candidate.item.question else None,
            "answer": candidate.answer.value,
        }
        results = [await self.run(case | {"text": text}, candidate) for text in candidate.answer.texts]
        return [result.get(key) if isinstance(result, dict) else result for result in results]
