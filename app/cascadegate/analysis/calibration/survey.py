"""A first pass over the cases: every row is checked before any model is called."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from cascadegate.analysis.calibration.trials import Reading
from cascadegate.analysis.cases.fields import InputError, shown
from cascadegate.analysis.cases.file import Case
from cascadegate.gates.bars import BarTable
from cascadegate.jsontext import encode
from cascadegate.protocols.base import Item
from cascadegate.reasons import Kind

_USUAL_OUTPUT_TOKENS = 256
_LINES_SHOWN = 5


class Entry(Struct, gc=False):
    """A case without its text."""

    line: int
    digest: str
    items: Sequence[Item]
    labels: list[Reading | None]
    size: int
    """Of the request, in bytes."""
    output_tokens: int
    """A guess, for the estimate of cost."""
    needs_flagship: bool = False


class Survey:
    def __init__(self, cases: Iterable[Case], bars: BarTable, *, judged: bool) -> None:
        self.entries: list[Entry] = []
        self.kinds: dict[str, Kind] = {}
        self.labelled: Counter[str] = Counter()
        self._judged = judged
        self._blanks: list[int] = []
        for case in cases:
            self._enter(case, bars)

    @property
    def unlabelled(self) -> list[str]:
        """The questions that have no label in any row."""
        return [name for name in self.kinds if not self.labelled[name]]

    def digest(self, case: Case) -> str:
        """A label plays no part in a trial, unless a judge has compared the answer with it."""
        labels = encode([label.shown for label in case.labels.values()]) if self._judged else b""
        return hashlib.sha256(case.call.content + labels).hexdigest()[:24]

    def settle(self, *, has_flagship: bool, ask_flagship: bool) -> None:
        """Decides which cases go to the flagship, and drops those that nothing could be held against."""
        unlabelled = set(self.unlabelled)
        for entry in self.entries:
            entry.needs_flagship = has_flagship and (ask_flagship or any(item.id in unlabelled for item in entry.items))
            if not entry.needs_flagship and any(
                label is None and item.id not in unlabelled
                for item, label in zip(entry.items, entry.labels, strict=True)
            ):
                self._blanks.append(entry.line)
        self.entries = [entry for entry in self.entries if entry.needs_flagship or any(entry.labels)]

    def notes(self) -> Iterator[str]:
        if self._blanks:
            lines = ", ".join(map(str, self._blanks[:_LINES_SHOWN])) + (", ..." if self._blanks[_LINES_SHOWN:] else "")
            yield f"Blank labels were left out in {len(self._blanks):,} of the rows (line {lines})."
        if repeats := len(self.entries) - len({entry.digest for entry in self.entries}):
            yield f"Repeats of an earlier case: {repeats:,}. Each counts, which is right only if traffic repeats so."
        lowest = {item.id for item, label in self._labels() if item.kind == "score" and label.decision == "0"}
        for name, kind in self.kinds.items():
            if kind == "score" and self.labelled[name] and name not in lowest:
                yield f"No case has level 0 of {shown(name)}. Levels are counted from 0: check that the labels are."

    def _labels(self) -> Iterator[tuple[Item, Reading]]:
        for entry in self.entries:
            yield from ((item, label) for item, label in zip(entry.items, entry.labels, strict=True) if label)

    def _enter(self, case: Case, bars: BarTable) -> None:
        call, labels = case.call, []
        for item in call.items:
            if item.kind == "other" or self.kinds.setdefault(item.id, item.kind) != item.kind:
                problem = "has no bar to calibrate" if item.kind == "other" else "had another type in an earlier row"
                raise InputError(f"line {case.line}: the question {shown(item.id)} {problem}.")
            label = case.labels.get(item.id)
            self.labelled[item.id] += label is not None
            labels.append(Reading.of(label, bars.of(item).agreement) if label else None)
        limit = call.body.get("max_completion_tokens") or call.body.get("max_tokens")
        output = 0 if call.api == "systemone" else limit if isinstance(limit, int) else _USUAL_OUTPUT_TOKENS
        self.entries.append(Entry(case.line, self.digest(case), call.items, labels, len(call.content), output))
