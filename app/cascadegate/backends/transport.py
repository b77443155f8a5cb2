"""Outbound HTTP. Nothing else in the proxy opens a connection."""

import io
import os
import ssl
import urllib.request
import weakref
from collections.abc import AsyncIterable, Mapping
from contextvars import ContextVar
from typing import Any

import aiohttp
from aiohttp.connector import Connection
from yarl import URL

from cascadegate.errors import BackendError
from cascadegate.network import is_loopback

_CONNECT_SECONDS = 5
_ONE_WRITE = 1 << 20
"""aiohttp warns of a larger body unless it can send it in pieces."""
_reused: ContextVar[bool] = ContextVar("reused", default=False)


class Origin:
    """A URL, and how the environment says to reach it."""

    def __init__(self, url: str) -> None:
        self.url = URL(url)
        host = self.url.host or ""
        proxies = urllib.request.getproxies()
        direct = is_loopback(host) or urllib.request.proxy_bypass(self.url.host_port_subcomponent or host)
        proxy = None if direct else proxies.get(self.url.scheme) or proxies.get("all")
        self.proxy = URL(proxy if "://" in proxy else f"http://{proxy}") if proxy else None
        self.tls: ssl.SSLContext | bool = _tls() if self.url.scheme == "https" else True


def _tls() -> ssl.SSLContext:
    context = ssl.create_default_context()  # This reads SSL_CERT_FILE and SSL_CERT_DIR.
    if bundle := os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE"):
        context.load_verify_locations(bundle)
    return context


class _Pool(aiohttp.TCPConnector):
    """Tells the calling task whether its connection has carried a request before."""

    def __init__(self) -> None:
        super().__init__(limit=0)
        self._used: weakref.WeakSet[Any] = weakref.WeakSet()

    async def connect(self, *args: Any, **kwargs: Any) -> Connection:
        _reused.set(False)
        connection = await super().connect(*args, **kwargs)
        if connection.protocol in self._used:
            _reused.set(True)
        else:
            self._used.add(connection.protocol)
        return connection


class Transport:
    def __init__(self) -> None:
        self._pooled = _session(_Pool())
        self._fresh = _session(aiohttp.TCPConnector(limit=0, force_close=True))

    async def send(
        self,
        method: str,
        origin: Origin,
        url: URL,
        headers: Mapping[str, str],
        content: bytes | AsyncIterable[bytes] | None,
    ) -> aiohttp.ClientResponse:
        """The caller must close the response."""
        # A body that is streamed cannot be sent twice, so it never risks an idle connection.
        session = self._pooled if content is None or isinstance(content, bytes) else self._fresh
        while True:
            try:
                return await session.request(
                    method,
                    url,
                    data=io.BytesIO(content) if isinstance(content, bytes) and len(content) > _ONE_WRITE else content,
                    headers=headers,
                    allow_redirects=False,
                    proxy=origin.proxy,
                    ssl=origin.tls,
                )
            except (aiohttp.ClientError, ValueError) as error:
                # A backend may close an idle connection just as it is taken. Any other retry could be billed twice.
                stale = session is self._pooled and isinstance(error, aiohttp.ClientConnectionError) and _reused.get()
                if not stale:
                    raise _unreachable(error) from None
                session = self._fresh

    async def close(self) -> None:
        await self._pooled.close()
        await self._fresh.close()


class Body:
    """A response's bytes, up to a limit."""

    def __init__(self, response: aiohttp.ClientResponse, limit: float) -> None:
        self._content = response.content
        self._room = limit

    async def read(self) -> bytes:
        try:
            chunk = await self._content.readany()
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError) as error:
            raise _unreachable(error) from None
        self._room -= len(chunk)
        if self._room < 0:
            raise BackendError("bad_reply", "the reply is larger than limits.reply_bytes")
        return chunk

    async def read_all(self) -> bytes:
        chunks = []
        while not self._content.at_eof():
            chunks.append(await self.read())
        return b"".join(chunks)


def _session(connector: aiohttp.BaseConnector) -> aiohttp.ClientSession:
    # One session serves every caller, so it must keep no cookie.
    return aiohttp.ClientSession(
        connector=connector,
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_SECONDS),
        max_field_size=64 << 10,
    )


def _unreachable(error: Exception) -> BackendError:
    # The error's own text may hold a URL with a key in it.
    return BackendError("unreachable", type(error).__name__)
