"""Two things that ASGI cannot offer cheaply: word of a caller who leaves, and a whole reply in one packet."""

import asyncio
from collections.abc import Callable
from typing import cast

from starlette.types import Scope
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class Connection(asyncio.Transport):
    """Stands between uvicorn and a caller's socket. It carries one request at a time."""

    def __init__(self, transport: asyncio.Transport) -> None:
        super().__init__()
        self.lost = False
        self.on_lost: Callable[[], None] | None = None
        self._transport = transport
        self._held: list[bytes | bytearray | memoryview] | None = None

    @staticmethod
    def of(scope: Scope) -> "Connection":
        return cast(Connection, scope["state"]["connection"])

    def hold(self) -> None:
        """Keeps back what is written, until `release`."""
        self._held = []

    def release(self) -> None:
        held, self._held = self._held, None
        if held:
            self._transport.write(b"".join(held))

    def write(self, data: bytes | bytearray | memoryview) -> None:
        if self._held is None:
            self._transport.write(data)
        else:
            self._held.append(data)

    def is_closing(self) -> bool:
        return self._transport.is_closing()

    def close(self) -> None:
        self.release()
        self._transport.close()


class HttpProtocol(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.transport = self._connection = Connection(transport)
        # uvicorn copies this into each request's scope.
        self.app_state = {"connection": self._connection}

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._connection.lost = True
        if self._connection.on_lost:
            self._connection.on_lost()
