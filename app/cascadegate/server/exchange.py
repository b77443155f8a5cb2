"""One request's reply, and the watch for a caller who leaves."""

import asyncio
import time
from collections.abc import Iterable
from contextlib import suppress

from starlette.types import Send

from cascadegate.protocols import sse
from cascadegate.server.connection import Connection

Headers = list[tuple[bytes, bytes]]

JSON = (b"content-type", b"application/json")
EVENTS = [(b"content-type", b"text/event-stream"), (b"cache-control", b"no-cache"), (b"x-accel-buffering", b"no")]
KEEP_ALIVE_SECONDS = 15.0
UNREAD_SECONDS = 1.0
"""How long a comment or a last error frame waits for a caller who has stopped reading."""

_NOT_RELAYED = (
    b"connection",
    b"keep-alive",
    b"transfer-encoding",
    b"upgrade",
    b"trailer",
    b"content-length",
    b"content-encoding",
    b"set-cookie",
    b"date",
    b"server",
    b"alt-svc",
    b"strict-transport-security",
    b"proxy-",
    b"access-control-",
    b"x-cascade-",
)


def relayed(headers: Iterable[tuple[bytes, bytes]]) -> dict[bytes, bytes]:
    """A backend's headers, less those that describe its own connection or the encoding that was undone."""
    return {lowered: value for name, value in headers if not (lowered := name.lower()).startswith(_NOT_RELAYED)}


class Exchange:
    __slots__ = ("_connection", "_pulse", "_send", "_task", "_written_at", "gone", "headers", "stalled", "status")

    def __init__(self, connection: Connection, send: Send, headers: dict[bytes, bytes]) -> None:
        self.headers = headers
        self.status: int | None = None
        self.gone = False
        self.stalled = False
        self._connection = connection
        self._send = send
        self._written_at = 0.0
        self._task: asyncio.Task[object] | None = None
        self._pulse: asyncio.Task[None] | None = None

    @property
    def started(self) -> bool:
        return self.status is not None

    def watch(self, *, silence: float | None = None) -> None:
        """Cancels the current task when the caller leaves, until `unwatch`.

        With `silence`, the reply is a stream: it is kept alive, and given up after so many seconds without an event.
        """
        self._task = asyncio.current_task()
        self._connection.on_lost = self._leave
        if self._connection.lost:
            self._leave()
        elif silence is not None:
            self._pulse = asyncio.create_task(self._keep_alive(silence))

    def unwatch(self) -> None:
        if self._task:
            self._task = self._connection.on_lost = None
        if self._pulse:
            self._pulse.cancel()

    async def start(self, status: int) -> None:
        if self.status is None:
            self.status = status
            await self._send({"type": "http.response.start", "status": status, "headers": list(self.headers.items())})

    async def write(self, chunk: bytes) -> None:
        self._written_at = time.monotonic()
        await self._send({"type": "http.response.body", "body": chunk, "more_body": True})

    async def end(self, status: int, content: bytes = b"") -> None:
        self.unwatch()
        self._connection.hold()
        try:
            if self.status is None:
                self.headers[b"content-length"] = b"%d" % len(content)
                await self.start(status)
            await self._send({"type": "http.response.body", "body": content})
        finally:
            self._connection.release()

    def _leave(self) -> None:
        if self._task:
            self.gone = True
            self._task.cancel()

    async def _keep_alive(self, silence: float) -> None:
        while self._task:
            await asyncio.sleep(min(KEEP_ALIVE_SECONDS, silence))
            if self._written_at and time.monotonic() - self._written_at > silence:
                self.stalled = True
                self._task.cancel()
                return
            if self.started or silence > KEEP_ALIVE_SECONDS:
                with suppress(TimeoutError):
                    async with asyncio.timeout(UNREAD_SECONDS):
                        await self._comment()

    async def _comment(self) -> None:
        if not self.started:
            self.headers.update(EVENTS)
            await self.start(200)
        await self._send({"type": "http.response.body", "body": sse.KEEP_ALIVE, "more_body": True})
