"""Responses as chat completions, which every local server speaks, and back."""

import time
from typing import Any

from cascadegate.jsontext import Json
from cascadegate.protocols.chat.completion import Choice, text_of

_CARRIED = {
    "temperature": "temperature",
    "top_p": "top_p",
    "parallel_tool_calls": "parallel_tool_calls",
    "max_output_tokens": "max_tokens",
}
_ECHOED = ("instructions", "max_output_tokens", "previous_response_id", "reasoning", "temperature", "top_p", "user")
_UPSTREAM_ONLY = (
    "previous_response_id",
    "conversation",
    "prompt",
    "background",
    "store",
    "moderation",
    "image",
    "top_logprobs",
)
_PLAIN_TOOL = {"type", "name", "description", "parameters", "strict"}


class Untranslatable(Exception):
    """The request needs state or tools that only the flagship has."""


def input_items(request: Json) -> list[Any]:
    given = request.get("input") or []
    return [{"role": "user", "content": given}] if isinstance(given, str) else given


def to_chat(request: Json) -> Json:
    if any(map(request.get, _UPSTREAM_ONLY)):
        raise Untranslatable
    try:
        return _to_chat(request)
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        # Whatever is odd about it, the flagship can say so better.
        raise Untranslatable from error


def _to_chat(request: Json) -> Json:
    if "message.output_text.logprobs" in (request.get("include") or ()):
        raise Untranslatable
    messages = [{"role": "system", "content": _text(request["instructions"])}] if request.get("instructions") else []
    for item in input_items(request):
        _append(messages, item)
    if not messages:
        raise Untranslatable
    chat = {"model": request["model"], "messages": messages}
    chat |= {theirs: request[ours] for ours, theirs in _CARRIED.items() if request.get(ours) is not None}
    if tools := request.get("tools"):
        chat["tools"] = [_function(tool) for tool in tools]
        choice = request.get("tool_choice") or "auto"
        chat["tool_choice"] = choice if isinstance(choice, str) else _function(choice)
    wanted = dict((request.get("text") or {}).get("format") or {})
    if (kind := wanted.pop("type", "text")) != "text":
        chat["response_format"] = {"type": kind} | ({"json_schema": wanted} if kind == "json_schema" else {})
    return chat


def _function(tool: Json) -> Json:
    if tool["type"] != "function" or any(value for key, value in tool.items() if key not in _PLAIN_TOOL):
        raise Untranslatable
    return {"type": "function", "function": {k: v for k, v in tool.items() if k != "type" and v is not None}}


def _append(messages: list[Json], item: Json) -> None:
    match item.get("type", "message"):
        case "message" if isinstance(item["role"], str):
            messages.append({"role": item["role"], "content": _text(item["content"])})
        case "function_call":
            if not messages or messages[-1]["role"] != "assistant":
                messages.append({"role": "assistant", "content": None})
            function = {"name": item["name"], "arguments": item["arguments"]}
            call = {"id": item["call_id"], "type": "function", "function": function}
            messages[-1].setdefault("tool_calls", []).append(call)
        case "function_call_output":
            messages.append({"role": "tool", "tool_call_id": item["call_id"], "content": _text(item["output"])})
        case "reasoning":
            pass  # Another model's reasoning is opaque, and the turns around it stand without it.
        case _:
            raise Untranslatable


def _text(content: Any) -> str:
    if not isinstance(content, str) and any(part["type"] not in ("input_text", "output_text") for part in content):
        raise Untranslatable
    return text_of(content)


def read_output(response: Json) -> list[Choice]:
    try:
        parts = [part for item in response["output"] if item["type"] == "message" for part in item["content"]]
        calls = [
            (str(one["name"]), str(one["arguments"])) for one in response["output"] if one["type"] == "function_call"
        ]
        refused = any(part["type"] == "refusal" for part in parts)
    except (KeyError, TypeError):
        return []
    return [Choice(text_of(parts), calls, "stop" if response.get("status") == "completed" else None, refused, None)]


def from_chat(completion: Json, request: Json, token: str, tokens: tuple[int, int]) -> Json:
    """A response whose ids, and those of its items, all end in `token`."""
    choice = completion["choices"][0]
    message, output = choice["message"], []
    if reasoning := text_of(message.get("reasoning_content") or message.get("reasoning")):
        output.append(("rs", {"type": "reasoning", "summary": [{"type": "summary_text", "text": reasoning}]}))
    if text := text_of(message.get("content")):
        part = {"type": "output_text", "text": text, "annotations": [], "logprobs": []}
        output.append(("msg", {"type": "message", "role": "assistant", "status": "completed", "content": [part]}))
    for call in message.get("tool_calls") or ():
        function = {"name": call["function"]["name"], "arguments": call["function"]["arguments"]}
        output.append(("fc", {"type": "function_call", "call_id": call["id"], **function, "status": "completed"}))
    cut = choice.get("finish_reason") == "length"
    return {
        "id": f"resp_{token}",
        "object": "response",
        "created_at": int(time.time()),
        "status": "incomplete" if cut else "completed",
        "error": None,
        "incomplete_details": {"reason": "max_output_tokens"} if cut else None,
        "model": completion.get("model") or request["model"],
        "output": [{"id": f"{prefix}_{index}_{token}", **item} for index, (prefix, item) in enumerate(output)],
        "parallel_tool_calls": request.get("parallel_tool_calls") is not False,
        "tool_choice": request.get("tool_choice") or "auto",
        "tools": request.get("tools") or [],
        "text": request.get("text") or {"format": {"type": "text"}},
        "metadata": request.get("metadata") or {},
        **{key: request.get(key) for key in _ECHOED},
        "usage": {
            "input_tokens": tokens[0],
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": tokens[1],
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": sum(tokens),
        },
    }
