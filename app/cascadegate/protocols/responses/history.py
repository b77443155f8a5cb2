"""Turns that were answered locally. The flagship has never heard of their ids, so they are spelled out for it."""

import re
import secrets
from typing import Any, Protocol

from cascadegate.errors import InvalidRequest, Refusal
from cascadegate.jsontext import Json
from cascadegate.protocols.chat.completion import text_of
from cascadegate.protocols.responses.translate import input_items

_LOCAL_ID = re.compile(r"(?:resp|(?:msg|fc|rs)_\d+)_(cg[0-9a-f]{40})")


class Transcripts(Protocol):
    """One caller's local turns, each `{"input": [...], "response": {...}}`."""

    def put(self, token: str, turn: Json) -> None: ...

    async def get(self, token: str) -> Json | None: ...


def new_token() -> str:
    return "cg" + secrets.token_hex(20)


def token_in(identifier: Any) -> str | None:
    found = _LOCAL_ID.fullmatch(identifier) if isinstance(identifier, str) else None
    return found[1] if found else None


async def recall(identifier: str, transcripts: Transcripts) -> Json:
    token = token_in(identifier)
    if token is None or (turn := await transcripts.get(token)) is None:
        raise Refusal(
            404,
            "previous_response_not_found",
            f"{identifier} was answered locally, and is not kept: it had store: false, has expired, or belongs to"
            " another key. Send the conversation in `input`.",
        )
    return turn


async def spelled_out(request: Json, transcripts: Transcripts) -> Json:
    """The request with no local id left in it. It is the same object if there was none."""
    previous = request.get("previous_response_id")
    items = input_items(request) if isinstance(request.get("input"), str | list | None) else []
    if not token_in(previous) and not any(isinstance(item, dict) and token_in(item.get("id")) for item in items):
        return request
    # Each reference costs a whole turn's decoding, and repeats of one could multiply its text without limit.
    references = [item["id"] for item in items if _is_reference(item)]
    if len(set(references)) < len(references):
        raise InvalidRequest(("input",), "refers to the same item more than once")
    request = dict(request)
    if token_in(previous):
        turn = await recall(request.pop("previous_response_id"), transcripts)
        items = [*turn["input"], *turn["response"]["output"], *items]
    request["input"] = [portable for item in items if (portable := await _portable(item, transcripts)) is not None]
    return request


def _is_reference(item: Any) -> bool:
    local = isinstance(item, dict) and token_in(item.get("id")) is not None
    return local and (item.get("type") == "item_reference" or len(item) == 1)


async def _portable(item: Any, transcripts: Transcripts) -> Any:
    if not isinstance(item, dict) or not token_in(identifier := item.get("id", "")):
        return item
    if identifier.startswith("rs_"):
        return None
    if _is_reference(item):
        output = (await recall(identifier, transcripts))["response"]["output"]
        if (item := next((candidate for candidate in output if candidate["id"] == identifier), None)) is None:
            raise Refusal(404, "item_not_found", f"The response that {identifier[:80]} names has no such item.")
    if item.get("role") == "assistant" and isinstance(item.get("content"), list):
        # An output message needs its id, and a plain one does not.
        return {"role": "assistant", "content": text_of(item["content"])}
    return {key: value for key, value in item.items() if key != "id"}
