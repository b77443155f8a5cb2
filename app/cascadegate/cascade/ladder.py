"""The loop that serves every API: ask a rung, gate each answer, carry only the rest up, and merge."""

import asyncio
import time
from collections.abc import Callable, Sequence

from cascadegate.backends.transport import Transport
from cascadegate.cascade import audit
from cascadegate.cascade.flagship import Flagship
from cascadegate.cascade.lower import LowerRungs
from cascadegate.cascade.progress import Progress
from cascadegate.cascade.tasks import Tasks
from cascadegate.cascade.visit import Visit
from cascadegate.protocols.messages import Reply
from cascadegate.reasons import Outcome, Reason

_WEIGHTIEST_FIRST: tuple[Outcome, ...] = ("escalated", "audited", "shadow", "bypassed", "local", "cached")
_SPARE_THE_FLAGSHIP = {"local", "cached"}


class Climb:
    def __init__(self, visit: Visit, tasks: Tasks, transport: Transport) -> None:
        self.visit = visit
        self.items = [Progress(item, visit.route.bars.of(item)) for item in visit.call.items]
        self.lower = LowerRungs(visit, tasks, transport)
        self.flagship = Flagship(visit, transport)
        self.waited = 0.0
        """Seconds before the flagship was asked, or the answer known."""
        self.end_lead: Callable[[], None] | None = None

    async def run(self) -> Reply:
        """The caller's reply: merged content, a live stream, or the flagship's error. Raises `Refusal` for none."""
        visit, route = self.visit, self.visit.route
        if route.offline:
            await self._wait_for_models()
        pending = await self._not_cached() if route.cache else self.items
        began = time.monotonic()
        deadline = (began if route.offline else visit.started) + route.deadline
        try:
            if eligible := self.lower.eligible(pending):
                if route.config.hedge_after is None:
                    await self.lower.climb(eligible, deadline)
                else:
                    await self._hedge(eligible, pending, route.config.hedge_after, deadline)
                if route.audits:
                    audit.toss([progress for progress in eligible if progress.served], route.config.gate.audit_rate)
            self.waited = (self.flagship.started or time.monotonic()) - began
            rest = [progress for progress in pending if not progress.served]
            if rest and (reply := await self.flagship.answer(rest, deadline, self.lower.background)):
                return reply
        finally:
            await self.flagship.abandon()
        answered = self.flagship.reply
        served = [progress.served for progress in self.items if progress.served]
        content = visit.call.render(served, answered or self.lower.highest)
        return Reply({}, content=content, headers=answered.headers if answered else ())

    def give_up(self, reason: Reason = "backend_error") -> None:
        """The caller gets an error of the proxy's own."""
        if all(progress.outcome != "not_answered" for progress in self.items):
            broken = self.flagship.reply and self.flagship.reply.stream and self.flagship.reply.stream.failure
            for progress in self.items:
                progress.outcome, progress.reason = "not_answered", broken or reason

    def verdict(self) -> tuple[Outcome, Reason | None]:
        """The request's outcome, and the first reason behind it."""
        outcomes = {progress.outcome for progress in self.items}
        if outcomes == {"local"} and not self.flagship.started:
            return "local", None
        if "not_answered" in outcomes:
            return "not_answered", next(one.reason for one in self.items if one.outcome == "not_answered")
        outcome = next(outcome for outcome in _WEIGHTIEST_FIRST if outcome in outcomes)
        if outcome in _SPARE_THE_FLAGSHIP:
            return outcome, "flagship_error" if any(one.reason == "flagship_error" for one in self.items) else None
        reason = next(progress.reason for progress in self.items if progress.outcome == outcome)
        return "partial" if outcome != "audited" and outcomes & _SPARE_THE_FLAGSHIP else outcome, reason

    def tally(self, *, cancelled: bool) -> tuple[dict[Outcome, int], dict[tuple[str, Reason], int]]:
        """Items by outcome, and items that went up by the rung that they left and why."""
        outcomes: dict[Outcome, int] = {}
        escalations: dict[tuple[str, Reason], int] = {}
        for progress in self.items:
            outcome = "cancelled" if cancelled else progress.outcome
            outcomes[outcome] = outcomes.get(outcome, 0) + 1
            for left in progress.left:
                escalations[left] = escalations.get(left, 0) + 1
        return outcomes, escalations

    async def _wait_for_models(self) -> None:
        """With no remote flagship to fall back on, a request waits for a download, outside its deadline."""
        route = self.visit.route
        for name in route.config.backends_named.values():
            if (loader := route.backends[name].loader) and loader.model is None:
                await loader.wait()

    async def _not_cached(self) -> list[Progress]:
        visit, cache = self.visit, self.visit.route.cache
        assert cache
        keys = cache.keys(visit.call, visit.caller.account())
        # A stateful request has effects upstream, so it is never the same request twice.
        if visit.call.whole:
            return self.items
        if not visit.caller.starts_at_flagship:
            # However the leader fares, the flagship keeps half of the time.
            self.end_lead = await cache.lead(keys, visit.route.deadline / 2)
        for progress, key in zip(self.items, keys, strict=True):
            progress.cache_key = key
            if not visit.caller.starts_at_flagship and (hit := cache.get(key, visit.call, progress.item)):
                progress.outcome, progress.served = "cached", hit
        return [progress for progress in self.items if not progress.served]

    async def _hedge(
        self, eligible: list[Progress], pending: Sequence[Progress], after: float, deadline: float
    ) -> None:
        lower = asyncio.create_task(self.lower.climb(eligible, deadline))
        try:
            await asyncio.wait([lower], timeout=after)
            if not lower.done():
                asked = [progress for progress in pending if not progress.served]
                await asyncio.wait([lower, self.flagship.start(asked, deadline)], return_when=asyncio.FIRST_COMPLETED)
                # The lower rungs may end while the flagship's answer is being checked.
                if not lower.done() and await self.flagship.would_serve(asked, deadline) and not lower.done():
                    for progress in eligible:
                        if progress.attempts and not progress.served:
                            progress.pass_up(progress.attempts[-1].step.backend, "hedged")
                    return
            await lower
        finally:
            if lower.cancel():
                await asyncio.wait([lower])
