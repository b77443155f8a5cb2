"""What the ladder needs from every protocol."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from msgspec import Struct

from cascadegate.jsontext import Json
from cascadegate.protocols.messages import Query, Reply
from cascadegate.reasons import Api, Kind, Reason
from cascadegate.records import Lesson


class Item(Struct, frozen=True, gc=False):
    """The unit that is gated: one question, or one whole completion."""

    id: str
    kind: Kind
    identity: bytes
    """A digest of what makes two items the same task."""
    question: Json | None = None
    options: tuple[int, ...] = ()
    """The marks of a question's outcomes, in order, or of the tool that a completion is forced to call."""


class Agreement(Struct, frozen=True):
    """When two answers count as the same."""

    thresholds: tuple[float, ...] = (0.5,)
    tolerance: float = 0.0
    extract: re.Pattern[str] | None = None


class Target(Struct, frozen=True):
    """What a protocol needs to know about a rung in order to write to it and read from it."""

    top: bool
    api: str
    """The `api` of the rung's backend."""
    model: str | None = None
    system: str | None = None
    params: Json = {}
    context: int | None = None
    priced: bool = False
    local_tools: frozenset[str] = frozenset()


class Wishes(Struct, frozen=True):
    """What the gate wants from a lower rung, beyond the caller's request."""

    logprobs: bool = False
    floor: float = 0.0
    """Stream the answer, and stop it at a token less probable than this."""


class Answer(ABC):
    __slots__ = ("fault", "lessons", "level", "model", "value")

    def __init__(self, value: Any, model: str, fault: Reason | None = None, level: float | None = None) -> None:
        self.value = value
        """The answer in its wire format."""
        self.model = model
        self.fault = fault
        """How it breaks the request's own contract."""
        self.level = level
        """What `band` or `min_confidence` is held against."""
        self.lessons: tuple[Lesson, ...] = ()

    @property
    @abstractmethod
    def texts(self) -> list[str]:
        """Everything that a check must hold for: each choice's text, and each tool call's arguments."""

    @property
    def shown(self) -> Any:
        """The answer as a judge or a person should see it."""
        return self.value

    @abstractmethod
    def probability(self, agreement: Agreement) -> float | None:
        """The model's own belief in its decision, if it gave any."""

    @abstractmethod
    def decision(self, agreement: Agreement) -> str:
        """The outcome in a few characters that reveal no text."""

    @abstractmethod
    def agrees(self, other: "Answer", agreement: Agreement) -> bool: ...

    @abstractmethod
    def distribution(self, field: str | None) -> Mapping[str, float]:
        """Probability by option name, as a label to learn from."""


class Served(Struct, gc=False):
    """An item's final answer."""

    answer: Answer
    backend: str
    reason: Reason | None = None
    unsure: bool = False


class Call(ABC):
    """One caller's request, parsed and split into items."""

    api: ClassVar[Api]
    stream = False
    whole = False
    """Only the flagship can take it."""
    items: Sequence[Item]

    def __init__(self, body: Json, content: bytes) -> None:
        self.body = body
        self.content = content
        self.model: str = body["model"]

    @abstractmethod
    def query(self, items: Sequence[Item], target: Target, wishes: Wishes) -> Query:
        """The request that asks a rung for these items."""

    @abstractmethod
    def fits(self, item: Item, context: int) -> bool:
        """Whether an item may fit a window of so many tokens."""

    @abstractmethod
    def read(self, reply: Reply, items: Sequence[Item], target: Target) -> Sequence[Answer]:
        """An answer for each item, from a reply whose body is a JSON object."""

    @abstractmethod
    def answer(self, item: Item, value: Any, model: str) -> Answer:
        """An answer from its wire format alone."""

    @abstractmethod
    def render(self, served: Sequence[Served], highest: Reply | None) -> bytes:
        """The caller's reply, from an answer to every item and the reply of the highest rung called."""

    @abstractmethod
    def prompt(self, item: Item) -> str:
        """What is being asked, for `skip_local`."""

    @abstractmethod
    def sources(self) -> list[str]:
        """The texts that an answer may quote."""

    @abstractmethod
    def subject(self, item: Item) -> Any:
        """The request as a judge should see it."""

    @abstractmethod
    def cache_scope(self) -> Any:
        """Everything besides an item's identity that decides its answer."""

    def sampling_query(self, target: Target, count: int, temperature: float) -> Query:
        """A request for more answers to the same prompt."""
        raise NotImplementedError

    def read_samples(self, reply: Reply) -> list[Answer]:
        raise NotImplementedError


def with_params(body: Json, params: Json) -> Json:
    if not params:
        return body
    return {key: value for key, value in (body | params).items() if value is not None or key not in params}
