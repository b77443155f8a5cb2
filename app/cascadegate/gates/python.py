import asyncio
import inspect
import pkgutil
import threading
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from cascadegate.config.checks import PythonHook
from cascadegate.errors import GateError
from cascadegate.gates.base import Candidate
from cascadegate.gates.hook import Hook
from cascadegate.jsontext import Json, decode, encode

_MOST_THREADS = 16


class PythonFunction(Hook):
    reason = "python"

    def __init__(self, config: PythonHook) -> None:
        try:
            self._function = pkgutil.resolve_name(config.function)
        except Exception as error:
            raise ValueError(f"cannot import {config.function}: {error}") from None
        if not callable(self._function):
            raise ValueError(f"{config.function} is not a function")
        self._is_async = inspect.iscoroutinefunction(self._function)
        self._timeout = config.timeout
        self._threads = asyncio.Semaphore(_MOST_THREADS)

    async def run(self, case: Json, candidate: Candidate) -> Any:
        copy = decode(encode(case))  # The function must not be able to change what is served.
        async with asyncio.timeout(self._timeout):
            result = self._function(copy) if self._is_async else await self._in_a_thread(copy)
            try:
                return await result if inspect.isawaitable(result) else result
            except SystemExit:
                raise GateError("the function raised SystemExit") from None

    async def _in_a_thread(self, case: Json) -> Any:
        await self._threads.acquire()
        future: Future[Any] = Future()
        future.set_running_or_notify_cancel()
        # A thread cannot be stopped. One that hangs keeps its slot, and as a daemon it does not block shutdown.
        threading.Thread(target=self._call, args=(case, future, asyncio.get_running_loop()), daemon=True).start()
        return await asyncio.wrap_future(future)

    def _call(self, case: Json, future: Future[Any], loop: asyncio.AbstractEventLoop) -> None:
        try:
            future.set_result(self._function(case))
        except BaseException as error:  # `sys.exit` in a test runner must not end the proxy.
            future.set_exception(GateError(f"the function raised {type(error).__name__}"))
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(self._threads.release)
