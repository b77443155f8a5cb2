import hmac
from typing import Annotated, Any, Self

from fastapi import APIRouter, Request
from pydantic import BaseModel, ConfigDict, Field, StrictBool, ValidationError, model_validator

from cascadegate.cascade.feedback import give_feedback, item_of
from cascadegate.errors import InvalidRequest, Refusal
from cascadegate.jsontext import Json
from cascadegate.server.body import parse_object, read_body
from cascadegate.server.dependencies import KnownCaller, TheCascade
from cascadegate.server.openapi import ERRORS, json_body

router = APIRouter(tags=["feedback"])

_BODY_BYTES = 1 << 20


class FeedbackBody(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    request_id: Annotated[str, Field(max_length=64)]
    """The reply's `x-cascade-request-id`."""
    question: str | None = None
    """Which question, if the request had several."""
    correct: StrictBool | None = None
    """Whether the answer was right."""
    label: Any = None
    """The right answer: true or false, an option, a level, or a completion's text or JSON."""

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if self.correct is None and self.label is None:
            raise ValueError("needs `correct` or `label`")
        return self


@router.post("/v1/feedback", openapi_extra=json_body(FeedbackBody.model_json_schema()), responses=ERRORS)
async def feedback(cascade: TheCascade, caller: KnownCaller, request: Request) -> Json:
    """Says whether an answer was right. Only the key that made the request may."""
    body = parse_object(await read_body(request.receive, caller.headers, _BODY_BYTES), cascade.settings.limits)
    try:
        given = FeedbackBody.model_validate(body)
    except ValidationError as error:
        first = error.errors()[0]
        raise InvalidRequest(first["loc"], first["msg"].removeprefix("Value error, ")) from None
    decision = await cascade.recall(given.request_id)
    # Another key's request looks the same as none at all.
    if decision is None or not hmac.compare_digest(decision.owner, caller.seal(decision.id)):
        raise Refusal(404, "request_not_found", "This key made no request with that id, or its record has expired.")
    item = item_of(decision, given.question)
    kept = await give_feedback(cascade, decision, item, correct=given.correct, label=given.label, source="caller")
    return {"request_id": decision.id, "question": item.id, "correct": kept.correct}
