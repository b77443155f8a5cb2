"""Time that passes without being waited for."""

import asyncio
import math
import selectors
import time
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


class VirtualClock(selectors.SelectSelector):
    """Lets the real ladder, with its hedges, timeouts and breakers, run on recorded latencies at full speed.

    While a recorded call is in flight, the clock jumps to the next timer. At any other time the loop waits for real,
    as it must for a `python` or `webhook` check.
    """

    def __init__(self) -> None:
        super().__init__()
        self._now = 1e4
        self._sleepers = 0

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        """The ladder and asyncio both read `time.monotonic`, so that is replaced for as long as `work` runs."""
        real, time.monotonic = time.monotonic, lambda: self._now
        try:
            with asyncio.Runner(loop_factory=lambda: asyncio.SelectorEventLoop(self)) as runner:
                return runner.run(work)
        finally:
            time.monotonic = real

    async def sleep(self, seconds: float) -> None:
        self._sleepers += 1
        try:
            await asyncio.sleep(seconds)
        finally:
            self._sleepers -= 1

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if timeout == 0:
            return super().select(0)
        if timeout and self._sleepers:
            self._now = math.nextafter(self._now + timeout, math.inf)
            return []
        began = time.perf_counter()
        ready = super().select(timeout)
        self._now += time.perf_counter() - began
        return ready
