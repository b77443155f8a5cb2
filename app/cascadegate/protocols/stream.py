from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable

from cascadegate.errors import BackendError
from cascadegate.jsontext import Json, decode
from cascadegate.protocols import sse
from cascadegate.reasons import Reason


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
        """Takes an event, and says whether the caller should get it."""

    @abstractmethod
    def result(self) -> Json: ...


class Stream:
    """A backend's events: handed on as they come, and assembled on the way."""

    def __init__(self, read: Callable[[], Awaitable[bytes]], close: Callable[[], None], assembler: Assembler) -> None:
        self.assembler = assembler
        self.on_close = [close]
        self.failure: Reason | None = None
        """Why the assembled answer cannot be trusted to be whole."""
        self._read = read
        self._splitter = sse.EventSplitter()
        self._ended = False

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
            kept = [event for event in self._splitter.feed(chunk or b"\n\n") if self._take(event)]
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

    def _take(self, event: bytes) -> bool:
        data = sse.data_of(event)
        if self._ended or not data:
            return not self._ended
        if data.startswith(b"[DONE]"):
            self._ended = True
            return self.assembler.finished or self.assembler.failed
        try:
            self.assembler.events += 1
            return self.assembler.add(decode(data))
        except (ValueError, TypeError, AttributeError, KeyError, RecursionError):
            self.failure = "bad_reply"
            return True
