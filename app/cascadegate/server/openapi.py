"""The gated endpoints bypass FastAPI, so they are added to its OpenAPI document by hand."""

from typing import Any, get_args

from cascadegate.jsontext import Json
from cascadegate.reasons import Outcome, Reason

_STRING, _OBJECT, _BOOLEAN = {"type": "string"}, {"type": "object"}, {"type": ["boolean", "null"]}
_CONTENT = {"type": ["string", "object", "array"]}
_ANY_JSON = {"application/json": {"schema": _OBJECT}}

ERRORS: dict[int | str, Json] = {
    "4XX": {"description": "The request was refused, or no rung passed the checks (422).", "content": _ANY_JSON},
    "5XX": {"description": "The flagship or the store failed, or the proxy is full.", "content": _ANY_JSON},
}


def json_body(schema: Json) -> Json:
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


def _object(required: list[str], **properties: Any) -> Json:
    return {"type": "object", "required": required, "properties": properties}


_GENERATION = {"model": _STRING, "stream": _BOOLEAN, "stream_options": {"type": ["object", "null"]}}
_TOOLS = {"tools": {"type": ["array", "null"]}, "tool_choice": {}}
_MESSAGES = {"type": "array", "minItems": 1, "items": _object(["role"], role=_STRING, content={})}
_QUESTION = _object(["type"], type={"enum": ["noul", "choice", "score", "box"]}, instructions={}, criteria={})
_BODIES = {
    "/v1/chat/completions": _object(
        ["model", "messages"], messages=_MESSAGES, response_format={"type": ["object", "null"]}, **_TOOLS, **_GENERATION
    ),
    "/v1/completions": _object(["model", "prompt"], prompt={"type": ["string", "array"]}, **_GENERATION),
    "/v1/responses": _object(["model"], input={"type": ["string", "array"]}, instructions={}, **_TOOLS, **_GENERATION),
    "/v1/systemone": _object(
        ["model", "state", "questions"],
        model=_STRING,
        state=_CONTENT,
        questions=_OBJECT | {"minProperties": 1, "propertyNames": {"minLength": 1}, "additionalProperties": _QUESTION},
    ),
}
_ANSWER = {
    "description": "The answer, in the API's own format.",
    "content": _ANY_JSON | {"text/event-stream": {"schema": _STRING}},
    "headers": {
        "x-cascade-request-id": {"schema": _STRING},
        "x-cascade-route": {"schema": _STRING},
        "x-cascade-outcome": {"schema": {"enum": list(get_args(Outcome))}},
        "x-cascade-reason": {"schema": {"enum": list(get_args(Reason))}},
    },
}
_START = {"name": "x-cascade-start", "in": "header", "schema": {"enum": ["flagship"]}}

GATED_PATHS = {
    path: {
        "post": {
            "tags": ["gated"],
            "description": "Fields that are not listed pass through as they are.",
            "parameters": [_START],
            "responses": {"200": _ANSWER, **ERRORS},
            **json_body(schema),
        }
    }
    for path, schema in _BODIES.items()
}
