"""Everything that outlives one request, and the way in and out for each."""

import asyncio
import time
from collections.abc import Sequence

from cascadegate.backends.backend import Backend
from cascadegate.backends.transport import Transport
from cascadegate.cascade.books import SETTLE_SECONDS, Books
from cascadegate.cascade.caller import Caller
from cascadegate.cascade.keeper import Keeper
from cascadegate.cascade.ladder import Climb
from cascadegate.cascade.router import Router
from cascadegate.cascade.settlement import Settlement
from cascadegate.cascade.tasks import Task, Tasks
from cascadegate.cascade.transcripts import Vault
from cascadegate.cascade.visit import Visit
from cascadegate.config.settings import Settings
from cascadegate.protocols.base import Call
from cascadegate.records import Decision, is_request_id, time_of
from cascadegate.store.store import Store
from cascadegate.telemetry.log import RequestLog
from cascadegate.telemetry.metrics import Metrics


class Cascade:
    def __init__(
        self, settings: Settings, store: Store, transport: Transport, metrics: Metrics, log: RequestLog
    ) -> None:
        self.metrics = metrics
        self.log = log
        self.in_flight = 0
        self.transport = transport
        self.tasks = Tasks(settings.store.max_tasks, keep_text=settings.store.keep_text)
        self.keeper = Keeper(store, self.tasks, metrics)
        self.vault = Vault(self.keeper)
        self._books = Books(self.keeper, transport, metrics, log)
        self._retired: list[Backend] = []
        self.router = Router(settings, self.transport, store.shelf)
        self._adopt()

    @property
    def settings(self) -> Settings:
        return self.router.settings

    def reconfigure(self, settings: Settings) -> None:
        """Raises `ConfigError` and changes nothing if the settings cannot be used. Requests in flight keep the old."""
        running = self.router.backends
        self.router = Router(settings, self.transport, self.keeper.store.shelf, running)
        self._retired += [one for name, one in running.items() if self.router.backends.get(name) is not one]
        self._adopt()

    def begin(self, request_id: str, call: Call, caller: Caller) -> Climb:
        """The climb must be passed to `finish`, however it ends."""
        visit = Visit(request_id, call, caller, self.router.match(call, caller), self.metrics)
        return Climb(visit, self.tasks, self.transport)

    def finish(self, climb: Climb, status: int | None) -> None:
        """`status` is None when the caller went away first."""
        try:
            climb.flagship.end_stream()
            self._remember(climb)
        finally:
            if climb.end_lead:
                climb.end_lead()
        outcome, reason = climb.verdict() if status else ("cancelled", None)
        self._books.add(Settlement(climb, outcome, reason, status or 499, self.tasks))

    async def recall(self, request_id: str) -> Decision | None:
        """Raises `StoreError` if the store is down."""
        if not is_request_id(request_id):
            return None
        await self._books.settled(request_id)
        await self.keeper.flush()
        store = self.keeper.store
        # The worker that served a young request may not have written it yet.
        while (decision := await store.call(store.decision, request_id)) is None:
            if abs(time.time() - time_of(request_id)) > SETTLE_SECONDS:
                break
            await asyncio.sleep(0.1)
        return decision

    async def task(self, key: str) -> Task | None:
        if task := self.tasks.find(key):
            return task
        stored = await self.keeper.store.call(self.keeper.store.task, key)
        return self.tasks.restore(stored) if stored else None

    async def close_retired(self) -> None:
        """Frees the models that a reload dropped, once nothing uses them."""
        for backend in [backend for backend in self._retired if not backend.health.in_flight]:
            self._retired.remove(backend)
            await asyncio.to_thread(backend.close)

    async def close(self) -> None:
        await self._books.close()
        await self.keeper.flush()
        for backend in (*self.router.backends.values(), *self._retired):
            await asyncio.to_thread(backend.close)

    def _adopt(self) -> None:
        self.keeper.on_evictions = self._evict if any(route.cache for route in self.router.routes.values()) else None
        self.metrics.declare(self.settings)
        self.router.preload()

    def _remember(self, climb: Climb) -> None:
        if cache := climb.visit.route.cache:
            for progress in climb.items:
                served = progress.served
                lasting = served and not served.answer.fault and served.reason != "flagship_error"
                if served and lasting and progress.cache_key and progress.outcome != "cached":
                    cache.put(progress.cache_key, served)

    def _evict(self, condemned: Sequence[tuple[bytes, float]]) -> None:
        for cache in filter(None, (route.cache for route in self.router.routes.values())):
            for key, at in condemned:
                cache.evict(key, stored_before=at)
