"""One request's connection: the reply that goes out on it, and the watch for a caller who leaves."""

import asyncio
import time
from collections.abc import Iterable
from contextlib import suppress

from starlette.types import Receive, Send

from cascadegate.protocols import sse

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
    __slots__ = ("_ended", "_receive", "_send", "_watcher", "_written_at", "gone", "headers", "stalled", "status")

    def __init__(self, receive: Receive, send: Send, headers: dict[bytes, bytes]) -> None:
        self.headers = headers
        self.status: int | None = None
        self.gone = False
        self.stalled = False
        self._receive = receive
        self._send = send
        self._ended = False
        self._written_at = 0.0
        self._watcher: asyncio.Task[None] | None = None

    @property
    def started(self) -> bool:
        return self.status is not None

    def watch(self, *, silence: float | None = None) -> None:
        """Cancels the current task when the caller leaves. The body must have been read.

        With `silence`, the reply is a stream: it is kept alive, and given up after so many seconds without an event.
        """
        task = asyncio.current_task()
        assert task
        self._watcher = asyncio.create_task(self._watch(task, silence))

    async def start(self, status: int) -> None:
        if self.status is None:
            self.status = status
            await self._send({"type": "http.response.start", "status": status, "headers": list(self.headers.items())})

    async def write(self, chunk: bytes) -> None:
        self._written_at = time.monotonic()
        await self._send({"type": "http.response.body", "body": chunk, "more_body": True})

    async def end(self, status: int, content: bytes = b"") -> None:
        self._ended = True
        if self.status is None:
            self.headers[b"content-length"] = b"%d" % len(content)
            await self.start(status)
        await self._send({"type": "http.response.body", "body": content})

    async def _watch(self, task: asyncio.Task[object], silence: float | None) -> None:
        # `receive` returns once the reply is complete too, so this ends by itself.
        while True:
            try:
                if silence is None:
                    message = await self._receive()
                else:
                    async with asyncio.timeout(min(KEEP_ALIVE_SECONDS, silence)):
                        message = await self._receive()
                if message["type"] == "http.disconnect":
                    self.gone = not self._ended
                    break
            except TimeoutError:
                assert silence
                if self._ended or (self._written_at and time.monotonic() - self._written_at > silence):
                    self.stalled = not self._ended
                    break
                if self.started or silence > KEEP_ALIVE_SECONDS:
                    with suppress(TimeoutError):
                        await asyncio.wait_for(self._keep_alive(), UNREAD_SECONDS)
        if not self._ended:
            task.cancel()

    async def _keep_alive(self) -> None:
        if not self.started:
            self.headers.update(EVENTS)
            await self.start(200)
        if not self._ended:
            await self._send({"type": "http.response.body", "body": sse.KEEP_ALIVE, "more_body": True})
