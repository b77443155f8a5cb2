"""The ASGI application. Gated requests take a short way; everything else goes through FastAPI."""

import asyncio
import re
from importlib.metadata import version

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from cascadegate.cascade.caller import Caller
from cascadegate.cascade.cascade import Cascade
from cascadegate.config.settings import Settings
from cascadegate.errors import Refusal, StoreError
from cascadegate.jsontext import encode
from cascadegate.protocols.errors import error_reply
from cascadegate.reasons import Api
from cascadegate.records import new_request_id
from cascadegate.server import feedback, gated, health, models, openapi
from cascadegate.server.connection import Connection
from cascadegate.server.exchange import JSON, Exchange
from cascadegate.server.guard import Guard
from cascadegate.server.relay import relay
from cascadegate.server.status import endpoints as status_pages

_OWN_PATHS = ("/v1/models", "/v1/feedback")
# One SDK's base URL includes /v1 and the other's does not, and people mix them up.
_WITHOUT_PREFIX = re.compile(r"/(chat/completions|completions|responses|embeddings|models|systemone)(/|$)")


class Application:
    def __init__(self, cascade: Cascade) -> None:
        self.cascade = cascade
        self._metrics_port = cascade.settings.metrics_port
        self._api = _build_api(cascade)
        self._guard = self._api.state.guard = Guard(cascade.settings)

    def reconfigure(self, settings: Settings) -> None:
        self.cascade.reconfigure(settings)
        self._guard = self._api.state.guard = Guard(settings)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"]
        if path not in gated.PATHS:
            scope["path"] = path = _normalized(path)
        api, request_id = gated.PATHS.get(path), new_request_id()
        caller = Caller(dict(scope["headers"]), scope["query_string"])
        exchange = Exchange(Connection.of(scope), send, {b"x-cascade-request-id": request_id.encode()})
        if api == "systemone" or b"x-typesafe-sdk" in caller.headers:
            # The Python SDK raises when it is asked for an id that no header gave.
            exchange.headers[b"x-typesafe-request-id"] = request_id.encode()
        try:
            if self._metrics_port and scope["server"][1] == self._metrics_port:
                if path not in health.PATHS:
                    raise Refusal(404, "not_found", f"This port serves only {', '.join(health.PATHS)}.")
            else:
                self._guard.check_origin(caller.headers)
            if api or (path.startswith("/v1/") and path not in _OWN_PATHS):
                await self._proxy(scope["method"], path, api, request_id, caller, receive, exchange)
            else:
                await self._api(scope, receive, send)
        except (Refusal, StoreError) as error:
            refusal = _as_refusal(error).detached()
            shape = "systemone" if b"x-typesafe-request-id" in exchange.headers else api
            status = error_reply(shape, refusal)[0]
            self.cascade.metrics.refused(str(status)).inc()
            traceparent = caller.headers.get(b"traceparent")
            self.cascade.log.write("refused", request_id, status, traceparent, {"api": api, "code": refusal.code})
            await gated.refuse(exchange, shape, refusal)
        except ClientDisconnect:
            self.cascade.metrics.refused("499").inc()
        except asyncio.CancelledError:
            if not exchange.gone:
                raise

    async def _proxy(
        self,
        method: str,
        path: str,
        api: Api | None,
        request_id: str,
        caller: Caller,
        receive: Receive,
        exchange: Exchange,
    ) -> None:
        cascade = self.cascade
        self._guard.check_caller(caller)
        if cascade.in_flight >= cascade.settings.limits.in_flight:
            exchange.headers[b"retry-after"] = b"1"
            raise Refusal(503, "too_many_requests", f"The proxy already has {cascade.in_flight} requests in flight.")
        cascade.in_flight += 1
        try:
            if api and method == "POST":
                call = await gated.parse(cascade, api, caller, receive)
                await gated.serve(cascade, cascade.begin(request_id, call, caller), exchange)
            elif api and (api, method) != ("chat", "GET"):
                exchange.headers[b"allow"] = b"POST"
                raise Refusal(405, "method_not_allowed", f"{path} takes POST.")
            elif method == "GET" and (name := path.removeprefix("/v1/models/")) in models.model_names(cascade.router):
                exchange.headers.update([JSON])
                await exchange.end(200, encode(models.as_openai_model(name)))
            else:
                await relay(cascade, method, path.removeprefix("/v1/"), caller, receive, exchange)
                # The path is left out, since it can hold ids and names.
                cascade.log.write("relayed", request_id, exchange.status or 499, caller.headers.get(b"traceparent"), {})
        finally:
            cascade.in_flight -= 1
            exchange.unwatch()


def _normalized(path: str) -> str:
    path = re.sub("/+", "/", path).rstrip("/") or "/"
    return "/v1" + path if _WITHOUT_PREFIX.match(path) else re.sub("^(/v1)+/", "/v1/", path)


def _as_refusal(error: Exception) -> Refusal:
    if isinstance(error, HTTPException):
        return Refusal(error.status_code, "not_found" if error.status_code == 404 else "refused", error.detail)
    return error if isinstance(error, Refusal) else Refusal(503, "store_unavailable", "The store is down or locked.")


async def _error_response(request: Request, error: Exception) -> JSONResponse:
    refusal = _as_refusal(error)
    status, body = error_reply("systemone" if "x-typesafe-sdk" in request.headers else None, refusal)
    headers = dict(error.headers or {}) if isinstance(error, HTTPException) else {}
    if refusal.code == "admin_key_required":
        headers["www-authenticate"] = 'Basic realm="cascadegate"'
    return JSONResponse(body, status, headers)


def _build_api(cascade: Cascade) -> FastAPI:
    api = FastAPI(title="cascadegate", version=version("cascadegate"), docs_url=None, redoc_url=None)
    api.state.cascade = cascade
    for router in (models.router, feedback.router, health.router, status_pages.router):
        api.include_router(router)
    for kind in (Refusal, StoreError, HTTPException):
        api.add_exception_handler(kind, _error_response)
    describe = api.openapi
    api.openapi = lambda: describe() | {"paths": openapi.GATED_PATHS | describe()["paths"]}  # type: ignore[method-assign]
    return api
