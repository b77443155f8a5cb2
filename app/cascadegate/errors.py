from collections.abc import Sequence
from typing import Any

from cascadegate.reasons import Reason


class SafeToShow(Exception):
    """An error whose text holds no request text, key or URL."""


class ConfigError(SafeToShow):
    """A mistake in the operator's settings. The message starts with the key's path."""


class Refusal(Exception):
    """An error that the proxy itself gives a caller, in the shape of the caller's API."""

    def __init__(self, status: int, code: str, message: str, **extra: Any) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.message = message
        self.extra = extra

    def detached(self) -> "Refusal":
        """A traceback in a local variable is a cycle, which would keep the body in memory until a rare collection."""
        self.__context__ = None
        return self.with_traceback(None)


class InvalidRequest(Refusal):
    """A request body that breaks its API's schema at `location`."""

    def __init__(self, location: Sequence[str | int], problem: str, kind: str = "value_error") -> None:
        where = ".".join(map(str, location))[:200]
        super().__init__(400, kind, f"{where or 'The request body'}: {problem}")
        self.location = location
        self.problem = problem


class BackendError(SafeToShow):
    """A backend gave no usable reply."""

    def __init__(self, reason: Reason, detail: str = "") -> None:
        super().__init__(detail or reason)
        self.reason: Reason = reason


class NotAsked(BackendError):
    """The request never reached the model, so it cost nothing and says nothing about the backend's health."""


class StoreError(SafeToShow):
    """The database is down, locked or full."""


class GateError(SafeToShow):
    """A check or score could not do its work."""
