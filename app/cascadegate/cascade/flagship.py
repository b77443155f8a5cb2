"""The top rung's turn. Its answers and errors are relayed as they are, and only the route's checks apply to it."""

import asyncio
import re
import time
from collections.abc import Awaitable, Sequence

from msgspec import structs

from cascadegate.backends.transport import Transport
from cascadegate.cascade.examiner import Examiner
from cascadegate.cascade.progress import Progress
from cascadegate.cascade.visit import Visit
from cascadegate.errors import BackendError, Refusal
from cascadegate.protocols.base import Answer, Served, Wishes
from cascadegate.protocols.messages import Reply
from cascadegate.reasons import Purpose, Reason

_STATUS: dict[Reason, int] = {"timeout": 504, "loading": 503, "unsupported": 400, "truncated": 400}
_USAGE_OPTION = re.compile(rb"stream_options|include_usage")
_OUTAGES = ("unreachable", "timeout", "busy", "backend_error", "bad_reply", "cut_off", "loading")


class Flagship:
    __slots__ = ("_checked", "_early", "_live", "_transport", "_visit", "items_sent", "reply", "started")

    def __init__(self, visit: Visit, transport: Transport) -> None:
        self._visit = visit
        self._transport = transport
        self._early: asyncio.Task[Reply] | None = None
        self._live: Sequence[Progress] = ()
        self._checked: dict[str, Reason | None] = {}
        self.reply: Reply | None = None
        self.started = 0.0
        self.items_sent = 0

    @property
    def took_all(self) -> bool:
        return self.items_sent == len(self._visit.call.items)

    def start(self, items: Sequence[Progress], deadline: float) -> asyncio.Task[Reply]:
        """Asks ahead of need."""
        self._early = asyncio.create_task(self._ask(items, deadline))
        return self._early

    async def would_serve(self, items: Sequence[Progress], deadline: float) -> bool:
        """Whether the call that was started early has ended with a good answer to each of these items."""
        assert self._early
        if self._early.exception() or (reply := self._early.result()).failure:
            return False
        checked = bool(self._visit.route.gate.checks)
        return not (checked and any(await self._failures(items, self._read(items, reply), deadline)))

    async def abandon(self) -> None:
        """Ends a call that was started early and then not needed, and waits until it has been paid for."""
        early, self._early = self._early, None
        if early:
            self._checked.clear()
            early.add_done_callback(_end_stream)
            early.cancel()
            await asyncio.wait([early])

    async def answer(
        self, items: Sequence[Progress], deadline: float, shadows: Sequence[Awaitable[object]]
    ) -> Reply | None:
        """Serves every item, or returns what the caller gets instead."""
        for progress in items:
            progress.asked_flagship = True
            progress.chance = progress.chance if progress.held else 1.0
        try:
            # An early call may lack an item that a lower rung had accepted and that is now audited.
            if self._early and not self.took_all and any(progress.held for progress in items):
                await self.abandon()
            reply = await (self._early or self._ask(items, deadline))
            self._early = None
        except BackendError as error:
            if await self._fall_back(items, error.reason, shadows):
                return None
            raise self._no_answer(items, error) from None
        if failure := reply.failure:
            for progress in items:
                progress.excused = reply.status in (401, 403)
            if await self._fall_back(items, failure, shadows):
                return None
            if reply.status == 200 and (self._visit.route.gate.checks or len(items) < len(self._visit.call.items)):
                raise self._no_answer(items, BackendError(failure))
            return reply
        self.reply = reply
        if reply.stream:
            self._live = items
            return reply
        await self._check(items, self._read(items, reply), deadline)
        return None

    def end_stream(self) -> None:
        if self.reply and (items := self._live):
            finished = self.reply.stream and self.reply.stream.assembler.finished
            self._live = ()
            self.reply.end_stream()
            if finished and not self.reply.broken:
                for progress, answer in zip(items, self._read(items, self.reply), strict=True):
                    self._serve(progress, answer)

    async def _ask(self, items: Sequence[Progress], deadline: float) -> Reply:
        visit, rung = self._visit, self._visit.route.flagship
        query = visit.call.query([progress.item for progress in items], rung.target, Wishes())
        self.started, self.items_sent = time.monotonic(), len(items)
        purpose: Purpose = "audit" if all(progress.held for progress in items) else "serve"
        # An audit that breaks off must still leave the caller the local answer, so it is not streamed live.
        may_be_replaced = purpose == "audit" or bool(visit.route.gate.checks)
        query.live = visit.call.stream and query.api == visit.call.api and not may_be_replaced
        seconds = min(rung.timeout, deadline - self.started)
        reply = await visit.ask(rung.backend, query, purpose, seconds, queue=True)
        if query.hide_usage and reply.status in (400, 422) and _USAGE_OPTION.search(reply.content or b""):
            # The fault lies with what the proxy added, and a refused call is not billed.
            plain = visit.call.query([items[0].item], structs.replace(rung.target, priced=False), Wishes())
            plain.live = query.live
            return await visit.ask(rung.backend, plain, purpose, deadline - time.monotonic(), queue=True)
        return reply

    def _read(self, items: Sequence[Progress], reply: Reply) -> Sequence[Answer]:
        return self._visit.call.read(reply, [progress.item for progress in items], self._visit.route.flagship.target)

    async def _failures(
        self, items: Sequence[Progress], answers: Sequence[Answer], deadline: float
    ) -> list[Reason | None]:
        route = self._visit.route
        if not route.gate.checks:
            return [None] * len(items)
        examiner = Examiner(self._visit, route.flagship, self._transport, deadline)

        async def check_once(progress: Progress, answer: Answer) -> Reason | None:
            if (name := progress.item.id) not in self._checked:
                self._checked[name] = answer.fault or await examiner.check(examiner.candidate(progress, answer))
            return self._checked[name]

        return await asyncio.gather(*map(check_once, items, answers))

    async def _check(self, items: Sequence[Progress], answers: Sequence[Answer], deadline: float) -> None:
        failures = await self._failures(items, answers, deadline)
        for progress, answer, failure in zip(items, answers, failures, strict=True):
            if progress.held and (failure or answer.fault):
                _restore(progress)
            elif failure:
                progress.outcome, progress.reason, progress.rejected = "not_answered", failure, answer
            else:
                self._serve(progress, answer)
        if failed := [progress for progress in items if progress.outcome == "not_answered"]:
            raise self._refusal(422, "not_answered", "No rung gave an answer that passes the checks", failed)

    def _serve(self, progress: Progress, answer: Answer) -> None:
        route = self._visit.route
        doubt = answer.fault or progress.bar.ruling(answer.level, 1.0)
        progress.flagship = None if answer.fault else answer
        progress.served = Served(answer, route.flagship.backend.name, doubt or progress.reason, unsure=bool(doubt))
        if route.offline and not route.lower:
            progress.outcome, progress.reason = "local", None
            progress.served.reason = doubt

    async def _fall_back(
        self, items: Sequence[Progress], failure: Reason, shadows: Sequence[Awaitable[object]]
    ) -> bool:
        """Serves local answers in the flagship's place, if every item has one that may be served."""
        rejected = [progress for progress in items if not progress.held]
        if rejected and not (self._visit.route.config.on_flagship_error == "local" and failure in _OUTAGES):
            return False
        if rejected:
            await asyncio.gather(*shadows)
        if not all(any(attempt.sound for attempt in progress.attempts) for progress in rejected):
            return False
        for progress in items:
            if progress.held:
                _restore(progress)
                continue
            best = next(attempt for attempt in reversed(progress.attempts) if attempt.sound)
            assert best.answer
            progress.outcome, progress.reason = "local", "flagship_error"
            progress.served = Served(best.answer, best.step.backend, "flagship_error", unsure=True)
        return True

    def _no_answer(self, items: Sequence[Progress], error: BackendError) -> Refusal:
        for progress in items:
            progress.outcome, progress.reason = "not_answered", error.reason
        problem = f"The flagship gave no answer ({error})"
        return self._refusal(_STATUS.get(error.reason, 502), error.reason, problem, items)

    def _refusal(self, status: int, code: str, problem: str, failed: Sequence[Progress]) -> Refusal:
        top = self._visit.route.flagship.backend.name
        reasons = {
            progress.item.id: {one.step.backend: one.step.reason or "shadow" for one in progress.attempts}
            | {top: progress.reason}
            for progress in failed
        }
        first = "; ".join(f"{backend}: {reason}" for backend, reason in next(iter(reasons.values())).items())
        return Refusal(status, code, f"{problem}. {first}.", x_cascade={"reasons": reasons})


def _end_stream(call: asyncio.Task[Reply]) -> None:
    if not call.cancelled() and not call.exception():
        call.result().end_stream()


def _restore(progress: Progress) -> None:
    progress.outcome, progress.reason, progress.served = "local", None, progress.held
