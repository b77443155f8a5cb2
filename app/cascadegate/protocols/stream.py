import re
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable

from cascadegate.errors import BackendError
from cascadegate.jsontext import Json, decode
from cascadegate.protocols import sse
from cascadegate.reasons import Reason

_MAY_BE_WITHHELD = re.compile(rb'\[DONE\]|"usage"(?!: ?null)')
_LONGEST_BACKLOG = 64


class Assembler(ABC):
    """Folds one API's events into the reply that an unstreamed call would have given."""

    events = 0
    doomed = False
    """The gate is sure to reject the answer, whatever follows."""
    failed = False
    """The backend sent an error frame of its own."""

    @property
    @abstractmethod
    def finished(self) -> bool: ...

    @abstractmethod
    def add(self, event: Json) -> bool:
        """Takes an event, and says whether the caller should get it. Only one with usage may be withheld."""

    @abstractmethod
    def result(self) -> Json: ...


class Stream:
    """A backend's events: handed on as they come, and assembled in batches, which takes less CPU."""

    def __init__(self, read: Callable[[], Awaitable[bytes]], close: Callable[[], None], assembler: Assembler) -> None:
        self.on_close = [close]
        self.failure: Reason | None = None
        """Why the assembled answer cannot be trusted to be whole."""
        self._read = read
        self._assembler = assembler
        self._buffer = sse.EventBuffer()
        self._backlog: list[bytes] = []
        self._ended = False

    @property
    def assembler(self) -> Assembler:
        """With every event that has been read."""
        self._catch_up()
        return self._assembler

    async def read(self) -> bytes:
        """The next whole events, or nothing at the end. Raises if the answer was left unfinished."""
        while not self._ended:
            try:
                chunk = await self._read()
            except BackendError as error:
                if not self.assembler.finished:
                    self.failure = error.reason
                    raise
                chunk = b""
            # The last event may lack its blank line.
            whole = self._buffer.feed(chunk or b"\n\n")
            if chunk and not whole:
                continue
            if chunk and len(self._backlog) < _LONGEST_BACKLOG and not _MAY_BE_WITHHELD.search(whole):
                self._backlog.append(whole)
                return whole
            self._catch_up()
            kept = list(filter(self._take, sse.events_in(whole)))
            self._ended = self._ended or not chunk
            if kept:
                return b"\n\n".join(kept) + b"\n\n"
        if self.assembler.failed:
            self.failure = "backend_error"
        elif not self.assembler.finished:
            self.failure = "cut_off"
            raise BackendError(self.failure, "the stream ended with no finish reason")
        return b""

    def close(self) -> None:
        while self.on_close:
            self.on_close.pop()()

    def _catch_up(self) -> None:
        for event in sse.events_in(b"".join(self._backlog)):
            self._take(event)
        self._backlog.clear()

    def _take(self, event: bytes) -> bool:
        data = sse.data_of(event)
        if self._ended or not data:
            return not self._ended
        if data.startswith(b"[DONE]"):
            self._ended = True
            return self._assembler.finished or self._assembler.failed
        try:
            self._assembler.events += 1
            return self._assembler.add(decode(data))
        except (ValueError, TypeError, AttributeError, KeyError, RecursionError):
            self.failure = "bad_reply"
            return True
