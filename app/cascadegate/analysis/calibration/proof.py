"""Which bars the cases can defend, and how many cases it would take."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from cascadegate.analysis.calibration import bounds, grid
from cascadegate.analysis.calibration.grid import Setting
from cascadegate.analysis.calibration.sheets import Columns
from cascadegate.budget.grid import Array
from cascadegate.gates.bars import Bar

_USEFUL_SHARE = 0.1
_GROWTH = 1.05 ** np.arange(1, 240)


class Goal(Struct, frozen=True):
    max_error: float
    """Of all answers, as in the config."""
    max_miss: float
    max_local_error: float | None = None


class Proof:
    """Counts and bounds for each of `settings`, in their order."""

    def __init__(self, columns: Columns, settings: Sequence[Setting], bar: Bar, goal: Goal, rivals: int = 1) -> None:
        """`rivals` is the number of backends that are chosen among."""
        self._settings = settings
        self.goal = goal
        self.sided = bar.terms.sided
        self._risk = bounds.RISK / (len(settings) * rivals)
        self.cases = len(columns.value)
        # A noul has two sides even where the cases show one.
        self._outcomes = np.bincount(columns.truth + 1, minlength=3)[1:]
        local, wrong_yes, missed = [], [], []
        for setting in settings:
            mask = grid.accepted(setting, bar, columns.value)
            shipped_wrong = mask & columns.wrong
            local.append(mask.sum())
            wrong_yes.append((shipped_wrong & columns.says_yes).sum())
            missed.append(np.bincount(columns.truth[shipped_wrong] + 1, minlength=len(self._outcomes) + 1))
        self.local, self.wrong_yes = np.array(local), np.array(wrong_yes)
        self.wrong, self._missed = np.sum(missed, axis=1), np.array(missed)[:, 1:]
        self.error_bound = bounds.upper(self.wrong, self.cases, self._risk)
        self.local_error_bound = bounds.upper(self.wrong, self.local, self._risk)
        self.acceptable = self._proven(1.0)

    @property
    def promising(self) -> Array:
        """Bars that would do if the rates seen were the true ones."""
        goal = self.goal
        rates_fit = (self.wrong < goal.max_error * self.cases) & (
            self.wrong < (goal.max_local_error or 0.5) * self.local
        )
        misses_fit = (self._missed < goal.max_miss * self._outcomes).all(axis=1) if self.sided else ~self._starves(1.0)
        fits: Array = rates_fit & misses_fit
        return fits

    @property
    def lacks_a_side(self) -> bool:
        return self.sided and not self._outcomes.all()

    def best(self, allowed: Array) -> int | None:
        """The most local answers, then the fewest errors, then the narrowest band."""
        return max(
            map(int, np.flatnonzero(allowed)),
            key=lambda at: (self.local[at], -self.wrong[at], -self._settings[at].width),
            default=None,
        )

    def fewest_cases(self) -> int:
        """What the bound takes when no answer at all is wrong."""
        strictest = min(self.goal.max_error, self.goal.max_local_error or 1)
        return math.ceil(math.log(self._risk) / math.log1p(-strictest))

    def cases_needed(self) -> tuple[int, int] | None:
        """How many cases with the same rates would defend a bar that answers notably more, and which bar."""
        useful = self.promising & (self.local >= (self.local * self.acceptable).max() + _USEFUL_SHARE * self.cases)
        for scale in _GROWTH if useful.any() else ():
            if (found := self.best(useful & self._proven(scale))) is not None:
                needed = math.ceil(scale * self.cases)
                step = 10 ** max(0, len(str(needed)) - 2)
                return math.ceil(needed / step) * step, found
        return None

    def _proven(self, scale: float) -> Array:
        """A bar must pass every test, so the tests need not share the risk among themselves."""
        goal, wrong, local = self.goal, self.wrong * scale, self.local * scale
        proven: Array = (2 * wrong < local) & (bounds.upper(wrong, self.cases * scale, self._risk) <= goal.max_error)
        if goal.max_local_error:
            proven &= bounds.upper(wrong, local, self._risk) <= goal.max_local_error
        if not self.sided:
            return proven & ~self._starves(scale)
        misses = bounds.upper(self._missed * scale, self._outcomes * scale, self._risk)
        return proven & (misses <= goal.max_miss).all(axis=1)

    def _starves(self, scale: float) -> Array:
        """As under the budget, an option counts against a bar only once it is shown to be missed too often."""
        least = bounds.lower(self._missed * scale, self._outcomes * scale, bounds.RISK / len(self._outcomes))
        return np.asarray((least > self.goal.max_miss).any(axis=1))
