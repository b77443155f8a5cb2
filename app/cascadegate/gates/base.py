from collections.abc import Mapping
from enum import IntEnum
from typing import Any, Protocol

from msgspec import Struct

from cascadegate.protocols.base import Agreement, Answer, Call, Item
from cascadegate.reasons import Reason


class Effort(IntEnum):
    """The order in which checks and scores run."""

    INSTANT = 0
    SEARCH = 1
    USER_CODE = 2
    MODEL = 3


class Services(Protocol):
    """What a gate may spend. Every call is counted as cost, and raises when it fails."""

    async def consult(self, backend: str, question: str, state: Any) -> float:
        """The probability that a backend gives to yes."""

    async def resample(self, count: int, temperature: float) -> list[Answer]:
        """So many more answers from the rung that is being judged."""

    async def agree(self, candidate: "Candidate", other: Answer) -> bool: ...

    async def post(self, url: str, headers: Mapping[str, str], payload: Any) -> Any: ...


class Candidate(Struct, gc=False):
    """An answer that is being judged."""

    call: Call
    item: Item
    answer: Answer
    agreement: Agreement
    services: Services


class Check(Protocol):
    effort: Effort

    async def check(self, candidate: Candidate) -> Reason | None:
        """Why the answer fails, if it does."""


class Score(Protocol):
    effort: Effort

    async def score(self, candidate: Candidate) -> float | None:
        """From 0 to 1, or None where there is no evidence."""
