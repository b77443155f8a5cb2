"""Responses as streams."""

from collections.abc import Iterator

from cascadegate.jsontext import Json
from cascadegate.protocols import sse
from cascadegate.protocols.stream import Assembler

Event = tuple[str, Json]


class ResponseAssembler(Assembler):
    """The last event carries the whole response."""

    def __init__(self) -> None:
        self._response: Json = {}

    @property
    def finished(self) -> bool:
        return bool(self._response)

    def add(self, event: Json) -> bool:
        kind = event.get("type")
        if kind in ("response.completed", "response.incomplete"):
            self._response = dict(event["response"])
        elif kind in ("response.failed", "error") or event.get("error"):
            self.failed = True
        return True

    def result(self) -> Json:
        return self._response


def as_events(response: Json) -> bytes:
    return b"".join(
        sse.frame({"type": f"response.{name}", "sequence_number": number, **fields}, f"response.{name}")
        for number, (name, fields) in enumerate(_events(response))
    )


def _events(response: Json) -> Iterator[Event]:
    started: Json = response | {"status": "in_progress", "output": [], "usage": None, "incomplete_details": None}
    yield "created", {"response": started}
    yield "in_progress", {"response": started}
    for index, item in enumerate(response["output"]):
        at = {"item_id": item.get("id"), "output_index": index}
        blank = {"message": {"content": []}, "function_call": {"arguments": ""}}.get(str(item["type"]), {})
        yield "output_item.added", {"output_index": index, "item": item | blank | {"status": "in_progress"}}
        if item["type"] == "function_call":
            yield "function_call_arguments.delta", at | {"delta": item["arguments"]}
            yield "function_call_arguments.done", at | {"name": item["name"], "arguments": item["arguments"]}
        elif item["type"] == "message":
            for position, part in enumerate(item["content"]):
                yield from _part_events(part, at | {"content_index": position})
        yield "output_item.done", {"output_index": index, "item": item}
    yield "incomplete" if response.get("status") == "incomplete" else "completed", {"response": response}


def _part_events(part: Json, at: Json) -> Iterator[Event]:
    is_text = part["type"] == "output_text" and "text" in part
    yield "content_part.added", at | {"part": part | {"text": ""} if is_text else part}
    if is_text:
        yield "output_text.delta", at | {"delta": part["text"], "logprobs": []}
        yield "output_text.done", at | {"text": part["text"], "logprobs": []}
    yield "content_part.done", at | {"part": part}
