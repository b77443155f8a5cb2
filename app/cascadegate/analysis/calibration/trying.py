"""From a file of cases to a book of trials for each candidate."""

import asyncio
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import AsyncExitStack, closing

from cascadegate.analysis.calibration.checkpoint import Checkpoint, usual_path
from cascadegate.analysis.calibration.options import Options
from cascadegate.analysis.calibration.runner import Runner
from cascadegate.analysis.calibration.sheets import Book, fill
from cascadegate.analysis.calibration.station import Station, probing
from cascadegate.analysis.calibration.survey import Survey
from cascadegate.analysis.cases.fields import InputError, shown
from cascadegate.analysis.cases.file import Case, CaseFile
from cascadegate.analysis.replay.tape import Tape
from cascadegate.analysis.routes import requested_model
from cascadegate.backends.backend import Backend
from cascadegate.backends.build import build_backend
from cascadegate.backends.transport import Transport
from cascadegate.cascade.caller import Caller
from cascadegate.cascade.route import Route
from cascadegate.config.backends import Price, RemoteBackend
from cascadegate.config.settings import Settings
from cascadegate.errors import ConfigError
from cascadegate.gates.bars import BarTable
from cascadegate.store.store import Store
from cascadegate.telemetry.metrics import Metrics

Confirm = Callable[[list[str]], None]
"""Takes lines that state a cost, and raises unless the operator agrees to it."""


class Trying:
    def __init__(self, settings: Settings, options: Options, file: CaseFile, candidates: list[str]) -> None:
        self.notes: list[str] = []
        self.failed_calls = 0
        self._settings = settings
        self._options = options
        self._file = file
        self._candidates = candidates
        self._config = config = settings.routes[options.route]
        self._flagship = config.ladder[-1] if len(config.ladder) > 1 else None
        self._tape = Tape(file.path, settings, config, candidates) if options.recorded else None
        model = options.model or file.header.get("model")
        self._model = requested_model(settings, config, () if self._tape else candidates, model)
        self.survey = Survey(self._cases(), BarTable(config.gate, 1), judged=bool(config.gate.agree.judge))
        self.survey.settle(has_flagship=bool(self._flagship), ask_flagship=options.ask_flagship or options.recorded)
        if not self.survey.entries:
            raise InputError(f"{file.path}: {self._no_labels()}, and the route has no flagship to stand in for them.")
        if any(entry.needs_flagship for entry in self.survey.entries) and self._flagship and not self._tape:
            requested_model(settings, config, [self._flagship], model)
        self.notes += [*file.notes, *self.survey.notes()]
        if self.survey.unlabelled:
            outcome = "so the flagship is the reference" if self._flagship else "which is left out"
            self.notes.append(f"The file {self._no_labels()}, {outcome}.")

    def run(self, books: Mapping[str, Book], confirm: Confirm) -> None:
        (self._tape.clock.run if self._tape else asyncio.run)(self._run(books, confirm))

    def _cases(self) -> Iterator[Case]:
        return self._file.cases(self._config.api, self._model)

    def _no_labels(self) -> str:
        columns = self.survey.unlabelled if self._config.api == "systemone" else ["label"]
        return f"has no labels under {', '.join(map(shown, columns))}"

    async def _run(self, books: Mapping[str, Book], confirm: Confirm) -> None:
        options, tape = self._options, self._tape
        async with AsyncExitStack() as stack:
            transport = Transport()
            stack.push_async_callback(transport.close)
            backends = tape.backends if tape else self._backends(transport, stack)
            routes = [
                Route(options.route, probing(self._config, name), backends, shared_keys=False)
                for name in self._candidates
            ]
            caller, metrics = self._caller(routes[0]), Metrics()
            lower = [Station(route, transport, metrics, caller, top=False) for route in routes]
            top = Station(routes[0], transport, metrics, caller, top=True) if self._flagship else None
            path = None if tape else options.checkpoint or usual_path(self._file.path)
            rungs = [station.fingerprint for station in (top, *lower) if station]
            checkpoint = stack.enter_context(closing(Checkpoint(path, rungs, fresh=options.fresh)))
            runner = Runner(self.survey, checkpoint, top, lower)
            if not tape:
                self._require_keys({backend for station in runner.calls for backend in station.calls}, routes[0])
                if charges := list(runner.charges()):
                    confirm([f"The file {self._no_labels()}."] * bool(top and self.survey.unlabelled) + charges)
            await runner.run(self._cases(), tape.take if tape else None, options.concurrency)
        prices = {name: backend.price for name, backend in backends.items()}
        flagship_trials = checkpoint.trials[top.fingerprint] if top else {}
        for station in lower:
            trials = checkpoint.trials[station.fingerprint], flagship_trials
            fill(books[station.name], self.survey.entries, trials, prices, top.rung.backend.price if top else Price())
        self.failed_calls = sum(bool(one.failure) for trials in checkpoint.trials.values() for one in trials.values())
        if runner.reused:
            self.notes.append(f"{runner.reused:,} answers came from the checkpoint {path}. --fresh asks again.")
        if any(getattr(backends[name].config, "learn", False) for name in self._candidates):
            self.notes.append("A rung that learns is tried as it is now. Cases that it has learned from flatter it.")

    def _backends(self, transport: Transport, stack: AsyncExitStack) -> dict[str, Backend]:
        configs = self._settings.backends
        named = {name for one in self._candidates for name in probing(self._config, one).backends_named.values()}
        shelf = None
        if any(getattr(configs[name], "learn", False) for name in named):
            store = stack.enter_context(closing(Store(self._settings.store)))
            store.open()
            shelf = store.shelf
        limit = self._settings.limits.reply_bytes
        built = {name: build_backend(name, configs[name], transport, limit, shelf) for name in named}
        for backend in built.values():
            stack.callback(backend.close)
        return built

    def _caller(self, route: Route) -> Caller:
        if not (variable := self._options.flagship_key_env):
            return Caller({})
        if not (key := os.environ.get(variable, "").strip()):
            raise ConfigError("--flagship-key-env: the variable that it names is not set")
        if not route.passes_key:
            raise ConfigError("--flagship-key-env: this flagship takes no caller's key, only its own `api_key_env`")
        return Caller({b"authorization": f"Bearer {key}".encode()})

    def _require_keys(self, called: set[Backend], route: Route) -> None:
        self._settings.model_copy(update={"backends": {one.name: one.config for one in called}}).check_keys()
        top = route.flagship.backend
        if top in called and route.needs_key and not self._options.flagship_key_env:
            assert isinstance(top.config, RemoteBackend)
            variable = "TYPESAFE_API_KEY" if top.config.api == "systemone" else "OPENAI_API_KEY"
            raise ConfigError(
                f"the flagship {top.name!r} needs a key. Set {variable} for the built-in routes or `api_key_env` in a"
                " config, or name a variable that holds it with --flagship-key-env."
            )
