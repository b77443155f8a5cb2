"""The questions that this process has in memory."""

import threading
from collections import OrderedDict
from dataclasses import dataclass

from cascadegate.learning.arrays import Floats
from cascadegate.learning.model import Model
from cascadegate.learning.shelf import Example, Version
from cascadegate.learning.subject import Kind

MEGABYTE = 1 << 20
MOST_TASKS = 1024
"""With a model, and as many without."""


@dataclass(eq=False)
class Task:
    key: str
    kind: Kind
    options: Floats
    recurs: bool = False
    held: Example | None = None
    """The label of a question that was asked only once, which is not yet worth storing."""
    asked_at: float = 0.0
    model: Model | None = None
    stored: Version | None = None
    fitted: Version | None = None
    fitted_at: float = 0.0
    fit_seconds: float = 0.0
    probation: int = 0
    """Answers still to be withheld, because the gate's bar was earned by a model that has been forgotten."""


class _Tier:
    def __init__(self, room: int) -> None:
        self.entries: OrderedDict[str, tuple[Task, int]] = OrderedDict()
        self._room = room

    def add(self, task: Task) -> None:
        size = task.model.size if task.model else task.options.nbytes
        self.entries[task.key] = task, size
        self._room -= size
        while len(self.entries) > MOST_TASKS or (self._room < 0 and len(self.entries) > 1):
            self.discard(next(iter(self.entries)))

    def discard(self, key: str) -> None:
        if key in self.entries:
            self._room += self.entries.pop(key)[1]


class Tasks:
    """Drops the least recently used. Tasks with a model are kept apart, where one-off questions cannot evict them."""

    def __init__(self, trained_bytes: int = 256 * MEGABYTE, untrained_bytes: int = 32 * MEGABYTE) -> None:
        self._trained, self._untrained = _Tier(trained_bytes), _Tier(untrained_bytes)
        self._lock = threading.Lock()

    def get(self, key: str) -> Task | None:
        with self._lock:
            for tier in (self._trained, self._untrained):
                if key in tier.entries:
                    tier.entries.move_to_end(key)
                    return tier.entries[key][0]
        return None

    def put(self, task: Task) -> None:
        """Adds a task, or accounts for a change of its model."""
        with self._lock:
            self._trained.discard(task.key)
            self._untrained.discard(task.key)
            (self._trained if task.model else self._untrained).add(task)

    def all(self) -> dict[str, Task]:
        with self._lock:
            return {key: task for tier in (self._trained, self._untrained) for key, (task, _) in tier.entries.items()}
