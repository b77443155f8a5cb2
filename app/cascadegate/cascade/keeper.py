"""Carries what requests leave behind to the store, off the request path, and brings back what other replicas found."""

import asyncio
import time
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress

from cascadegate.cascade.tasks import Task, Tasks
from cascadegate.errors import StoreError
from cascadegate.records import Decision
from cascadegate.store import journal
from cascadegate.store.rows import Batch, Entry, Sealed, Totals
from cascadegate.store.store import Store
from cascadegate.telemetry.log import warn
from cascadegate.telemetry.metrics import Metrics

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.25, 2.0
_PAUSE_PER_SECOND_OF_WORK = 20
_PRUNE_EVERY = 30
_MOST_QUEUED_BYTES = 16 << 20
_MOST_NEW_TASKS = 64
_FOLLOW_EVERY, _FOLLOW_BACK, _MOST_FOLLOWED = 1.0, 60, 32
_COUNTED_RESETS = {"worsened": "drift", "local_model": "model", "flagship_model": "model"}


class Keeper:
    def __init__(self, store: Store, tasks: Tasks, metrics: Metrics) -> None:
        self.store = store
        self.up = True
        self.on_evictions: Callable[[list[tuple[bytes, float]]], None] | None = None
        """Called with the cache keys that feedback has condemned lately, on any replica, and when."""
        self._tasks = tasks
        self._metrics = metrics
        self._queue: deque[Entry | Sealed] = deque()
        self._queued_bytes = 0
        self._routes: defaultdict[str, Totals] = defaultdict(Totals)
        self._lock = asyncio.Lock()
        self._restored = False
        self._evictions_read_at = time.time()
        self._followed_at = time.time()
        self._work_seconds = 0.0

    def add(self, decision: Decision) -> None:
        local = sum(item.outcome in ("local", "cached") for item in decision.items)
        self._routes[decision.route].add(Totals(len(decision.items), local, decision.cost, decision.baseline))
        self.enqueue(journal.entry(decision))

    def enqueue(self, row: Entry | Sealed) -> None:
        self._queue.append(row)
        self._queued_bytes += len(row.payload) + 200
        while self._queued_bytes > _MOST_QUEUED_BYTES and len(self._queue) > 1:
            self._queued_bytes -= len(self._queue.popleft().payload) + 200
            self._metrics.store_dropped.inc()

    async def run(self) -> None:
        prune_at = 0.0
        while True:
            pause = min(_LONGEST_PAUSE, max(_SHORTEST_PAUSE, self._work_seconds * _PAUSE_PER_SECOND_OF_WORK))
            await asyncio.sleep(pause)
            # A write that has begun must be seen through, or its evidence would be sent twice.
            await asyncio.shield(self.flush())
            if self.up and time.monotonic() > prune_at:
                prune_at = time.monotonic() + _PRUNE_EVERY
                with suppress(StoreError):
                    await self.store.call(self.store.prune)

    async def flush(self) -> None:
        async with self._lock:
            try:
                await self._restore()
                await self._write()
                await self._follow()
                await self._read_evictions()
                self.up = True
            except Exception as error:
                if self.up:
                    warn("The store is not taking writes; requests are still served", error)
                self.up = False
            self._metrics.store_up.set(self.up)

    async def _restore(self) -> None:
        if not self._restored:
            for stored in reversed(await self.store.call(self.store.tasks, self._tasks.limit)):
                self._tasks.restore(stored)
            self._restored = True

    async def _write(self) -> None:
        changed = self._changed_tasks()
        if not (changed or self._queue or self._routes):
            if not self.up:
                await self.store.call(self.store.ping)
            return
        batch = Batch(list(self._queue), [], dict(self._routes))
        self._queue.clear()
        self._routes.clear()
        self._queued_bytes = self._tasks.unsent_events = 0
        self._work_seconds = 0.0
        for task in changed:
            began = time.perf_counter()
            batch.tasks.append(task.check_out())
            self._work_seconds += time.perf_counter() - began
            if len(batch.tasks) % 32 == 0:
                await asyncio.sleep(0)
        try:
            results = await self.store.call(self.store.write, batch)
        except StoreError:
            self._take_back(batch, changed)
            raise
        for task in changed:
            merged = results[task.key]
            task.check_in(merged.version, merged.state)
            for cause in filter(None, (_COUNTED_RESETS.get(reset.cause) for reset in merged.resets)):
                self._metrics.resets(task.info.route, cause).inc()

    def _changed_tasks(self) -> list[Task]:
        """Most tasks with a single item never see a second, so a flood of them is written only in part."""
        changed, self._tasks.changed = self._tasks.changed.values(), {}
        new = [task for task in changed if not task.version and task.totals.items <= 1]
        return [task for task in changed if task.version or task.totals.items > 1] + new[:_MOST_NEW_TASKS]

    def _take_back(self, batch: Batch, changed: list[Task]) -> None:
        newer, self._queued_bytes = list(self._queue), 0
        self._queue.clear()
        for row in (*batch.rows, *newer):
            self.enqueue(row)
        for route, totals in batch.routes.items():
            self._routes[route].add(totals)
        for task, update in zip(changed, batch.tasks, strict=True):
            task.take_back(update)
            self._tasks.unsent_events += len(update.events)
            self._tasks.touch(task)

    async def _follow(self) -> None:
        """A write brings back only the tasks in it. Without this, an idle replica would keep a bar that was revoked."""
        if (now := time.time()) - self._followed_at < _FOLLOW_EVERY:
            return
        versions = await self.store.call(self.store.task_versions, self._followed_at - _FOLLOW_BACK)
        known = {key: task.version for key in versions if (task := self._tasks.find(key))}
        behind = [key for key in versions if known.get(key) != versions[key] and key not in self._tasks.changed]
        for key in behind[:_MOST_FOLLOWED]:
            if stored := await self.store.call(self.store.task, key):
                task = self._tasks.restore(stored)
                if task.version != stored.version:
                    task.check_in(stored.version, stored.state)
        self._followed_at = now

    async def _read_evictions(self) -> None:
        if self.on_evictions:
            now = time.time()
            # The overlap covers a slow commit, and clocks that differ a little.
            self.on_evictions(await self.store.call(self.store.evictions, self._evictions_read_at - 5))
            self._evictions_read_at = now
