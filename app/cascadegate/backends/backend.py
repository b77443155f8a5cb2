import asyncio
import time
from collections.abc import Mapping, Sequence
from typing import Any

from cascadegate.backends.encoder import EncoderEngine
from cascadegate.backends.engine import Engine
from cascadegate.backends.health import Health
from cascadegate.backends.loader import Loader
from cascadegate.config.backends import BackendConfig, Price
from cascadegate.errors import BackendError, NotAsked
from cascadegate.protocols.messages import Query, Reply
from cascadegate.reasons import Api
from cascadegate.records import Lesson


class Backend:
    """A named model: its engine for each API, behind a concurrency cap and a timeout."""

    def __init__(
        self, name: str, config: BackendConfig, engines: Mapping[Api, Engine], loader: Loader[Any] | None = None
    ) -> None:
        self.name = name
        self.config = config
        self.engines = engines
        self.loader = loader
        self.price = config.price or Price()
        self.health = Health()
        self._slots = asyncio.Semaphore(config.max_concurrency) if config.max_concurrency else None

    async def ask(self, query: Query, seconds: float, *, queue: bool) -> Reply:
        """Without `queue`, a full backend fails at once. A live stream keeps its slot until it is closed."""
        if (engine := self.engines.get(query.api)) is None:
            raise NotAsked("unsupported", f"{self.name} does not take {query.api} requests")
        if self._slots and not queue and self._slots.locked():
            raise NotAsked("busy")
        started = time.monotonic()
        try:
            async with asyncio.timeout(seconds):
                reply = await self._ask_in_turn(engine, query)
        except NotAsked:
            raise
        except (BackendError, TimeoutError) as error:
            failure = (
                error if isinstance(error, BackendError) else BackendError("timeout", f"no reply in {seconds:.3g} s")
            )
            self.health.report(failure.reason, 0, time.monotonic())
            raise failure from None
        now = time.monotonic()
        self.health.report(reply.failure, now - started, now)
        return reply

    def teach(self, lesson: Lesson, target: Sequence[float], *, human: bool) -> None:
        if isinstance(engine := self.engines["systemone"], EncoderEngine):
            engine.teach(lesson, target, human=human)

    def close(self) -> None:
        if isinstance(engine := self.engines["systemone"], EncoderEngine):
            engine.close()

    async def _ask_in_turn(self, engine: Engine, query: Query) -> Reply:
        if self._slots:
            await self._slots.acquire()
        self.health.begin(time.monotonic())
        reply = None
        try:
            reply = await engine.ask(query)
            if reply.stream and not query.live:
                await reply.drain()
            return reply
        finally:
            if reply and reply.stream:
                reply.stream.on_close.append(self._release)
            else:
                self._release()

    def _release(self) -> None:
        self.health.end()
        if self._slots:
            self._slots.release()
