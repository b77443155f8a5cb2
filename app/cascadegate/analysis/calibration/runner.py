"""The second pass: make the calls that the checkpoint lacks."""

import asyncio
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from cascadegate.analysis.calibration.checkpoint import Checkpoint
from cascadegate.analysis.calibration.station import Station
from cascadegate.analysis.calibration.survey import Entry, Survey
from cascadegate.analysis.calibration.trials import OUTAGES, Reading, Trial
from cascadegate.analysis.cases.file import Case
from cascadegate.analysis.wording import dollars
from cascadegate.config.backends import RemoteBackend
from cascadegate.errors import BackendError
from cascadegate.protocols.messages import estimate_tokens
from cascadegate.reasons import MEANINGS, Reason

_GIVE_UP_AFTER = 20


class Runner:
    def __init__(self, survey: Survey, checkpoint: Checkpoint, flagship: Station | None, lower: list[Station]) -> None:
        self._survey = survey
        self._checkpoint = checkpoint
        self._flagship = flagship
        self._lower = lower
        self._failures_in_a_row: Counter[Station] = Counter()
        self._last_failure: dict[Station, Reason] = {}
        self._working = {station for station in self.stations if checkpoint.trials[station.fingerprint]}
        self._due: dict[str, tuple[Station, ...]] = {}
        self.calls: Counter[Station] = Counter()
        self.reused = 0
        self._sizes: dict[Station, list[int]] = {station: [0, 0] for station in self.stations}
        for entry in {entry.digest: entry for entry in survey.entries}.values():
            self._plan(entry)

    @property
    def stations(self) -> list[Station]:
        return [self._flagship, *self._lower] if self._flagship else self._lower

    def charges(self) -> Iterator[str]:
        """A line for each backend that may charge: one with a price, or a remote flagship."""
        flagship = self._flagship.rung.backend if self._flagship else None
        for station, count in self.calls.items():
            size, output = self._sizes[station]
            for backend in station.calls:
                if backend.config.price or (backend is flagship and isinstance(backend.config, RemoteBackend)):
                    rounds = count * (station.samples if backend is station.rung.backend else 1)
                    tokens = estimate_tokens(size) * rounds // count, output * rounds // count
                    cost = f"about {dollars(backend.price.of(*tokens, rounds))}"
                    cost = cost if backend.config.price else "at an unknown cost, since it has no `price`"
                    yield f"{backend.name}: {rounds:,} calls, about {sum(tokens):,} tokens, {cost}"

    async def run(
        self, cases: Iterable[Case], around: Callable[[Case], AbstractContextManager[object]] | None, width: int
    ) -> None:
        """`around` is entered for the length of each case."""
        if not self._due:
            return
        for backend in {backend for station in self.calls for backend in station.calls}:
            if backend.loader:
                await backend.loader.wait()
                backend.loader.require()
            width = min(width, backend.config.max_concurrency or width)
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(*columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
            progress, remaining = bar.add_task("Asking", total=len(self._due)), iter(cases)

            async def work() -> None:
                for case in remaining:
                    if stations := self._due.pop(digest := self._survey.digest(case), None):
                        with around(case) if around else nullcontext():
                            await self._try(case, digest, stations)
                        bar.advance(progress)
                        # A rung that answers at once must not keep Ctrl-C waiting.
                        await asyncio.sleep(0)

            try:
                async with asyncio.TaskGroup() as group:
                    for _ in range(width):
                        group.create_task(work())
            except ExceptionGroup as errors:
                raise errors.exceptions[0] from None
        self._require_answers()

    def _plan(self, entry: Entry) -> None:
        def missing(station: Station) -> bool:
            return entry.digest not in self._checkpoint.trials[station.fingerprint]

        due = list(filter(missing, self._lower))
        self.reused += len(self._lower) - len(due)
        if (top := self._flagship) and entry.needs_flagship:
            # The judge needs the flagship's text, which the checkpoint does not keep.
            if missing(top) or (due and top.route.config.gate.agree.judge and not all(entry.labels)):
                due.insert(0, top)
            else:
                self.reused += 1
        if due:
            self._due[entry.digest] = tuple(due)
        for station in due:
            self.calls[station] += 1
            self._sizes[station][0] += entry.size
            self._sizes[station][1] += entry.output_tokens

    async def _try(self, case: Case, digest: str, stations: Iterable[Station]) -> None:
        references, lost = case.labels, None
        for station in stations:
            failure = lost or (self._last_failure[station] if self._given_up(station) else None)
            if failure:
                trial = Trial(0.0, [], [Reading(failure) for _ in case.call.items])
            else:
                trial, answers = await station.run(case.call, references)
                self._note(station, trial.failure)
                references = {**answers, **references} if station.top else references
            if station.top and station.route.config.gate.agree.judge and not case.labels:
                lost = trial.failure
            self._checkpoint.add(station.fingerprint, digest, trial)

    def _given_up(self, station: Station) -> bool:
        # With no lower rung left to hold against them, the flagship's answers are not worth paying for.
        if station.top and all(map(self._given_up, self._lower)):
            self._last_failure.setdefault(station, self._last_failure[self._lower[0]])
            return True
        return self._failures_in_a_row[station] >= _GIVE_UP_AFTER

    def _note(self, station: Station, failure: Reason | None) -> None:
        if not failure:
            self._working.add(station)
            self._failures_in_a_row[station] = 0
            return
        self._last_failure[station] = failure
        # A rung that works may still refuse some cases, and on a second run those come one after another.
        self._failures_in_a_row[station] += failure in OUTAGES or station not in self._working

    def _require_answers(self) -> None:
        dead = [station for station in self.calls if station not in self._working]
        if dead and (dead[0].top or len(dead) == len(self._lower)):
            reason = self._last_failure[dead[0]]
            problem = f"backend {dead[0].name!r} answered no case ({reason}). {MEANINGS[reason]}"
            raise BackendError(reason, f"{problem} `cascadegate check` probes it.")
