"""The rare-outcome guard of a choice or score: tighten on evidence that an option is missed too often.

Proof for each of up to 255 options would keep a task in shadow for good, so here the bet runs the other way.
"""

from collections.abc import Iterator

from msgspec import Struct

_DOUBTFUL = 5.0
_CONVICTED = 25.0
_CAP = 50.0
_PROBES = 100
_MOST_SUSPECTS = 32
_MISSES_KEPT = 6


class Suspect(Struct, array_like=True):
    wealth: float = 1.0
    convicted: bool = False
    misses: list[tuple[str, int]] = []
    """The latest: what the local rung said instead, and its rank."""


class Options(Struct, array_like=True):
    suspects: dict[str, Suspect] = {}
    """Only options whose bet is ahead, so memory does not grow with their number."""
    probes: int = 0
    """Comparisons for which audits stay raised to settle a doubt: a rare option is seldom audited otherwise."""

    def kept(self, option: str, weight: float) -> None:
        self.probes = max(self.probes - 1, 0)
        if suspect := self.suspects.get(option):
            suspect.wealth *= 1 - weight / 2
            suspect.convicted &= suspect.wealth >= _DOUBTFUL
            if suspect.wealth <= 1:
                del self.suspects[option]

    def missed(self, option: str, instead: str, rank: int, weight: float, max_miss: float) -> None:
        """Count a miss by any bar that the budget may come to allow, even one that this guard has caught."""
        if option not in self.suspects and len(self.suspects) == _MOST_SUSPECTS:
            del self.suspects[min(self.suspects, key=lambda name: self.suspects[name].wealth)]
        suspect = self.suspects.setdefault(option, Suspect())
        suspect.wealth = min(suspect.wealth * (1 + weight / 2 * (1 / max(max_miss, 0.01) - 1)), _CAP)
        suspect.convicted |= suspect.wealth >= _CONVICTED
        suspect.misses = [*suspect.misses, (instead, rank)][-_MISSES_KEPT:]

    def probe(self, option: str) -> None:
        """Called when an audit finds a miss that would have shipped."""
        suspect = self.suspects.get(option)
        if suspect and suspect.wealth >= _DOUBTFUL and not suspect.convicted:
            self.probes = _PROBES

    def convicted(self) -> list[str]:
        return [option for option, suspect in self.suspects.items() if suspect.convicted]

    def ceilings(self) -> Iterator[tuple[str, int]]:
        """Limits on the local outcomes that swallow a convicted option."""
        for option in self.convicted():
            yield from self.suspects[option].misses
