"""The geometry of the charts. Positions and sizes are percentages, so a chart fits any width and its text stays put."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from cascadegate.records import Step
from cascadegate.store.rows import Tally

_EVEN_BINS = 20


class Window(NamedTuple):
    """The time that a chart covers."""

    start: float
    minutes: int
    """Of one column."""
    columns: int

    @property
    def end(self) -> float:
        return self.start + 60 * self.minutes * self.columns


class Column(NamedTuple):
    x: float
    width: float
    tally: Tally


class Timeline(NamedTuple):
    window: Window
    columns: list[Column]


class Bin(NamedTuple):
    edge: float
    agreed: int
    differed: int
    unseen: int = 0


class ScorePlot(NamedTuple):
    caption: str
    bins: list[Bin]
    bars: list[float]

    @property
    def tallest(self) -> int:
        return max(one.agreed + one.differed + one.unseen for one in self.bins)

    def x(self, score: float) -> float:
        """Bins are drawn equally wide, though those of the error budget narrow towards 1."""
        edges = [*(one.edge for one in self.bins), 1.0]
        at = min(bisect_right(edges, score), len(self.bins)) - 1
        return 100 * min(1, (at + (score - edges[at]) / (edges[at + 1] - edges[at])) / len(self.bins))


def window_since(first: float, now: float) -> Window:
    """Reaches back to `first` in 10 to 60 columns of a round size."""
    span = max(0.0, now - first) / 60
    minutes = next((size for size in (1, 2, 5, 10, 15) if span < 58 * size), 30)
    last = int(now // 60 // minutes)
    columns = max(10, last - int(first // 60 // minutes) + 1)
    return Window((last + 1 - columns) * minutes * 60, minutes, columns)


def timeline(window: Window, tallies: Iterable[Tally]) -> Timeline:
    width = 100 / window.columns
    shown = (one for one in tallies if window.start <= one.start < window.end)
    return Timeline(
        window, [Column((one.start - window.start) / 60 / window.minutes * width, width, one) for one in shown]
    )


def even_bins(steps: Sequence[Step], *, by_level: bool) -> list[Bin]:
    counts = [{"agrees": 0, "differs": 0, "unseen": 0} for _ in range(_EVEN_BINS)]
    for step in steps:
        if (value := step.level if by_level else step.score) is not None:
            of_bin = counts[max(0, min(int(value * _EVEN_BINS), _EVEN_BINS - 1))]
            of_bin[step.comparison if step.comparison in ("agrees", "differs") else "unseen"] += 1
    return [Bin(at / _EVEN_BINS, *count.values()) for at, count in enumerate(counts)]
