"""The proxy's own errors, in each API's shape."""

from cascadegate.errors import InvalidRequest, Refusal
from cascadegate.jsontext import Json
from cascadegate.protocols import sse
from cascadegate.reasons import Api

_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


def error_reply(api: Api | None, refusal: Refusal) -> tuple[int, Json]:
    kind = _TYPES.get(refusal.status, "server_error" if refusal.status >= 500 else "invalid_request_error")
    invalid = refusal if isinstance(refusal, InvalidRequest) else None
    if api != "systemone":
        param = ".".join(map(str, invalid.location))[:200] if invalid else None
        error = {"message": refusal.message, "type": kind, "param": param or None, "code": refusal.code}
        return refusal.status, {"error": error | refusal.extra}
    if invalid:
        return 422, {"detail": [{"loc": ["body", *invalid.location], "msg": invalid.problem, "type": refusal.code}]}
    detail = {"error_type": kind if refusal.status == 401 else refusal.code, "message": refusal.message}
    return refusal.status, {"detail": detail | refusal.extra}


def error_frame(api: Api, error: Json) -> bytes:
    """For a failure after the headers have gone out. The SDKs raise on an event that has `error`."""
    if api != "responses":
        return sse.frame({"error": error})
    fields = {key: error.get(key) for key in ("code", "message", "param")}
    return sse.frame({"type": "error", **fields, "sequence_number": 0, "error": error}, "error")
