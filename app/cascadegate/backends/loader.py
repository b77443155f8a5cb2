import asyncio
import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, TypeVar

from cascadegate.errors import NotAsked

Model = TypeVar("Model")
logger = logging.getLogger("cascadegate")

_RETRY_SECONDS = 30


class Loader(Generic[Model]):
    """Downloads and loads a model once, in the background."""

    def __init__(self, name: str, load: Callable[[], Model]) -> None:
        self.model: Model | None = None
        self._name = name
        self._load = load
        self._attempt: Future[None] | None = None
        self._failed_at = 0.0
        self._problem = ""

    @property
    def loading(self) -> bool:
        return self._attempt is not None and not self._attempt.done()

    @property
    def failed(self) -> bool:
        return self.model is None and bool(self._problem)

    def start(self) -> None:
        may_retry = self.model is None and not self.loading and time.monotonic() - self._failed_at > _RETRY_SECONDS
        if self._attempt is None or may_retry:
            self._attempt = Future()
            self._attempt.set_running_or_notify_cancel()
            # A daemon, so that a slow download does not hold up shutdown.
            threading.Thread(target=self._run, args=(self._attempt,), name="load-model", daemon=True).start()

    async def wait(self) -> None:
        self.start()
        if self._attempt and self.loading:
            await asyncio.wrap_future(self._attempt)

    def require(self) -> Model:
        if self.model is None:
            self.start()
            raise NotAsked("loading", self._problem or f"{self._name} is still loading")
        return self.model

    def _run(self, attempt: Future[None]) -> None:
        logger.info("Loading %s. It is downloaded first if it is not in the Hugging Face cache.", self._name)
        try:
            self.model = self._load()
            logger.info("Loaded %s.", self._name)
        except BaseException as error:  # A panic in a Rust library is no Exception.
            self._failed_at = time.monotonic()
            self._problem = f"{self._name} could not be loaded ({type(error).__name__})"
            logger.error("%s: %s", self._problem, str(error).partition("\n")[0])
        finally:
            attempt.set_result(None)
