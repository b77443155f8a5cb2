"""One rung of a route, asked alone and by the proxy's own means."""

import hashlib
import secrets
import time
from collections.abc import Mapping, Sequence

from cascadegate.analysis.calibration.trials import Reading, Trial
from cascadegate.backends.backend import Backend
from cascadegate.backends.transport import Transport
from cascadegate.cascade.caller import Caller
from cascadegate.cascade.examiner import Examiner
from cascadegate.cascade.progress import Attempt
from cascadegate.cascade.route import Route, Rung
from cascadegate.cascade.services import GateServices
from cascadegate.cascade.tasks import Tasks
from cascadegate.cascade.visit import Visit
from cascadegate.config.backends import EncoderBackend
from cascadegate.config.gate import GateConfig
from cascadegate.config.routes import RouteConfig
from cascadegate.errors import BackendError, ConfigError
from cascadegate.gates.base import Candidate
from cascadegate.jsontext import dumps
from cascadegate.protocols.base import Answer, Call, Wishes
from cascadegate.records import Step
from cascadegate.telemetry.metrics import Metrics

_SAYS_NOTHING_OF_ANSWERS = {"price", "timeout", "max_concurrency", "api_key_env", "needs_key", "preload"}
_MOST_TASKS = 256


def probing(config: RouteConfig, local: str) -> RouteConfig:
    """The route with one lower rung, and a gate that scores every answer whatever its bars say."""
    gate = config.gate.model_copy(update={"mode": "shadow"})
    if config.api == "systemone" and not any(bars.min_score for bars in (gate, *gate.questions.values())):
        # Under a band the proxy pays for no other score.
        gate = gate.model_copy(update={"score": GateConfig().score})
    return config.model_copy(update={"ladder": [local, *config.ladder[1:][-1:]], "gate": gate, "cache": None})


class Station:
    """One backend in one role."""

    def __init__(self, route: Route, transport: Transport, metrics: Metrics, caller: Caller, *, top: bool) -> None:
        self.route = route
        self.rung: Rung = route.flagship if top or not route.lower else route.lower[0]
        self.name = self.rung.backend.name
        self.top = top
        self._transport = transport
        self._metrics = metrics
        self._caller = caller
        self._tasks = Tasks(_MOST_TASKS, keep_text=False)
        gates = [name for key, name in route.config.backends_named.items() if key.startswith("gate")]
        judge = route.config.gate.agree.judge
        self.calls: list[Backend] = [
            route.backends[name] for name in (self.name, *gates) if not top or name in (self.name, judge)
        ]
        """The rung, then any verifier or judge."""
        counts = [score.samples.count for score in route.config.gate.score if score.samples and not top]
        self.samples = max(counts, default=1)
        self.fingerprint = self._fingerprint()

    async def run(self, call: Call, references: Mapping[str, Answer]) -> tuple[Trial, Mapping[str, Answer]]:
        """`references` are for `agree: judge`. The answers are by item id."""
        visit = self._visit(call)
        readings, answers = await (self._ask(visit) if self.top else self._examine(visit))
        trial = Trial(time.monotonic() - visit.started, visit.spends, readings)
        if self.route.config.gate.agree.judge:
            await self._judge(call, readings, answers, references)
        return trial, answers

    def _visit(self, call: Call) -> Visit:
        return Visit("", call, self._caller, self.route, self._metrics)

    async def _ask(self, visit: Visit) -> tuple[list[Reading], dict[str, Answer]]:
        call, rung = visit.call, self.rung
        try:
            query = call.query(call.items, rung.target, Wishes())
            reply = await visit.ask(rung.backend, query, "serve", rung.timeout, queue=True)
            if reply.status in (401, 403):
                raise ConfigError(f"the flagship {self.name!r} refused the key, with status {reply.status}")
            if failure := reply.failure:
                raise BackendError(failure)
        except BackendError as error:
            return [Reading(error.reason) for _ in call.items], {}
        found = list(zip(call.items, call.read(reply, call.items, rung.target), strict=True))
        readings = [Reading.of(answer, self.route.bars.of(item).agreement) for item, answer in found]
        return readings, {item.id: answer for item, answer in found if not answer.fault}

    async def _examine(self, visit: Visit) -> tuple[list[Reading], dict[str, Answer]]:
        route, rung, call = self.route, self.rung, visit.call
        attempts = []
        for item in call.items:
            bar = route.bars.of(item)
            task = self._tasks.of(route, rung, bar, item, call.model)
            attempts.append(Attempt(item, bar, rung, task, step := Step(self.name, task.key)))
            if route.lower and (call.whole or (route.skips and route.skips.match(call, item))):
                step.reason = "unsupported" if call.whole else "skip_local"
            elif rung.target.context and not call.fits(item, rung.target.context):
                step.reason = "truncated"
        if asked := [attempt for attempt in attempts if not attempt.step.reason]:
            await self._examiner(visit).examine(asked)
        answers = {attempt.item.id: attempt.answer for attempt in attempts if attempt.answer and attempt.sound}
        return list(map(_reading, attempts)), answers

    def _examiner(self, visit: Visit) -> Examiner:
        share = 0.5 if self.route.lower else 1
        return Examiner(visit, self.rung, self._transport, time.monotonic() + self.route.deadline * share)

    async def _judge(
        self, call: Call, readings: Sequence[Reading], answers: Mapping[str, Answer], references: Mapping[str, Answer]
    ) -> None:
        # It has a visit of its own, since a fixed bar does not pay for the judge when it serves.
        services = GateServices(self._visit(call), self.rung, self._transport)
        for item, reading in zip(call.items, readings, strict=True):
            if item.id in answers and item.id in references:
                candidate = Candidate(call, item, answers[item.id], self.route.bars.of(item).agreement, services)
                try:
                    reading.judged_right = await services.agree(candidate, references[item.id])
                except BackendError:
                    reading.reason, reading.decision = "gate_error", None

    def _fingerprint(self) -> str:
        """Changes with whatever could change a trial. Bars and prices do not."""
        configs = [backend.config for backend in self.calls]
        if any(isinstance(config, EncoderBackend) and config.learn for config in configs):
            return secrets.token_hex(6)
        gate = self.route.config.gate
        per_question = {"thresholds", "tolerance"} | (set() if self.top else {"skip_local"})
        shaping = per_question | {"agree"} | (set() if self.top else {"checks", "score", "local_tools"})
        own = {name: one.model_dump(include=per_question, exclude_unset=True) for name, one in gate.questions.items()}
        parts = [self.top, self.name, gate.model_dump_json(include=shaping), {k: v for k, v in own.items() if v}]
        parts += [config.model_dump_json(exclude=_SAYS_NOTHING_OF_ANSWERS) for config in configs]
        return hashlib.sha256(dumps(parts).encode()).hexdigest()[:12]


def _reading(attempt: Attempt) -> Reading:
    if not (attempt.answer and attempt.sound):
        return Reading(attempt.step.reason or "no_score")
    reading = Reading.of(attempt.answer, attempt.bar.agreement)
    reading.score = attempt.step.score
    return reading
