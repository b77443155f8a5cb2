"""A model server on loopback whose replies a test decides."""

import asyncio
import copy
import inspect
import json
from dataclasses import dataclass, field

from aiohttp import web

from tests.support.replies import as_stream


@dataclass
class Received:
    method: str
    path: str
    headers: dict
    content: bytes
    body: object


@dataclass
class Events:
    """A stream. A number among the parts is a pause, in seconds."""

    parts: list
    abort: bool = False


@dataclass
class Status:
    code: int
    body: object = field(default_factory=lambda: {"error": {"message": "failed", "type": "stub_error"}})
    headers: dict = field(default_factory=dict)


class Stub:
    """`reply` is JSON, `Events`, `Status`, an aiohttp response, or a function of the body that gives one."""

    def __init__(self, reply=None):
        self.reply = reply
        self.delay = 0.0
        self.received = []
        self.active = self.most_active = self.cancelled = 0
        self.port = 0

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def calls(self):
        return len(self.received)

    @property
    def last(self):
        return self.received[-1]

    async def start(self, ssl_context=None):
        """After `stop`, it comes back on the same port."""
        application = web.Application(client_max_size=64 << 20, handler_args={"auto_decompress": False})
        application.router.add_route("*", "/{path:.*}", self._handle)
        self._runner = web.AppRunner(application, access_log=None, handler_cancellation=True, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port, ssl_context=ssl_context, backlog=2048).start()
        self.port = self._runner.addresses[0][1]
        return self

    async def stop(self):
        await self._runner.cleanup()

    async def _handle(self, request):
        content = await request.read()
        body = json.loads(content) if content and "json" in request.content_type else None
        headers = {name.lower(): value for name, value in request.headers.items()}
        self.received.append(Received(request.method, request.path_qs, headers, content, body))
        self.active += 1
        self.most_active = max(self.most_active, self.active)
        try:
            await asyncio.sleep(self.delay)
            reply = self.reply(body) if callable(self.reply) else self.reply
            return await _respond(request, body or {}, await reply if inspect.isawaitable(reply) else reply)
        except (asyncio.CancelledError, ConnectionError):
            self.cancelled += 1
            raise asyncio.CancelledError from None
        finally:
            self.active -= 1


async def _respond(request, body, reply):
    if isinstance(reply, web.StreamResponse):
        return reply
    if isinstance(reply, Status):
        return web.json_response(reply.body, status=reply.code, headers=reply.headers)
    if isinstance(reply, dict) and "choices" in reply:
        reply = copy.deepcopy(reply)
        for choice in () if body.get("logprobs") else reply["choices"]:
            choice.pop("logprobs", None)
        if body.get("stream") and "messages" in body:
            reply = Events(as_stream(reply, (body.get("stream_options") or {}).get("include_usage")))
    if not isinstance(reply, Events):
        return web.json_response(reply)
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)
    for part in reply.parts:
        await (response.write(part) if isinstance(part, bytes) else asyncio.sleep(part))
    if reply.abort:
        request.transport.abort()
    return response
