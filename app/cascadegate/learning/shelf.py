"""Where labelled examples are kept, so that they outlive the process and reach other replicas."""

import uuid
from collections import OrderedDict
from collections.abc import Collection, Sequence
from typing import Protocol

from msgspec import Struct


class Example(Struct, frozen=True):
    lesson: bytes
    target: bytes
    human: bool


class Version(Struct, frozen=True):
    epoch: str
    """Changes when the task is forgotten and begun again."""
    revision: int
    """How many examples the task was ever given in this epoch."""


class Shelf(Protocol):
    def add(self, key: str, batch: Sequence[Example], keep: int) -> None:
        """Stores examples. A task keeps its newest `keep` from the flagship, and as many from people."""

    def read(self, key: str) -> list[Example]:
        """The flagship's examples, then people's, each oldest first."""

    def versions(self, keys: Collection[str]) -> dict[str, Version]:
        """Leaves out the tasks that have no examples."""

    def established(self, revision: int, limit: int) -> set[str]:
        """The most recently used of the tasks that have reached this revision."""

    def touch(self, keys: Collection[str]) -> None:
        """Marks tasks as in use, though they gained no examples."""


class MemoryShelf:
    """A shelf for a process that has no database. When it is full, it forgets the task that has waited longest."""

    def __init__(self, capacity: int = 65_536) -> None:
        self._tasks: OrderedDict[str, tuple[Version, list[Example]]] = OrderedDict()
        self._room = capacity

    def add(self, key: str, batch: Sequence[Example], keep: int) -> None:
        version, before = self._tasks.pop(key, (Version(uuid.uuid4().hex, 0), []))
        after = [*before, *batch]
        if len(after) > keep:
            from_flagship = [example for example in after if not example.human]
            after = from_flagship[-keep:] + [example for example in after if example.human][-keep:]
        self._tasks[key] = Version(version.epoch, version.revision + len(batch)), after
        self._room -= len(after) - len(before)
        while self._room < 0:
            self.forget(next(iter(self._tasks)))

    def read(self, key: str) -> list[Example]:
        return self._tasks[key][1] if key in self._tasks else []

    def versions(self, keys: Collection[str]) -> dict[str, Version]:
        return {key: self._tasks[key][0] for key in keys if key in self._tasks}

    def established(self, revision: int, limit: int) -> set[str]:
        return set([key for key, (version, _) in self._tasks.items() if version.revision >= revision][-limit:])

    def touch(self, keys: Collection[str]) -> None:
        for key in self.versions(keys):
            self._tasks.move_to_end(key)

    def forget(self, key: str) -> None:
        self._room += len(self._tasks.pop(key)[1])
