"""Request bodies, within the stated limits."""

import asyncio
import io
from collections.abc import AsyncIterator, Callable, Mapping

from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive
from zlib_ng import gzip_ng, zlib_ng

from cascadegate.compression import zstd
from cascadegate.config.settings import Limits
from cascadegate.errors import InvalidRequest, Refusal
from cascadegate.jsontext import Json, decode_forgivingly, deeper_than
from cascadegate.protocols.validation import expect

_ZSTD_WINDOW: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 23}
_Unpacker = Callable[[io.BytesIO], io.BufferedIOBase]
_UNPACKERS: dict[bytes, _Unpacker] = {
    b"gzip": gzip_ng.open,
    b"x-gzip": gzip_ng.open,
    b"zstd": lambda file: zstd.ZstdFile(file, options=_ZSTD_WINDOW),
}
_ON_THE_LOOP = 256 << 10
_SMALL = 8 << 10
_MOST_CONTAINERS = 1_000_000
_AS_SQUARE = bytes.maketrans(b"{}", b"[]")
_NOT_IN_OUTLINE = bytes(set(range(256)) - set(b'[]{}"'))
_KEPT_UNMEASURED = 4 << 20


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
    if len(content) > _MOST_CONTAINERS:
        # The start of a body that is all brackets is enough to refuse it.
        _check_outline(content[:_ON_THE_LOOP], limits.json_depth)
        _check_outline(content, limits.json_depth)
    # Counting is the quickest test of a small body.
    brackets = content.count(b"[") + content.count(b"{") if len(content) < _SMALL else len(content)
    try:
        body: Json = decode_forgivingly(content)
        too_deep = brackets > limits.json_depth and deeper_than(body, limits.json_depth)
    except RecursionError:
        too_deep = True
    except ValueError as error:
        raise InvalidRequest((), f"is not valid JSON ({error})", "json_invalid") from None
    if too_deep:
        raise _too_deep(limits.json_depth)
    expect(body, dict)
    return body


def _check_outline(content: bytes, depth: int) -> None:
    """Judges a huge body by its brackets before it is parsed, since two bytes can make an object of sixty."""
    if b"\\" in content:
        content = content.replace(b"\\\\", b"").replace(b'\\"', b"")
    outline = content.translate(_AS_SQUARE, _NOT_IN_OUTLINE).replace(b'""', b"")
    if len(outline) > 4 * _MOST_CONTAINERS or outline.count(b"[") > _MOST_CONTAINERS:
        raise Refusal(413, "body_too_complex", f"The body has more than {_MOST_CONTAINERS:,} opening brackets.")
    if (run := outline.find(b"[" * (depth + 1))) >= 0 and outline.count(b'"', 0, run) % 2 == 0:
        raise _too_deep(depth)


async def _decompress(content: bytes, encoding: bytes, limit: int) -> bytes:
    if (unpack := _UNPACKERS.get(encoding)) is None:
        raise Refusal(415, "unsupported_encoding", "Content-Encoding must be gzip or zstd, in one layer.")
    try:
        plain = unpack(io.BytesIO(content)).read(_ON_THE_LOOP) if len(content) < _ON_THE_LOOP else None
        if plain is None or len(plain) == _ON_THE_LOOP:
            plain = await asyncio.to_thread(_read_within, unpack, content, limit)
    except (OSError, EOFError, zlib_ng.error, zstd.ZstdError):  # type: ignore[misc]
        raise Refusal(400, "invalid_encoding", f"The body is not valid {encoding.decode()}.") from None
    if plain is None or len(plain) > limit:
        raise _too_large(limit)
    return plain


def _read_within(unpack: _Unpacker, content: bytes, limit: int) -> bytes | None:
    """A large body is measured before it is kept, so that a bomb takes up no memory."""
    file = unpack(io.BytesIO(content))
    if len(start := file.read(_KEPT_UNMEASURED)) < _KEPT_UNMEASURED:
        return start
    size = len(start)
    while size <= limit and (part := file.read(_ON_THE_LOOP)):
        size += len(part)
    return None if size > limit else unpack(io.BytesIO(content)).read(size)


def _too_deep(depth: int) -> Refusal:
    return Refusal(400, "body_too_deep", f"The body is nested more than {depth} levels deep.")


def _too_large(limit: int) -> Refusal:
    return Refusal(413, "body_too_large", f"The body is larger than {limit:,} bytes, before or after decompression.")
