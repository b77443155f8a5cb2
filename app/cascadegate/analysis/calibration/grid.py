"""The bars that are tried. They are fixed before any answer is seen, which is what lets one bound cover them all."""

from bisect import bisect_left

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from cascadegate.budget.grid import Array
from cascadegate.gates.bars import Bar
from cascadegate.reasons import Kind

_DOUBTS = (0.005, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5)
_LEVELS = (
    1,
    0.9999,
    0.999,
    0.995,
    0.99,
    0.98,
    0.97,
    0.95,
    0.925,
    0.9,
    0.85,
    0.8,
    0.75,
    0.7,
    0.6,
    0.5,
    0.4,
    0.3,
    0.2,
    0.1,
    0,
)


class Setting(Struct, frozen=True):
    """One fixed bar, as the config has it."""

    key: str
    value: float | tuple[float, float]

    def __str__(self) -> str:
        return f"[{self.value[0]:g}, {self.value[1]:g}]" if isinstance(self.value, tuple) else f"{self.value:g}"

    @property
    def width(self) -> float:
        """How much it escalates."""
        return self.value[1] - self.value[0] if isinstance(self.value, tuple) else self.value

    def within(self, other: "Setting") -> bool:
        """It accepts nothing that the other rejects."""
        if isinstance(self.value, tuple) and isinstance(other.value, tuple):
            return self.value[0] <= other.value[0] and self.value[1] >= other.value[1]
        return self.width >= other.width


def current(kind: Kind, bar: Bar) -> Setting | None:
    value = getattr(bar, key := _key(kind))
    return None if value is None else Setting(key, value)


def symmetric(kind: Kind, bar: Bar) -> list[Setting]:
    """The strictest first. A band lies around the question's `thresholds`."""
    if kind != "noul":
        return [Setting(_key(kind), level) for level in _LEVELS]
    first, last = bar.agreement.thresholds[0], bar.agreement.thresholds[-1]
    return [Setting("band", (round(2 * one * first, 6), round(1 - 2 * one * (1 - last), 6))) for one in _DOUBTS]


def candidates(kind: Kind, bar: Bar) -> list[Setting]:
    settings = symmetric(kind, bar)
    if bands := [one.value for one in settings if isinstance(one.value, tuple)]:
        settings = [Setting("band", (low, high)) for low, _ in bands for _, high in bands]
    if (own := current(kind, bar)) and own not in settings:
        settings.append(own)
    return sorted(settings, key=lambda one: -one.width)


def accepted(setting: Setting, bar: Bar, values: Array) -> Array:
    """Which of the sorted values pass. The proxy's own ruling finds the edges of the run that it rejects."""
    alone = replace(replace(bar, band=None, min_confidence=None, min_score=None), **{setting.key: setting.value})
    sound = values[: values.searchsorted(np.nan)]

    def passes(value: float) -> bool:
        return alone.ruling(value, value) is None

    middle = bisect_left(sound, sum(setting.value) / 2) if isinstance(setting.value, tuple) else 0
    mask = np.zeros(len(values), bool)
    mask[: bisect_left(sound, True, hi=middle, key=lambda value: not passes(value))] = True
    mask[bisect_left(sound, True, lo=middle, key=passes) : len(sound)] = True
    return mask


def _key(kind: Kind) -> str:
    return {"noul": "band", "completion": "min_score"}.get(kind, "min_confidence")
