"""Request bodies, within the stated limits."""

import asyncio
import gzip
import io
import zlib
from collections.abc import AsyncIterator, Mapping

from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive

from cascadegate.compression import zstd
from cascadegate.config.settings import Limits
from cascadegate.errors import InvalidRequest, Refusal
from cascadegate.jsontext import Json, decode_forgivingly, deeper_than
from cascadegate.protocols.validation import expect

_ZSTD_WINDOW: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 23}
_ON_THE_LOOP = 256 << 10
_SMALL = 8 << 10
_MOST_CONTAINERS = 1_000_000


def _piece(message: Message) -> tuple[bytes, bool]:
    if message["type"] == "http.disconnect":
        raise ClientDisconnect
    return message.get("body", b""), message.get("more_body", False)


async def chunks(receive: Receive) -> AsyncIterator[bytes]:
    more = True
    while more:
        chunk, more = _piece(await receive())
        yield chunk


async def read_body(receive: Receive, headers: Mapping[bytes, bytes], limit: int) -> bytes:
    if int(headers.get(b"content-length", 0)) > limit:
        raise _too_large(limit)
    parts, size, more = [], 0, True
    while more:
        chunk, more = _piece(await receive())
        parts.append(chunk)
        if (size := size + len(chunk)) > limit:
            raise _too_large(limit)
    encoding = headers.get(b"content-encoding", b"").strip().lower()
    content = b"".join(parts)
    return content if encoding in (b"", b"identity") else await _decompress(content, encoding, limit)


def parse_object(content: bytes, limits: Limits) -> Json:
    # Counting is the quickest test of a small body. In a huge one it matters: two bytes can make an object of sixty.
    counted = len(content) < _SMALL or len(content) > _MOST_CONTAINERS
    brackets = content.count(b"[") + content.count(b"{") if counted else len(content)
    if brackets > _MOST_CONTAINERS:
        raise Refusal(413, "body_too_complex", f"The body has more than {_MOST_CONTAINERS:,} opening brackets.")
    try:
        body: Json = decode_forgivingly(content)
        too_deep = brackets > limits.json_depth and deeper_than(body, limits.json_depth)
    except RecursionError:
        too_deep = True
    except ValueError as error:
        raise InvalidRequest((), f"is not valid JSON ({error})", "json_invalid") from None
    if too_deep:
        raise Refusal(400, "body_too_deep", f"The body is nested more than {limits.json_depth} levels deep.")
    expect(body, dict)
    return body


async def _decompress(content: bytes, encoding: bytes, limit: int) -> bytes:
    file: io.BufferedIOBase
    if encoding == b"zstd":
        file = zstd.ZstdFile(io.BytesIO(content), options=_ZSTD_WINDOW)
    elif encoding in (b"gzip", b"x-gzip"):
        file = gzip.GzipFile(fileobj=io.BytesIO(content))
    else:
        raise Refusal(415, "unsupported_encoding", "Content-Encoding must be gzip or zstd, in one layer.")
    try:
        parts = [file.read(_ON_THE_LOOP) if len(content) < _ON_THE_LOOP else b""]
        if len(content) >= _ON_THE_LOOP or len(parts[0]) == _ON_THE_LOOP:
            parts += await asyncio.to_thread(_read_up_to, file, limit)
    except (OSError, EOFError, zlib.error, zstd.ZstdError):
        raise Refusal(400, "invalid_encoding", f"The body is not valid {encoding.decode()}.") from None
    if sum(map(len, parts)) > limit:
        raise _too_large(limit)
    return b"".join(parts)


def _read_up_to(file: io.BufferedIOBase, limit: int) -> list[bytes]:
    parts = []
    while limit >= 0 and (part := file.read(1 << 20)):
        parts.append(part)
        limit -= len(part)
    return parts


def _too_large(limit: int) -> Refusal:
    return Refusal(413, "body_too_large", f"The body is larger than {limit:,} bytes, before or after decompression.")
