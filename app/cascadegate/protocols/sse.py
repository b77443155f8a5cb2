"""Server-sent events, as bytes: decoding them first would let U+2028 pass for a line break."""

from cascadegate.jsontext import Json, encode

DONE = b"data: [DONE]\n\n"
KEEP_ALIVE = b": waiting\n\n"


def frame(payload: Json, event: str | None = None) -> bytes:
    name = f"event: {event}\n".encode() if event else b""
    return b"%sdata: %s\n\n" % (name, encode(payload))


def data_of(event: bytes) -> bytes | None:
    if event.startswith(b"data: ") and b"\n" not in event:
        return event[6:]
    lines = [line[5:].removeprefix(b" ") for line in event.split(b"\n") if line.startswith(b"data:")]
    return b"\n".join(lines) if lines else None


def events_in(whole: bytes) -> list[bytes]:
    return [event for part in whole.split(b"\n\n") if (event := part.strip(b"\n"))]


class EventBuffer:
    """Gives a byte stream back as runs of whole events, wherever its reads happen to end."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._after_cr = False

    def feed(self, chunk: bytes) -> bytes:
        if not chunk:
            return b""
        if self._after_cr:
            chunk = chunk.removeprefix(b"\n")
        self._after_cr = chunk.endswith(b"\r")
        if b"\r" in chunk:
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if not self._buffer and chunk.endswith(b"\n\n"):
            return chunk
        searched = max(0, len(self._buffer) - 1)
        self._buffer += chunk
        end = self._buffer.rfind(b"\n\n", searched)
        if end < 0:
            return b""
        whole = bytes(self._buffer[: end + 2])
        del self._buffer[: end + 2]
        return whole
