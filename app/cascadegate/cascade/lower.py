"""The climb through the lower rungs, which ends with each item either accepted or bound for the flagship."""

import asyncio
import random
import time
from collections.abc import Sequence

from cascadegate.backends.transport import Transport
from cascadegate.budget.breakeven import SAMPLE_RATE
from cascadegate.cascade.examiner import Examiner
from cascadegate.cascade.progress import Attempt, Progress
from cascadegate.cascade.route import Rung
from cascadegate.cascade.tasks import Tasks
from cascadegate.cascade.visit import Visit
from cascadegate.protocols.base import Served
from cascadegate.protocols.messages import Reply
from cascadegate.reasons import Reason
from cascadegate.records import Step

_MOST_IN_BACKGROUND = 256
_STAKE_BELOW_A_SERVING_RUNG = 0.2


class LowerRungs:
    __slots__ = ("_tasks", "_transport", "_visit", "background", "highest")

    def __init__(self, visit: Visit, tasks: Tasks, transport: Transport) -> None:
        self._visit = visit
        self._tasks = tasks
        self._transport = transport
        self.highest: Reply | None = None
        self.background: list[asyncio.Task[Reply | None]] = []
        """Attempts that no caller waits for."""

    def eligible(self, pending: Sequence[Progress]) -> list[Progress]:
        """Marks the items that start at the flagship, and returns the others."""
        route, call = self._visit.route, self._visit.call
        if not route.lower:
            for progress in pending:
                progress.outcome, progress.reason = "bypassed", "no_lower_rung"
            return []
        bypass = self._bypass()
        if not bypass and not route.skips:
            return list(pending)
        for progress in pending:
            if reason := bypass or ("skip_local" if route.skips.match(call, progress.item) else None):
                progress.pass_up(route.lower[0].backend.name, reason)
        return [progress for progress in pending if not progress.reason]

    async def climb(self, pending: list[Progress], deadline: float) -> None:
        # However the lower rungs fail, the flagship keeps half of the time.
        until = deadline - self._visit.route.deadline / 2
        for rung in self._visit.route.lower:
            await self._try(rung, pending, until)
            if not (pending := [progress for progress in pending if not progress.served]):
                break

    def _bypass(self) -> Reason | None:
        route = self._visit.route
        if self._visit.caller.starts_at_flagship:
            return "requested"
        if self._visit.call.whole:
            return "unsupported"
        return route.economy.bypass if route.economy.bypass and random.random() >= SAMPLE_RATE else None

    async def _try(self, rung: Rung, pending: Sequence[Progress], until: float) -> None:
        planned = [(progress, self._plan(rung, progress)) for progress in pending]
        if attempts := [attempt for _, attempt in planned if not attempt.step.reason]:
            now = time.monotonic()
            admission = rung.backend.health.admit(now) if now < until else "skip"
            unattended = admission == "probe" or all(attempt.step.shadow for attempt in attempts)
            if admission == "skip" or (unattended and rung.in_background >= _MOST_IN_BACKGROUND):
                for attempt in attempts:
                    attempt.step.reason = (
                        "timeout" if now >= until else "circuit_open" if admission == "skip" else "busy"
                    )
            elif unattended:
                self._in_background(rung, attempts)
                for progress, attempt in planned:
                    progress.pass_up(
                        rung.backend.name, attempt.step.reason or ("circuit_open" if admission == "probe" else "shadow")
                    )
                return
            else:
                self.highest = (
                    await Examiner(self._visit, rung, self._transport, until).examine(attempts) or self.highest
                )
        for progress, attempt in planned:
            step = attempt.step
            if attempt.answer and step.shadow:
                progress.pass_up(rung.backend.name, "shadow")
            elif attempt.answer and not step.reason:
                progress.outcome, progress.served = "local", Served(attempt.answer, step.backend, progress.reason)
            elif step.reason:
                progress.pass_up(rung.backend.name, step.reason)

    def _plan(self, rung: Rung, progress: Progress) -> Attempt:
        route, call, bar, item = self._visit.route, self._visit.call, progress.bar, progress.item
        task = self._tasks.of(route, rung, bar, item, call.model)
        step = Step(rung.backend.name, task.key, None, route.in_shadow)
        if not bar.fixed and task.controller.state != "serving":
            step.shadow = True
            if random.random() >= task.controller.sample_rate:
                step.reason = "hopeless"
        if rung.target.context and not call.fits(item, rung.target.context):
            step.reason = "truncated"
        progress.attempts.append(attempt := Attempt(item, bar, rung, task, step))
        if rung is not route.lower[-1] and not bar.fixed:
            # A rung in shadow would have every item compared, which would undo the savings of a rung above it.
            above = (
                self._tasks.of(route, one, bar, item, call.model) for one in route.lower[route.lower.index(rung) + 1 :]
            )
            if any(one.controller.state == "serving" for one in above):
                attempt.most_stake = _STAKE_BELOW_A_SERVING_RUNG
        return attempt

    def _in_background(self, rung: Rung, attempts: Sequence[Attempt]) -> None:
        def release(_: object) -> None:
            rung.in_background -= 1

        for attempt in attempts:
            attempt.step.shadow = True
        examiner = Examiner(self._visit, rung, self._transport, time.monotonic() + self._visit.route.deadline)
        rung.in_background += 1
        self.background.append(task := asyncio.create_task(examiner.examine(attempts)))
        task.add_done_callback(release)
