"""A request's questions: validated, named, and put in the form that local servers take."""

import hashlib
from typing import Any, cast

from msgspec import Struct

from cascadegate.errors import InvalidRequest
from cascadegate.jsontext import Json, as_text, decode, encode, memoized
from cascadegate.protocols.base import Item
from cascadegate.protocols.validation import expect, filled, optional, required
from cascadegate.reasons import Kind
from cascadegate.records import marks

CONTENT = (str, dict, list)
MOST_OUTCOMES = {"noul": 2, "choice": 255, "score": 10}


class QuestionSet(Struct, frozen=True):
    items: tuple[Item, ...]
    plain: dict[str, Json]
    """By id, as a lower server gets them."""
    options: dict[str, Json]
    ordinary: bool
    """Every question is of a type and size that a lower rung may take."""


@memoized
def split(data: bytes) -> QuestionSet:
    """Callers send the same questions again and again, so the work is done once for each set."""
    questions = decode(data)
    items = tuple(_item(name, question) for name, question in questions.items())
    ordinary = all(item.kind != "other" and len(item.options) <= MOST_OUTCOMES[item.kind] for item in items)
    plain = {name: _plain(question) for name, question in questions.items()}
    return QuestionSet(items, plain, {name: options_of(question) for name, question in questions.items()}, ordinary)


def options_of(question: Json) -> dict[str, Any]:
    """Each outcome's name and description, in order."""
    criteria = question.get("criteria") or {}
    match question["type"]:
        case "noul":
            return {"no": criteria.get("false"), "yes": criteria.get("true")}
        case "choice":
            return cast(Json, criteria)
        case "score":
            return {str(level): description for level, description in enumerate(criteria)}
    return {}


def with_preamble(question: Json, preamble: str) -> Json:
    return question | {"instructions": f"{preamble}\n\n{as_text(question.get('instructions'))}".strip()}


def _item(name: str, question: Any) -> Item:
    at = ("questions", name)
    filled(name, at)
    expect(question, dict, at=at)
    kind = required(question, "type", str, at=at)
    optional(question, "instructions", *CONTENT, at=at)
    if kind == "score":
        for level, description in enumerate(filled(required(question, "criteria", list, at=at), (*at, "criteria"))):
            expect(description, *CONTENT, at=(*at, "criteria", level))
    elif kind == "choice":
        for option in filled(required(question, "criteria", dict, at=at), (*at, "criteria")):
            optional(question["criteria"], option, *CONTENT, at=(*at, "criteria"))
    elif kind == "noul":
        for side in ("true", "false"):
            optional(optional(question, "criteria", dict, at=at) or {}, side, *CONTENT, at=(*at, "criteria"))
    elif kind != "box":
        raise InvalidRequest((*at, "type"), "must be noul, choice, score or box")
    identity = hashlib.sha256(encode(question)).digest()
    return Item(name, cast(Kind, "other" if kind == "box" else kind), identity, question, marks(options_of(question)))


def _plain(question: Json) -> Json:
    """Known fields only, since local servers refuse others. Some ignore a noul's criteria, so they are said twice."""
    plain = {key: question[key] for key in ("type", "instructions", "criteria") if question.get(key) is not None}
    if question["type"] == "noul" and "criteria" in plain:
        sides = {side: text for side in ("true", "false") if (text := plain["criteria"].get(side)) is not None}
        lines = [f"Answer {'yes' if side == 'true' else 'no'} if: {as_text(text)}" for side, text in sides.items()]
        if lines:
            plain["instructions"] = "\n".join([as_text(plain.get("instructions")), *lines]).strip()
        plain["criteria"] = sides
    return plain
