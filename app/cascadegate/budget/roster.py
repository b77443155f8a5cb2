"""The model names that a task's evidence was earned with."""

from msgspec import Struct

_GRACE = 50
_LEASE = 200
_LONGEST_LEASE = 1000
_MOST_NAMES = 8


class Roster(Struct, array_like=True):
    """A name stays on the roster while it keeps turning up in comparisons.

    A provider that alternates between snapshots thus costs one reset, after which trust is earned on the mix.
    A name that comes back after a long absence had no part in the evidence, and counts as new.
    """

    expiries: dict[str, int] = {}
    clock: int = 0

    def knows(self, name: str) -> bool:
        return self.expiries.get(name, -1) >= self.clock

    def sight(self, name: str) -> bool:
        """Note a comparison with this model, and say whether it is a change."""
        changed = bool(self.expiries) and not self.knows(name)
        if changed:
            recent = [other for other in self.expiries if self.knows(other)][1 - _MOST_NAMES :]
            self.expiries = dict.fromkeys(recent, self.clock + _GRACE)
        self.clock += 1
        self.expiries[name] = min(self.expiries.get(name, self.clock) + _LEASE, self.clock + _LONGEST_LEASE)
        return changed
