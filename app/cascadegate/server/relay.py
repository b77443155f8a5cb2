"""Other `/v1` paths, passed to a flagship."""

import asyncio
import math
import re
from collections.abc import AsyncIterator

from starlette.types import Receive

from cascadegate.backends.remote import RemoteEngine
from cascadegate.backends.transport import Body
from cascadegate.cascade.caller import Caller
from cascadegate.cascade.cascade import Cascade
from cascadegate.cascade.route import Route
from cascadegate.cascade.transcripts import CallerTranscripts
from cascadegate.errors import BackendError, Refusal
from cascadegate.jsontext import encode
from cascadegate.protocols.responses import history
from cascadegate.server.body import chunks, parse_object, read_body
from cascadegate.server.exchange import JSON, Exchange, relayed

# None of these can read or change what another caller has stored under the same key.
_ON_THE_PROXYS_KEY = re.compile(
    r"POST (embeddings|moderations|decisions|audio/(speech|transcriptions|translations)"
    r"|images/(generations|edits|variations)|responses/(input_tokens|compact))|GET models/.+"
)
_CONTENT_HEADERS = (b"content-type", b"content-length", b"content-encoding")
_HEADER_SECONDS = 600


async def relay(cascade: Cascade, method: str, path: str, caller: Caller, receive: Receive, exchange: Exchange) -> None:
    """`path` is relative to `/v1`."""
    if {".", ".."} & set(re.split(r"[/\\]", path)):
        raise Refusal(400, "invalid_path", "The path may not hold `.` or `..` segments.")
    transcripts = CallerTranscripts(cascade.vault, caller.key)
    if path.startswith("responses/") and history.token_in(path.split("/")[1]):
        await _local_response(method, path, transcripts, exchange)
        return
    content: bytes | AsyncIterator[bytes] | None = None
    given, model = caller.headers, None
    headers = {name.decode(): given[name].decode("latin-1") for name in _CONTENT_HEADERS if name in given}
    has_body = headers.get("content-length", "0") != "0" or b"transfer-encoding" in given
    if has_body and "json" not in headers.get("content-type", ""):
        content = chunks(receive)
    elif has_body:
        content = await read_body(receive, given, cascade.settings.limits.body_bytes)
        body, headers = parse_object(content, cascade.settings.limits), {"content-type": headers["content-type"]}
        if path.startswith("responses/") and (spelled := await history.spelled_out(body, transcripts)) is not body:
            content = encode(spelled)
        model = body.get("model")
    route, engine = _flagship_for(cascade, caller, model)
    if not route.passes_key and not _ON_THE_PROXYS_KEY.fullmatch(f"{method} {path}"):
        raise Refusal(403, "path_not_relayed", "On the proxy's own key, only stateless paths are relayed.")
    cascade.metrics.relayed(route.flagship.backend.name).inc()
    exchange.headers[b"x-cascade-route"] = route.name.encode()
    url = engine.url_for(path, caller.search)
    exchange.watch()
    try:
        async with asyncio.timeout(_HEADER_SECONDS):
            response = await engine.send(method, url, caller.for_flagship(with_key=route.passes_key) | headers, content)
    except BackendError as error:
        raise Refusal(502, error.reason, f"The flagship gave no answer ({error}).") from None
    except TimeoutError:
        raise Refusal(504, "timeout", f"The flagship gave no answer in {_HEADER_SECONDS} s.") from None
    try:
        failed = response.status >= 300
        exchange.headers.update(relayed(engine.redacted_headers(response) if failed else response.raw_headers))
        if failed:
            whole = await Body(response, cascade.settings.limits.reply_bytes).read_all()
            await exchange.end(response.status, engine.redacted(whole))
            return
        await exchange.start(response.status)
        reply = Body(response, math.inf)
        while chunk := await reply.read():
            await exchange.write(chunk)
        await exchange.end(response.status)
    except BackendError as error:
        # Once the status has gone out, leaving the reply unfinished is the only way to say that it is.
        if not exchange.started:
            raise Refusal(502, error.reason, f"The flagship's reply broke off ({error}).") from None
    finally:
        response.close()


def _flagship_for(cascade: Cascade, caller: Caller, model: object) -> tuple[Route, RemoteEngine]:
    """A key for one provider must not reach another, so the caller's SDK decides which API is meant."""
    routes = cascade.router.routes.values()
    only_questions = all(route.config.api == "systemone" for route in routes)
    wants_questions = only_questions or b"x-typesafe-sdk" in caller.headers
    found = [
        (route, engine)
        for route in routes
        if (route.config.api == "systemone") == wants_questions
        and isinstance(engine := route.flagship.backend.engines[route.apis[0]], RemoteEngine)
    ]
    matching = [pair for pair in found if isinstance(model, str) and pair[0].takes(pair[0].apis[0], model)]
    if not found:
        raise Refusal(404, "not_found", "No route has a remote flagship to relay this path to.")
    if not matching and len({getattr(route.flagship.backend.config, "url", "") for route, _ in found}) > 1:
        matching = [pair for pair in found if "*" in pair[0].config.models]
        if not matching:
            raise Refusal(404, "not_found", "Several flagships could be meant. Add a last route with models: ['*'].")
    route, engine = (matching or found)[0]
    cascade.router.require_key(route, caller)
    return route, engine


async def _local_response(method: str, path: str, transcripts: CallerTranscripts, exchange: Exchange) -> None:
    _, identifier, *rest = path.split("/")
    turn = await history.recall(identifier, transcripts)
    if (method, rest) == ("GET", []):
        body = turn["response"]
    elif (method, rest) == ("GET", ["input_items"]):
        body = {"object": "list", "data": turn["input"], "has_more": False}
    elif (method, rest) == ("DELETE", []):
        await transcripts.delete(history.token_in(identifier) or "")
        body = {"id": identifier, "object": "response.deleted", "deleted": True}
    else:
        raise Refusal(400, "unsupported", "A response that was answered locally can be read, continued or deleted.")
    exchange.headers.update([JSON])
    await exchange.end(200, encode(body))
