"""One rung's turn: ask it for some items, and put each answer through the gate."""

import asyncio
import time
from collections.abc import Iterator, Sequence

from cascadegate.backends.transport import Transport
from cascadegate.cascade.progress import Attempt, Progress
from cascadegate.cascade.route import Rung
from cascadegate.cascade.ruling import rule
from cascadegate.cascade.services import GateServices
from cascadegate.cascade.visit import Visit
from cascadegate.errors import BackendError
from cascadegate.gates.bars import SLACK
from cascadegate.gates.base import Candidate
from cascadegate.protocols.base import Answer, Wishes
from cascadegate.protocols.messages import Reply
from cascadegate.reasons import Reason
from cascadegate.telemetry.log import warn

_WORTH_STOPPING = 0.25
"""Seconds. A quicker rung is not streamed, since reading chunks would cost more than stopping early saves."""
_GATED_AT_ONCE = 16


class Examiner:
    __slots__ = ("_rung", "_transport", "_until", "_visit")

    def __init__(self, visit: Visit, rung: Rung, transport: Transport, until: float) -> None:
        self._visit = visit
        self._rung = rung
        self._until = until
        self._transport = transport

    async def examine(self, attempts: Sequence[Attempt]) -> Reply | None:
        """Fills in each attempt. One that ends with no `step.reason` was accepted."""
        call, rung = self._visit.call, self._rung
        items = [attempt.item for attempt in attempts]
        try:
            query = call.query(items, rung.target, self._wishes(attempts[0]))
            seconds = min(rung.timeout, self._until - time.monotonic())
            reply = await self._visit.ask(rung.backend, query, "serve", seconds, queue=self._visit.route.offline)
            if failure := reply.failure:
                raise BackendError(failure)
            answers = call.read(reply, items, rung.target)
        except Exception as error:
            # Even a fault of the proxy's own must not fail a request that the flagship can serve.
            if not isinstance(error, BackendError):
                warn(f"Reading backend {rung.backend.name} failed", error)
            for attempt in attempts:
                attempt.step.reason = error.reason if isinstance(error, BackendError) else "bad_reply"
            return None
        unruled = [one for one, answer in zip(attempts, answers, strict=True) if not self._rule_at_once(one, answer)]
        if self._visit.route.gate.waits and len(unruled) > 1:
            queue = iter(unruled)
            await asyncio.gather(*(self._gate(queue) for _ in range(min(len(unruled), _GATED_AT_ONCE))))
        elif unruled:
            await self._gate(iter(unruled))
        return reply

    async def check(self, candidate: Candidate) -> Reason | None:
        try:
            async with asyncio.timeout(self._until - time.monotonic()):
                return await self._visit.route.gate.check(candidate)
        except Exception as error:
            return self._gate_failed(error)

    def candidate(self, subject: Attempt | Progress, answer: Answer) -> Candidate:
        services = GateServices(self._visit, self._rung, self._transport)
        return Candidate(self._visit.call, subject.item, answer, subject.bar.agreement, services)

    def _wishes(self, attempt: Attempt) -> Wishes:
        route, bar = self._visit.route, attempt.bar
        if not route.gate.uses_logprobs or not (bar.measured or bar.min_score):
            return Wishes()
        slow = (self._rung.backend.health.typical_seconds or 0) > _WORTH_STOPPING or self._rung.backend.loader
        # An answer that is evidence, or a fallback, is needed whole.
        may_stop = not bar.measured and route.config.on_flagship_error == "relay" and (slow or self._visit.call.stream)
        return Wishes(logprobs=True, floor=(bar.min_score or 0.0) if may_stop else 0.0)

    def _rule_at_once(self, attempt: Attempt, answer: Answer) -> bool:
        """Takes in an answer, and rules on it unless the gate has more to look at than its own probability."""
        step, agreement = attempt.step, attempt.bar.agreement
        attempt.answer, step.model, step.reason = answer, answer.model, answer.fault
        if answer.fault:
            rule(attempt, ())
            return True
        if attempt.item.question:
            step.level, step.decision = answer.level, answer.decision(agreement)
        if plain := self._visit.route.gate.plain:
            rule(attempt, (answer.probability(agreement),))
        return plain

    async def _gate(self, attempts: Iterator[Attempt]) -> None:
        for attempt in attempts:
            assert attempt.answer
            step, candidate = attempt.step, self.candidate(attempt, attempt.answer)
            step.reason = await self.check(candidate)
            try:
                scores = () if step.reason else await self._score(attempt, candidate)
            except Exception as error:
                step.reason = self._gate_failed(error)
            else:
                rule(attempt, scores)

    async def _score(self, attempt: Attempt, candidate: Candidate) -> Sequence[float | None]:
        bar = attempt.bar
        if not bar.measured and (not bar.min_score or bar.ruling(attempt.step.level, 1.0)):
            # No score could change the ruling, so none is paid for.
            return (candidate.answer.probability(bar.agreement),)
        floor = 0.0 if bar.measured else (bar.min_score or 0.0) * (1 - SLACK)
        async with asyncio.timeout(self._until - time.monotonic()):
            return await self._visit.route.gate.score(candidate, floor)

    def _gate_failed(self, error: Exception) -> Reason:
        warn(f"The gate of route {self._visit.route.name} failed", error)
        return "gate_error"
