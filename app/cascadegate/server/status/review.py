"""The items that wait for a person's label."""

from dataclasses import dataclass
from itertools import islice
from typing import Any

from sqlalchemy import Connection

from cascadegate.errors import InvalidRequest
from cascadegate.jsontext import Json, as_text, decode_or
from cascadegate.protocols.systemone.questions import options_of
from cascadegate.records import Decision, ItemRecord
from cascadegate.store import feedback


@dataclass(frozen=True)
class Waiting:
    decision: Decision
    item: ItemRecord

    @property
    def position(self) -> int:
        """A form names an item by position, since a browser would alter the line breaks in an id."""
        return self.decision.items.index(self.item)


def waiting(connection: Connection, limit: int) -> list[Waiting]:
    found = islice(feedback.review_items(connection, open_only=True), limit)
    return [Waiting(decision, item) for decision, item, _ in found]


def input_key(decision: Decision, body: Json) -> str:
    if decision.api == "systemone":
        return "state"
    return next((key for key in ("messages", "prompt") if key in body), "input")


def input_of(decision: Decision) -> str:
    """The state or prompt of a request, or all of a conversation. Empty if its text was not kept."""
    body = decode_or(decision.request or "{}", {})
    match given := body.get(input_key(decision, body)):
        case [{"role": "user", "content": str(prompt)}] if decision.api != "systemone":
            return prompt
        case [*turns] if decision.api == "chat":
            return "\n\n".join(map(_turn, turns))
    return as_text(given)


def _turn(message: Any) -> str:
    match message:
        case {"role": str(role), "content": str(text), **others} if not others:
            return f"{role}: {text}"
    return as_text(message)


def instructions_of(item: ItemRecord) -> str:
    return as_text(decode_or(item.question or "{}", {}).get("instructions"))


def choices_of(item: ItemRecord) -> dict[str, str]:
    """The labels that an item can take, each with the words for it. Empty where the label is free text."""
    options = options_of(decode_or(item.question)) if item.question else {}
    return {name: as_text(text) if item.kind == "score" else name for name, text in options.items()}


def label_from(item: ItemRecord, form: dict[str, str]) -> Any:
    if choices := list(choices_of(item)):
        return pick(choices, form, "choice")
    if not (label := form.get("label", "").replace("\r\n", "\n").strip()):
        raise InvalidRequest(("label",), "is required", "missing")
    return label


def pick(among: list[Any], form: dict[str, str], field: str) -> Any:
    try:
        return {str(position): one for position, one in enumerate(among)}[form[field]]
    except KeyError:
        raise InvalidRequest((field,), f"must be a position from 0 to {len(among) - 1}") from None
