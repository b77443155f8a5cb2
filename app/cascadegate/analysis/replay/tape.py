"""Backends that answer from a file."""

from collections import Counter
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from cascadegate.analysis.cases.fields import InputError, plain, shown
from cascadegate.analysis.cases.file import Case
from cascadegate.analysis.replay.clock import VirtualClock
from cascadegate.backends.backend import Backend
from cascadegate.config.routes import RouteConfig
from cascadegate.config.settings import Settings
from cascadegate.errors import ConfigError, NotAsked
from cascadegate.jsontext import Json
from cascadegate.protocols.messages import COMPLETION, Query, Reply

_playing: ContextVar["Take"] = ContextVar("playing")


class Take:
    """One case's recorded answers, by backend. Backends answer from it inside its `with` block."""

    def __init__(self, case: Case, where: str, recorded: dict[str, Json]) -> None:
        self._case = case
        self._where = where
        self._recorded = recorded
        self._drawn: Counter[str] = Counter()
        self._ran_out = ""

    def __enter__(self) -> "Take":
        self._token = _playing.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _playing.reset(self._token)
        # The ladder takes any error of a backend for a reason to escalate, so this one waits until it is done.
        if self._ran_out:
            raise InputError(f"{self._where}: the gate asks for more `samples` than {self._ran_out} has recorded.")

    def seconds(self, backend: str) -> float | None:
        milliseconds = self._recorded[backend].get("latency_ms")
        return milliseconds / 1000 if isinstance(milliseconds, int | float) else None

    def reply(self, backend: str, request: Json, *, draw: bool = True) -> Reply:
        recorded = self._recorded[backend]
        body = {"model": backend, "usage": recorded.get("usage")}
        if self._case.call.api == "systemone":
            return Reply(body | {"answers": {name: recorded[name] for name in request["questions"]}})
        count, first = request.get("n") or 1, self._drawn[backend] if draw else 0
        texts = (recorded.get("samples") or [recorded["content"]])[first : first + count]
        if len(texts) < count:
            self._ran_out = backend
            raise NotAsked("unsupported")
        self._drawn[backend] += count if draw else 0
        tokens = [{"token": "", "logprob": value} for value in recorded.get("logprobs") or ()]
        rest = {"finish_reason": recorded.get("finish_reason", "stop"), "logprobs": tokens and {"content": tokens}}
        choices = [
            {"index": index, "message": {"role": "assistant", "content": text}} | rest
            for index, text in enumerate(texts)
        ]
        reply = Reply(body | {"choices": choices})
        if count > 1 and (usage := reply.reported_usage()):
            reply.body["usage"] = {"prompt_tokens": usage[0], "completion_tokens": usage[1] * count}
        return reply


class _Player:
    def __init__(self, backend: str, clock: VirtualClock) -> None:
        self._backend = backend
        self._clock = clock

    async def ask(self, query: Query) -> Reply:
        take = _playing.get()
        if seconds := take.seconds(self._backend):
            await self._clock.sleep(seconds)
        return take.reply(self._backend, query.body)


class Tape:
    """A row has each rung's answer under the backend's name, or under `local` and `flagship`."""

    def __init__(self, path: Path, settings: Settings, route: RouteConfig, lower: list[str]) -> None:
        if asking := [key for key in route.backends_named if key.startswith("gate")]:
            raise ConfigError(f"{asking[0]}: calls a model, and recorded answers are played with no model calls")
        if len(route.ladder) < 2:
            raise ConfigError("--route: recorded answers need a route with a lower rung and a flagship")
        self.clock = VirtualClock()
        self._path = path
        self._flagship = route.ladder[-1]
        self._roles = {lower[0]: "local", self._flagship: "flagship"}
        self.backends = {
            name: Backend(
                name,
                settings.backends[name],
                dict.fromkeys(("chat", "completions", "systemone"), _Player(name, self.clock)),
            )
            for name in (*lower, self._flagship)
        }

    def take(self, case: Case) -> Take:
        where = f"{self._path}, line {case.line}"
        return Take(case, where, {name: self._recorded(case, name, where) for name in self.backends})

    def _recorded(self, case: Case, backend: str, where: str) -> Json:
        role = self._roles.get(backend, backend)
        recorded = case.row.get(plain(backend), case.row.get(role))
        asks_questions = case.call.api == "systemone"
        if recorded is None and backend == self._flagship and len(case.labels) == len(case.call.items):
            values = {name: label.value for name, label in case.labels.items()}
            recorded = values if asks_questions else case.labels[COMPLETION].shown
        if recorded is None:
            raise InputError(f"{where}: has no recorded `{role}` answer. `cascadegate calibrate` runs a local rung.")
        if isinstance(recorded, str) and not asks_questions:
            recorded = {"content": recorded}
        needed = [item.id for item in case.call.items] if asks_questions else ["content"]
        if problem := _problem(recorded, needed, dict if asks_questions else str):
            raise InputError(f"{where}: `{role}` {problem}.")
        return dict(recorded)


def _problem(recorded: Any, needed: list[str], kind: type) -> str | None:
    if not isinstance(recorded, dict):
        return "must be an object"
    if missing := [name for name in needed if not isinstance(recorded.get(name), kind)]:
        return f"has no {shown(missing[0])}"
    for name, kinds in (("samples", (str,)), ("logprobs", (int, float))):
        values = [] if name in needed else recorded.get(name) or []
        if not isinstance(values, list) or not all(type(value) in kinds for value in values):
            return f"needs `{name}` to be a list of {'texts' if str in kinds else 'numbers'}"
    latency = None if "latency_ms" in needed else recorded.get("latency_ms")
    if latency is not None and not (type(latency) in (int, float) and latency >= 0):
        return "needs `latency_ms` to be a number, 0 or more"
    return None
