"""Labels on their way to the shelf."""

from collections import deque

from cascadegate.learning.lesson import CAPACITY
from cascadegate.learning.pace import paced
from cascadegate.learning.shelf import Example, Shelf

BATCH = 512


class Outbox:
    """Any thread may put, and one delivers. While the shelf is out of reach, the oldest labels give way to new ones."""

    def __init__(self, limit: int = 8192) -> None:
        self._waiting: deque[tuple[str, Example]] = deque(maxlen=limit)
        self._undelivered: dict[str, list[Example]] = {}

    def __len__(self) -> int:
        return len(self._waiting) + sum(map(len, self._undelivered.values()))

    def put(self, key: str, example: Example) -> None:
        self._waiting.append((key, example))

    def deliver(self, shelf: Shelf) -> list[str]:
        """Stores one batch, and names its tasks. What an error interrupts is tried again by the next call."""
        if not self._undelivered:
            for _ in paced(range(min(BATCH, len(self._waiting)))):
                key, example = self._waiting.popleft()
                self._undelivered.setdefault(key, []).append(example)
        keys = list(self._undelivered)
        for key in keys:
            shelf.add(key, self._undelivered[key], CAPACITY)
            del self._undelivered[key]
        return keys
