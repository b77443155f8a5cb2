"""Long pure-Python work, run so that it does not hold up the event loop."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
Pause = Callable[[], None]
"""Work calls this at least every millisecond. It raises once nobody waits for the result."""

_TURN_SECONDS = 0.0002
# More threads would only compete with the loop for the GIL.
_threads = ThreadPoolExecutor(2, thread_name_prefix="quotes")


def no_pause() -> None:
    pass


async def off_the_loop(work: Callable[[Pause], T]) -> T:
    abandoned = threading.Event()
    resumed = time.monotonic()

    def pause() -> None:
        nonlocal resumed
        if abandoned.is_set():
            raise CancelledError
        # Otherwise the loop would wait out the interpreter's 5 ms switch interval after each of its system calls.
        if time.monotonic() - resumed > _TURN_SECONDS:
            time.sleep(1e-6)
            resumed = time.monotonic()

    try:
        return await asyncio.get_running_loop().run_in_executor(_threads, work, pause)
    finally:
        abandoned.set()
