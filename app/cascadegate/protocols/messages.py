"""What passes between a protocol and a backend."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from cascadegate.errors import BackendError
from cascadegate.jsontext import Json, encode
from cascadegate.protocols.stream import Stream
from cascadegate.reasons import Api, Reason
from cascadegate.records import Lesson

RawHeaders = Sequence[tuple[bytes, bytes]]

COMPLETION = "completion"
"""The id of the one item in a request that is not split."""


class Query(Struct):
    api: Api
    body: Json
    content: bytes | None = None
    """The body as it goes on the wire. It is given when the caller's bytes can pass untouched."""
    content_type: str = "application/json"
    headers: Mapping[str, str] = {}
    search: str = ""
    """The URL's query string."""
    live: bool = False
    """Hand back a stream as it comes, in place of the assembled answer."""
    floor: float = 0.0
    """Stop generating at a token less probable than this."""
    hide_usage: bool = False
    """The proxy asked for a usage chunk that the caller did not."""
    whole_prompt: bool = False
    """Find out, where the server allows it, whether it cut the prompt. If so, the reply has the fault `truncated`."""
    scope: str = ""
    """Keeps what a backend learns on one route and model apart from the rest."""
    partial: "Reply | None" = None
    """Where one query takes several calls: those that have been answered, until all have."""

    def encoded(self) -> bytes:
        if self.content is None:
            self.content = encode(self.body)
        return self.content


class Reply(Struct):
    body: Any = None
    """The decoded JSON, or the assembled stream."""
    status: int = 200
    content: bytes | None = None
    """The bytes that came over the wire."""
    headers: RawHeaders = ()
    stream: Stream | None = None
    """Set until the last event has been read."""
    streamed: bool = False
    broken: Reason | None = None
    """What went wrong in the stream."""
    faults: dict[str, Reason] = {}
    """By item id, what the backend knows to be wrong with its own answers."""
    lessons: dict[str, tuple[Lesson, ...]] = {}
    events: int = 0
    """How many a stream had, which is about its tokens."""
    calls: int = 1

    @property
    def model(self) -> str:
        model = self.body.get("model") if isinstance(self.body, dict) else None
        return model[:128] if isinstance(model, str) else ""

    @property
    def failure(self) -> Reason | None:
        if self.status == 200:
            return None if self.stream or isinstance(self.body, dict) else "bad_reply"
        if self.status in (429, 503, 529):
            return "busy"
        return (
            "backend_error" if self.status == 408 or (self.status >= 500 and self.status != 501) else "backend_refused"
        )

    def reported_usage(self) -> tuple[int, int] | None:
        usage = self.body.get("usage") if isinstance(self.body, dict) else None
        if not isinstance(usage, dict):
            return None
        read: Any = usage.get("prompt_tokens", usage.get("input_tokens"))
        written = usage.get("completion_tokens", usage.get("output_tokens")) or 0
        if type(read) in (int, float) and type(written) in (int, float) and 0 <= read < 1e12 and 0 <= written < 1e12:
            return int(read), int(written)
        return None

    def tokens(self, query: Query) -> tuple[int, int]:
        return self.reported_usage() or (estimate_tokens(len(query.encoded())), self.events)

    async def drain(self) -> None:
        """Reads a stream to its end, or to the point where the gate is sure to reject it."""
        if (stream := self.stream) is None:
            return
        parts = []
        try:
            while not stream.assembler.doomed and (part := await stream.read()):
                parts.append(part)
        finally:
            self.end_stream()
        self.content = b"".join(parts)
        if self.broken:
            raise BackendError(self.broken, "the stream held an error or an unreadable event")

    def end_stream(self) -> None:
        if (stream := self.stream) is None:
            return
        self.stream, self.streamed, self.events = None, True, stream.assembler.events
        try:
            self.body, self.broken = stream.assembler.result(), stream.failure
        except (TypeError, RecursionError):
            self.body, self.broken = {}, "bad_reply"
        if stream.assembler.doomed:
            self.faults[COMPLETION] = "low_score"
        stream.close()


def estimate_tokens(size: int) -> int:
    """For text of `size` bytes."""
    return size // 4
