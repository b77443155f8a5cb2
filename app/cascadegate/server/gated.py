"""The gated endpoints."""

import asyncio
from contextlib import suppress

from starlette.types import Receive

from cascadegate.cascade.caller import Caller
from cascadegate.cascade.cascade import Cascade
from cascadegate.cascade.ladder import Climb
from cascadegate.cascade.transcripts import CallerTranscripts
from cascadegate.errors import BackendError, Refusal
from cascadegate.jsontext import decode_or, encode
from cascadegate.protocols.base import Call
from cascadegate.protocols.chat.call import ChatCall
from cascadegate.protocols.completions import TextCall
from cascadegate.protocols.errors import error_frame, error_reply
from cascadegate.protocols.messages import Reply
from cascadegate.protocols.responses.call import ResponsesCall
from cascadegate.protocols.systemone.call import SystemOneCall
from cascadegate.protocols.systemone.multipart import Multipart
from cascadegate.reasons import Api
from cascadegate.server.body import parse_object, read_body
from cascadegate.server.exchange import EVENTS, JSON, UNREAD_SECONDS, Exchange, relayed
from cascadegate.telemetry.log import warn

PATHS: dict[str, Api] = {
    "/v1/chat/completions": "chat",
    "/v1/completions": "completions",
    "/v1/responses": "responses",
    "/v1/systemone": "systemone",
}
_CROWD = 8


async def parse(cascade: Cascade, api: Api, caller: Caller, receive: Receive) -> Call:
    limits = cascade.settings.limits
    content = await read_body(receive, caller.headers, limits.body_bytes)
    if api == "systemone":
        kind = caller.headers.get(b"content-type", b"")
        multipart = Multipart(kind.decode("latin-1"), content) if kind[:10].lower() == b"multipart/" else None
        body = parse_object(multipart.request if multipart else content, limits)
        return SystemOneCall(body, content, most_questions=limits.questions, multipart=multipart)
    body = parse_object(content, limits)
    if api == "responses":
        return await ResponsesCall.parse(body, content, CallerTranscripts(cascade.vault, caller.key))
    return ChatCall(body, content) if api == "chat" else TextCall(body, content)


async def serve(cascade: Cascade, climb: Climb, exchange: Exchange) -> None:
    visit = climb.visit
    exchange.headers[b"x-cascade-route"] = visit.route.name.encode()
    exchange.watch(silence=visit.route.deadline if visit.call.stream else None)
    status = None
    try:
        try:
            await _keep_in_step(cascade)
            reply = await climb.run()
            await _keep_in_step(cascade)
            _describe(climb, exchange)
            status = await _deliver(visit.call, reply, exchange)
            return
        except Refusal as error:
            refusal = error.detached()
        except BackendError as error:
            refusal = Refusal(502, error.reason, f"The flagship's answer broke off ({error}).")
        except asyncio.CancelledError:
            if not exchange.stalled:
                raise
            refusal = Refusal(504, "timeout", "The flagship's answer stalled.")
        except Exception as error:
            warn("Serving a request failed", error)
            refusal = Refusal(500, "internal_error", "The proxy failed. Its log says where.")
        climb.give_up("timeout" if exchange.stalled else "backend_error")
        _describe(climb, exchange)
        status = refusal.status
        await refuse(exchange, visit.call.api, refusal)
    finally:
        cascade.finish(climb, status)


async def refuse(exchange: Exchange, api: Api | None, refusal: Refusal) -> None:
    status, body = error_reply(api, refusal)
    if exchange.started:
        with suppress(TimeoutError):
            async with asyncio.timeout(UNREAD_SECONDS if exchange.stalled else None):
                await exchange.end(status, error_frame(api or "chat", body["error"]))
        return
    exchange.headers.update([JSON])
    await exchange.end(status, encode(body))


async def _keep_in_step(cascade: Cascade) -> None:
    """In a crowd, requests take each stage together, which keeps that stage's code in the CPU's cache."""
    if cascade.in_flight > _CROWD:
        await asyncio.sleep(0)


def _describe(climb: Climb, exchange: Exchange) -> None:
    outcome, reason = climb.verdict()
    exchange.headers[b"x-cascade-outcome"] = outcome.encode()
    if reason:
        exchange.headers[b"x-cascade-reason"] = reason.encode()
    if any(progress.served and progress.served.unsure for progress in climb.items):
        exchange.headers[b"x-cascade-verdict"] = b"unsure"


async def _deliver(call: Call, reply: Reply, exchange: Exchange) -> int:
    exchange.headers.update(relayed(reply.headers))
    if stream := reply.stream:
        exchange.headers.update(EVENTS)
        await exchange.start(200)
        await exchange.write(b"")
        while events := await stream.read():
            await exchange.write(events)
        await exchange.end(200)
    elif reply.status != 200 and exchange.started:
        said = decode_or(reply.content or b"")
        error = said.get("error") if isinstance(said, dict) else None
        if not isinstance(error, dict) or not error:
            raise Refusal(reply.status, "flagship_error", f"The flagship answered with status {reply.status}.")
        await exchange.end(200, error_frame(call.api, error))
    else:
        if reply.status == 200 and reply.body is not None:
            exchange.headers.update(EVENTS if call.stream else [JSON])
        await exchange.end(reply.status, reply.content or b"")
    return reply.status
