"""The tasks that this process has seen lately, each with its controller and what the store has yet to hear."""

import hashlib
from collections import OrderedDict
from collections.abc import Iterator
from functools import lru_cache

from msgspec import structs

from cascadegate.budget.controller import Controller
from cascadegate.budget.evidence import Complaint, Observation, Summary
from cascadegate.budget.record import Reset
from cascadegate.cascade.route import Route, Rung
from cascadegate.gates.bars import Bar
from cascadegate.jsontext import dumps
from cascadegate.protocols.base import Item
from cascadegate.store.rows import StoredTask, TaskInfo, TaskUpdate, Totals

_MOST_UNSENT_EVENTS = 200_000


class Task:
    __slots__ = ("_controller", "_summary", "events", "info", "key", "resets", "totals", "version")

    def __init__(self, key: str, info: TaskInfo) -> None:
        self.key = key
        self.info = info
        self.version = 0
        """Of the stored row that the controller was last in step with."""
        self.events: list[Observation | Complaint | Reset] = []
        self.resets: list[Reset] = []
        self.totals = Totals()
        self._controller: Controller | None = None
        self._summary: Summary | None = None

    @property
    def controller(self) -> Controller:
        if self._controller is None:
            self._controller = Controller(self.info.terms)
        return self._controller

    @property
    def summary(self) -> Summary | None:
        """Nothing for a fixed bar that is not measured."""
        if self._summary is None and self._controller:
            self._summary = self._controller.summary()
        return self._summary

    def observe(self, event: Observation | Complaint) -> list[Reset]:
        resets = self.controller.replay((event,))
        self.resets += resets
        self._summary = None
        return resets

    def check_out(self) -> TaskUpdate:
        state = self._controller.dump() if self._controller else b""
        update = TaskUpdate(self.key, self.info, self.version, state, self.events, self.totals, self.resets)
        self.events, self.totals, self.resets = [], Totals(), []
        return update

    def check_in(self, version: int, state: bytes | None) -> None:
        """`state` is given when others have changed the task too. What happened here since is replayed onto it."""
        self.version = version
        if state is not None:
            self._controller = Controller.load(self.info.terms, state) if state else None
            self._summary = None
            self.resets = self.controller.replay(self.events) if self.events else []

    def take_back(self, update: TaskUpdate) -> None:
        self.events = update.events + self.events
        self.resets = update.resets + self.resets
        self.totals.add(update.totals)


class Tasks:
    def __init__(self, limit: int, *, keep_text: bool) -> None:
        self.limit = limit
        self.keep_text = keep_text
        self.changed: dict[str, Task] = {}
        self.unsent_events = 0
        self._tasks: OrderedDict[str, Task] = OrderedDict()

    def __iter__(self) -> Iterator[Task]:
        return iter(list(self._tasks.values()))

    def find(self, key: str) -> Task | None:
        return self._tasks.get(key)

    def of(self, route: Route, rung: Rung, bar: Bar, item: Item, model: str) -> Task:
        pooled = route.pools_tasks
        key = _key(rung.scope, bar.identity, model, b"" if pooled else item.identity)
        if task := self._tasks.get(key):
            self._tasks.move_to_end(key)
            return task
        question = dumps(item.question) if self.keep_text and item.question and not pooled else None
        name = f"every {item.kind}" if pooled else item.id[:80]
        terms = structs.replace(bar.terms, calibrated=rung.learns and route.gate.own_probability_only)
        info = TaskInfo(route.name, rung.backend.name, model, name, item.kind, terms, bar.fixed, question)
        return self._add(Task(key, info))

    def restore(self, stored: StoredTask) -> Task:
        if task := self._tasks.get(stored.key):
            return task
        task = Task(stored.key, stored.info)
        task.check_in(stored.version, stored.state)
        return self._add(task)

    def observe(self, task: Task, event: Observation | Complaint) -> None:
        resets = task.observe(event)
        # While the store is down the controller keeps learning. Only its news for other replicas is bounded.
        if self.unsent_events < _MOST_UNSENT_EVENTS and task.key in self._tasks:
            self.unsent_events += 1
            task.events.append(event)
        task.events += resets
        self.touch(task)

    def touch(self, task: Task) -> None:
        if self._tasks.get(task.key) is task:
            self.changed[task.key] = task

    def _add(self, task: Task) -> Task:
        self._tasks[task.key] = task
        while len(self._tasks) > self.limit:
            self.changed.pop(self._tasks.popitem(last=False)[0], None)
        return task


@lru_cache(maxsize=8192)
def _key(rung: str, bar: str, model: str, identity: bytes) -> str:
    return hashlib.sha256(f"{rung}\0{bar}\0{model}\0".encode() + identity).hexdigest()[:16]
