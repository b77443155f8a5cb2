import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

STRIDE = 128


def paced(things: Iterable[T]) -> Iterator[T]:
    """Lets other threads run during a long loop. Python would make each of them wait 5 ms for the GIL."""
    for count, thing in enumerate(things, 1):
        yield thing
        if count % STRIDE == 0:
            time.sleep(0)
