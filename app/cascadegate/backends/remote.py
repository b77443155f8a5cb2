"""A model server over HTTP."""

from collections.abc import AsyncIterable, Awaitable, Mapping
from typing import Any
from urllib.parse import parse_qsl

import aiohttp
from yarl import URL

from cascadegate.backends.ollama import OllamaWindow, is_from_ollama
from cascadegate.backends.transport import Body, Origin, Transport
from cascadegate.config.backends import RemoteBackend
from cascadegate.jsontext import decode_leniently
from cascadegate.protocols.chat.chunks import ChunkAssembler
from cascadegate.protocols.messages import COMPLETION, Query, RawHeaders, Reply
from cascadegate.protocols.responses.events import ResponseAssembler
from cascadegate.protocols.stream import Stream

_PATHS = {"chat": "chat/completions", "completions": "completions", "responses": "responses", "systemone": "systemone"}


class RemoteEngine:
    def __init__(self, config: RemoteBackend, transport: Transport, reply_bytes: int) -> None:
        self._transport = transport
        self._reply_bytes = reply_bytes
        self._origin = Origin(config.url)
        self._root = _root(self._origin.url, config.api)
        self._urls = {api: self.url_for(path) for api, path in _PATHS.items()}
        key, url = config.api_key, self._origin.url
        self._authorization = {"authorization": f"Bearer {key}"} if key else {}
        # A server may repeat the query as it was sent, or decoded.
        pairs = [*url.query.items(), *(pair.partition("=")[::2] for pair in url.raw_query_string.split("&"))]
        in_query = [value for name, value in pairs if "key" in name.lower()]
        self._secrets = [secret.encode() for secret in (key, url.password, *in_query) if secret]
        self._ollama = OllamaWindow(self._get, self._post)

    def url_for(self, path: str, search: str = "") -> URL:
        """`path` is relative to `/v1`."""
        url = self._root.with_path(f"{self._root.path.rstrip('/')}/{path}", keep_query=True)
        return url.extend_query(parse_qsl(search, keep_blank_values=True)) if search else url

    def send(
        self, method: str, url: URL, headers: Mapping[str, str], content: bytes | AsyncIterable[bytes] | None
    ) -> Awaitable[aiohttp.ClientResponse]:
        return self._transport.send(method, self._origin, url, {**headers, **self._authorization}, content)

    async def ask(self, query: Query) -> Reply:
        reply = await self._post(query)
        if query.whole_prompt:
            await reply.drain()
            if is_from_ollama(reply) and await self._ollama.overflowed(query, reply):
                reply.faults[COMPLETION] = "truncated"
        return reply

    async def _get(self, path: str) -> Any:
        response = await self.send("GET", self.url_for(path), {}, None)
        try:
            return decode_leniently(await Body(response, self._reply_bytes).read_all())
        finally:
            response.close()

    async def _post(self, query: Query) -> Reply:
        url = self.url_for(_PATHS[query.api], query.search) if query.search else self._urls[query.api]
        response = await self.send("POST", url, {"content-type": query.content_type, **query.headers}, query.encoded())
        body = Body(response, self._reply_bytes)
        if response.status == 200 and response.headers.get("content-type", "").startswith("text/event-stream"):
            chunked = query.api != "responses"
            assembler = (
                ChunkAssembler(floor=query.floor, hide_usage=query.hide_usage) if chunked else ResponseAssembler()
            )
            return Reply(headers=response.raw_headers, stream=Stream(body.read, response.close, assembler))
        try:
            content = await body.read_all()
        finally:
            response.close()  # A connection whose reply was read to the end is already back in the pool.
        if response.status != 200:
            return Reply(None, response.status, self.redacted(content), self.redacted_headers(response))
        return Reply(decode_leniently(content), 200, content, response.raw_headers)

    def redacted(self, content: bytes) -> bytes:
        """Some servers repeat a key that they refuse, and this one is not the caller's to see."""
        for secret in self._secrets:
            content = content.replace(secret, b"[redacted]")
        return content

    def redacted_headers(self, response: aiohttp.ClientResponse) -> RawHeaders:
        """A redirect repeats the URL."""
        return [(name, self.redacted(value)) for name, value in response.raw_headers]


def _root(url: URL, api: str) -> URL:
    """TypeSafe's base URL leaves out `/v1` and OpenAI's includes it. People mix the two up."""
    path = url.path.rstrip("/")
    while path.endswith("/v1/v1"):
        path = path.removesuffix("/v1")
    if not path.endswith("/v1") and (api == "systemone" or not path):
        path += "/v1"
    return url.with_path(path, keep_query=True)
