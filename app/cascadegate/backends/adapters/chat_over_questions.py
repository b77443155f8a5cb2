"""A System One model as a chat rung, for requests whose schema has only enum and boolean fields."""

import math
import secrets
import time
from itertools import islice
from typing import Any

from msgspec import Struct, structs

from cascadegate.backends.engine import Engine
from cascadegate.errors import BackendError, NotAsked
from cascadegate.jsontext import Json, as_text, dumps
from cascadegate.protocols.base import with_params
from cascadegate.protocols.chat import contract
from cascadegate.protocols.chat.call import INSTRUCTING
from cascadegate.protocols.chat.completion import option_name, text_of
from cascadegate.protocols.messages import COMPLETION, Query, Reply
from cascadegate.protocols.systemone import answers
from cascadegate.protocols.systemone.doubts import doubts
from cascadegate.protocols.systemone.questions import MOST_OUTCOMES, split

_VALUES_OF_TYPE: dict[str, list[Any]] = {"boolean": [False, True], "null": [None]}
_MOST_FIELDS = 256
_MOST_CHARACTERS = 4 << 20
"""Of all questions together. Each repeats the system prompt, and any definition that it refers to."""
_NEVER_CERTAIN = -1e-9
"""A logprob of exactly 0 would be read as no evidence."""


class _Field(Struct):
    question: Json
    values: dict[str, Any]
    """Each option's JSON value, by its name."""


class ChatOverQuestions:
    def __init__(self, engine: Engine, params: Json) -> None:
        self._engine = engine
        self._params = params

    async def ask(self, query: Query) -> Reply:
        request = query.body
        tool = contract.forced_tool(request)
        fields = _fields(request, tool)
        state, questions = _state(request["messages"]), {name: field.question for name, field in fields.items()}
        body = with_params({"model": request["model"], "state": state, "questions": questions}, self._params)
        reply = await self._engine.ask(Query("systemone", body, headers=query.headers, scope=query.scope))
        if reply.failure:
            return reply
        given = reply.body.get("answers")
        chosen, logprob = {}, _NEVER_CERTAIN
        for name, field in fields.items():
            answer = answers.read(field.question, given.get(name) if isinstance(given, dict) else None, "")
            if answer.fault:
                raise BackendError(answer.fault)
            option, probability = max(answer.distribution(None).items(), key=lambda pair: pair[1])
            chosen[name] = field.values[option]
            logprob += math.log(probability)
        faults = reply.faults or doubts(reply, split(questions).items, questions, as_text(state))
        lessons = [structs.replace(one, field=name) for name, found in reply.lessons.items() for one in found]
        return Reply(
            _completion(dumps(chosen), tool, logprob, reply, query),
            faults={COMPLETION: next(iter(faults.values()))} if faults else {},
            lessons={COMPLETION: tuple(lessons)},
        )


def _fields(request: Json, tool: str | None) -> dict[str, _Field]:
    function = contract.tools_of(request).get(tool or "", {})
    schema: Any = function.get("parameters") if request.get("tools") else contract.schema_of(request)
    system = [text_of(message.get("content")) for message in request["messages"] if message["role"] in INSTRUCTING]
    context = [*system, function.get("description")]
    fields, size = {}, 0
    try:
        for name, described in islice(schema["properties"].items(), _MOST_FIELDS + 1):
            fields[name] = field = _field(name, described, schema, context)
            size += len(field.question["instructions"]) + sum(map(len, field.values))
            if size > _MOST_CHARACTERS:
                raise NotAsked("truncated", "the fields' questions are too long")
    except (KeyError, TypeError, AttributeError, ValueError):
        fields = {}
    if (
        not 0 < len(fields) <= _MOST_FIELDS
        or "" in fields
        or (request.get("n") or 1) > 1
        or request.get("top_logprobs")
    ):
        raise NotAsked("unsupported", "this model only fills in enum and boolean fields")
    return fields


def _field(name: str, field: Json, root: Any, context: list[Any]) -> _Field:
    allowed = _allowed(field, root)
    if any(isinstance(value, dict | list) for value in allowed):
        raise ValueError("an option is no plain value")
    values = {option_name(value): value for value in allowed}
    if not values or len(values) < len(allowed):
        raise ValueError("no distinct options")
    instructions = "\n".join(map(as_text, filter(None, [*context, field.get("description") or name.replace("_", " ")])))
    if len(values) == 2 and all(isinstance(value, bool) for value in allowed):
        return _Field({"type": "noul", "instructions": instructions}, values)
    return _Field({"type": "choice", "instructions": instructions, "criteria": dict.fromkeys(values)}, values)


def _allowed(field: Json, root: Any) -> list[Any]:
    """One level of `anyOf` and of `$ref` covers what pydantic and zod write, and no schema can make it loop."""
    allowed: list[Any] = []
    for branch in field.get("anyOf") or [field]:
        if "$ref" in branch:
            _, section, name = branch["$ref"].split("/")
            branch = root[section][name]
        if "const" in branch:
            allowed.append(branch["const"])
        else:
            allowed += branch["enum"] if "enum" in branch else _VALUES_OF_TYPE[branch["type"]]
        if len(allowed) > MOST_OUTCOMES["choice"]:
            raise ValueError("too many options")
    return allowed


def _state(messages: list[Json]) -> str:
    turns = [message for message in messages if message["role"] not in INSTRUCTING]
    if len(turns) == 1:
        return text_of(turns[0].get("content"))
    return "\n".join(
        f"{turn['role']}: {text_of(turn.get('content')) or as_text(turn.get('tool_calls'))}" for turn in turns
    )


def _completion(text: str, tool: str | None, logprob: float, reply: Reply, query: Query) -> Json:
    message: Json = {"role": "assistant", "content": None if tool else text, "refusal": None}
    if tool:
        message["tool_calls"] = [{"id": "", "type": "function", "function": {"name": tool, "arguments": text}}]
    # The whole object is one token, whose probability is that of every field being right.
    logprobs = {"content": [{"token": text, "logprob": logprob, "bytes": None, "top_logprobs": []}]}
    read, written = reply.tokens(query)
    return {
        "id": f"chatcmpl-{secrets.token_hex(12)}",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": reply.model,
        "choices": [{"index": 0, "message": message, "logprobs": logprobs, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written},
    }
