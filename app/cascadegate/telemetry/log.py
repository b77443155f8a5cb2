"""One JSON line for each request on standard output, and messages for the operator on standard error."""

import logging
import os
import re
import sys
import threading
import time
import traceback
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from cascadegate.errors import SafeToShow
from cascadegate.jsontext import encode
from cascadegate.reasons import Outcome, Reason
from cascadegate.records import Decision

logger = logging.getLogger("cascadegate")

_TRACEPARENT = re.compile(rb"[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}")
_MOST_UNWRITTEN = 20_000
_WRITE_EVERY = 0.05
_ATOMIC_WRITE = 4096
_WARN_EVERY = 10
_warned_at: dict[str, float] = {}


def configure() -> None:
    logging.basicConfig(stream=sys.stderr, format="%(message)s", level=logging.WARNING)
    logger.setLevel(logging.INFO)


def warn(what: str, error: BaseException) -> None:
    """An unknown error's own text may quote a request, so only its type and its place are given."""
    if time.monotonic() - _warned_at.get(what, -_WARN_EVERY) < _WARN_EVERY:
        return
    _warned_at[what] = time.monotonic()
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    places = [f" at {os.path.basename(one.filename)}:{one.lineno}" for one in traceback.extract_tb(error.__traceback__)]
    known = isinstance(error, SafeToShow)
    logger.warning("%s: %s", what, error if known else type(error).__name__ + "".join(places[-1:]))


class RequestLog:
    """Lines are written by a thread, so that a slow reader of the log cannot stall requests."""

    def __init__(self, descriptor: int = 1) -> None:
        self._descriptor = descriptor
        self._lines: deque[bytes] = deque(maxlen=_MOST_UNWRITTEN)
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, name="log", daemon=True)
        self._thread.start()

    def request(
        self,
        decision: Decision,
        outcomes: Mapping[Outcome, int],
        escalations: Mapping[tuple[str, Reason], int],
        traceparent: bytes | None,
    ) -> None:
        calls = [
            {
                "backend": spend.backend,
                "model": spend.model,
                "purpose": spend.purpose,
                "ms": int(spend.seconds * 1e5) / 100,
                "tokens": spend.input_tokens + spend.output_tokens,
                "error": spend.error,
            }
            for spend in decision.spends[:16]
        ]
        fields = {
            "route": decision.route,
            "api": decision.api,
            "outcome": decision.outcome,
            "reason": decision.reason,
            "ms": int(decision.seconds * 1e5) / 100,
            "items": outcomes,
            "escalations": [
                {"backend": key[0], "reason": key[1], "items": count} for key, count in escalations.items()
            ],
            "calls": calls,
            "cost_usd": decision.cost,
        }
        self.write("request", decision.id, decision.status, traceparent, fields)

    def write(
        self, event: str, request_id: str, status: int, traceparent: bytes | None, fields: dict[str, Any]
    ) -> None:
        line = {"time": datetime.now(UTC), "event": event, "request_id": request_id, "status": status, **fields}
        if traceparent and _TRACEPARENT.fullmatch(traceparent):
            line["traceparent"] = traceparent.decode()
        self._lines.append(encode(line))

    def close(self) -> None:
        self._closed.set()
        self._thread.join(timeout=2)

    def _run(self) -> None:
        while not self._closed.wait(_WRITE_EVERY):
            self._flush()
        self._flush()

    def _flush(self) -> None:
        # Workers share the descriptor, and only a short write to a pipe is never interleaved with another.
        while self._lines:
            block = bytearray(self._lines.popleft() + b"\n")
            while self._lines and len(block) + len(self._lines[0]) < _ATOMIC_WRITE:
                block += self._lines.popleft() + b"\n"
            with suppress(OSError):
                while block:
                    del block[: os.write(self._descriptor, block)]
