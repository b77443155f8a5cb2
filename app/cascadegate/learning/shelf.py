"""Where labelled examples are kept, so that they outlive the process and reach other replicas."""

from collections.abc import Collection, Sequence
from typing import Protocol

from msgspec import Struct


class Example(Struct, frozen=True):
    item: str
    """A digest of the state's features. A task keeps one example per item."""
    lesson: bytes
    target: bytes
    human: bool
    """A person's label, which the flagship's never replaces."""


class Version(Struct, frozen=True):
    epoch: str
    """Changes when the task is forgotten and begun again."""
    revision: int
    """Grows with every example, in the order of commits."""


class Shelf(Protocol):
    def add(self, key: str, examples: Sequence[Example], keep: int) -> None:
        """Stores examples, and drops the task's oldest beyond `keep`."""

    def versions(self, keys: Collection[str]) -> dict[str, Version]:
        """Leaves out the tasks that have no examples."""

    def read(self, key: str, after: int, until: int) -> list[Example]:
        """The examples whose revision is above `after` and at most `until`, oldest first."""
