"""Chat and text completions as streams: chunks folded into a reply, and a reply cut into chunks."""

import math
from typing import Any

from cascadegate.jsontext import Json
from cascadegate.protocols import sse
from cascadegate.protocols.chat.logprobs import weakest
from cascadegate.protocols.stream import Assembler

_NAMES = frozenset({"role", "id", "type", "name", "finish_reason", "object", "model"})
"""Servers repeat these in every chunk. Any other string in a delta is a piece of a longer one."""


class _Pieces(list[str]):
    pass


class ChunkAssembler(Assembler):
    def __init__(self, *, floor: float = 0.0, hide_usage: bool = False) -> None:
        self._floor = math.log(floor) if floor else None
        self._hide_usage = hide_usage
        self._head: Json = {}
        self._choices: dict[int, _Choice] = {}

    @property
    def finished(self) -> bool:
        return bool(self._choices) and all(choice.fields.get("finish_reason") for choice in self._choices.values())

    def add(self, event: Json) -> bool:
        choices = event.get("choices")
        if event.get("error"):
            self.failed = True
        for key, value in event.items():
            if value or key not in self._head:
                self._head[key] = value
        for piece in choices or ():
            index = int(piece.get("index") or 0)
            if (choice := self._choices.get(index)) is None:
                choice = self._choices[index] = _Choice(index)
            choice.add(piece)
            if self._floor is not None and (lowest := weakest(piece.get("logprobs"))) is not None:
                self.doomed = self.doomed or lowest < self._floor - 1e-6
        return not (self._hide_usage and not choices and event.get("usage"))

    def result(self) -> Json:
        reply = self._head | {"choices": [self._choices[index].result() for index in sorted(self._choices)]}
        if reply.get("object") == "chat.completion.chunk":
            reply["object"] = "chat.completion"
        return reply


class _Choice:
    def __init__(self, index: int) -> None:
        self.fields: Json = {"index": index, "finish_reason": None}
        self._growing: Json = {}
        self._calls: list[Json] = []
        self._open_calls: dict[Any, Json] = {}

    def add(self, piece: Json) -> None:
        for key, value in piece.items():
            if value is None:
                continue
            if key == "delta":
                for call in value.pop("tool_calls", None) or ():
                    self._add_call(call)
                _extend(self._growing.setdefault("message", {"role": "assistant", "content": None}), value)
            elif key in ("text", "logprobs"):
                _extend(self._growing, {key: value})
            else:
                self.fields[key] = value

    def result(self) -> Json:
        if self._calls:
            self._growing["message"]["tool_calls"] = [_joined(call) for call in self._calls]
        return self.fields | _joined(self._growing)

    def _add_call(self, piece: Json) -> None:
        index = piece.pop("index", 0)
        call = self._open_calls.get(index)
        # Some servers give every parallel call index 0, so a new id starts a new call.
        if call is None or (piece.get("id") and call.get("id") not in (None, piece["id"])):
            call = self._open_calls[index] = {}
            self._calls.append(call)
        _extend(call, piece)


def _extend(whole: Json, piece: Json) -> None:
    for key, value in piece.items():
        held = whole.get(key)
        if type(value) is str and key not in _NAMES:
            if type(held) is _Pieces:
                held.append(value)
            else:
                whole[key] = _Pieces([value])
        elif type(value) is dict:
            whole[key] = held = held if type(held) is dict else {}
            _extend(held, value)
        elif type(value) is list and type(held) is list:
            held.extend(value)
        elif value or held is None:
            whole[key] = value


def _joined(whole: Json) -> Json:
    return {
        key: "".join(value) if type(value) is _Pieces else _joined(value) if type(value) is dict else value
        for key, value in whole.items()
    }


def as_events(reply: Json, *, usage: bool) -> bytes:
    head = {key: value for key, value in reply.items() if key not in ("choices", "usage")}
    if any("message" in choice for choice in reply["choices"]):
        head["object"] = "chat.completion.chunk"
    if usage:
        head["usage"] = None
    chunks = [head | {"choices": [piece]} for choice in reply["choices"] for piece in _pieces(choice)]
    if usage and reply.get("usage"):
        chunks.append(head | {"choices": [], "usage": reply["usage"]})
    return b"".join(map(sse.frame, chunks)) + sse.DONE


def _pieces(choice: Json) -> list[Json]:
    ending = {"index": choice.get("index", 0), "finish_reason": choice.get("finish_reason")}
    if "message" not in choice:
        return [choice | ending | {"finish_reason": None}, ending | {"text": "", "logprobs": None}]
    delta = {"role": "assistant"} | choice["message"]
    if calls := delta.get("tool_calls"):
        delta["tool_calls"] = [call | {"index": index} for index, call in enumerate(calls)]
    rest = {key: value for key, value in choice.items() if key != "message"}
    return [rest | ending | {"delta": delta, "finish_reason": None}, ending | {"delta": {}}]
