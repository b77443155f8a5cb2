"""Closes the books on requests that have had their reply: metrics, the log, evidence, and the store's queue."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress

from cascadegate.backends.transport import Transport
from cascadegate.cascade.keeper import Keeper
from cascadegate.cascade.settlement import Settlement
from cascadegate.telemetry.log import RequestLog, warn
from cascadegate.telemetry.metrics import Metrics

SETTLE_SECONDS = 3
_MOST_WAITING = 2048


class Books:
    def __init__(self, keeper: Keeper, transport: Transport, metrics: Metrics, log: RequestLog) -> None:
        self._keeper = keeper
        self._transport = transport
        self._metrics = metrics
        self._log = log
        self._due: list[Settlement] = []
        self._waiting: dict[str, asyncio.Task[None]] = {}

    def add(self, settlement: Settlement) -> None:
        if not self._due:
            asyncio.get_running_loop().call_soon(self._work_off)
        self._due.append(settlement)

    async def settled(self, request_id: str) -> None:
        self._work_off()
        if waiting := self._waiting.get(request_id):
            await asyncio.wait([waiting])

    async def close(self) -> None:
        self._work_off()
        if self._waiting:
            _, late = await asyncio.wait(self._waiting.values(), timeout=SETTLE_SECONDS)
            for task in late:
                task.cancel()
            await asyncio.gather(*late, return_exceptions=True)

    def _work_off(self) -> None:
        """Each stage runs over all requests of one turn of the loop, which keeps its code in the CPU's cache."""
        due, self._due = self._due, []
        _each(self._announce, due)
        self._close([settlement for settlement in due if not self._defer(settlement)])

    def _announce(self, settlement: Settlement) -> None:
        climb, decision = settlement.climb, settlement.decision
        outcomes, escalations = climb.tally(cancelled=decision.outcome == "cancelled")
        self._metrics.finished(decision, outcomes, escalations)
        self._log.request(decision, outcomes, escalations, climb.visit.caller.headers.get(b"traceparent"))

    def _defer(self, settlement: Settlement) -> bool:
        if settlement.decision.status == 200 and settlement.must_wait and len(self._waiting) < _MOST_WAITING:
            self._waiting[settlement.decision.id] = asyncio.create_task(self._wait(settlement))
            return True
        for attempt in settlement.climb.lower.background:
            attempt.cancel()
        return False

    async def _wait(self, settlement: Settlement) -> None:
        try:
            with suppress(asyncio.CancelledError):
                await settlement.wait(self._transport)
        finally:
            del self._waiting[settlement.decision.id]
        self._close([settlement])

    def _close(self, settlements: Sequence[Settlement]) -> None:
        _each(Settlement.close, settlements)
        _each(self._keep, settlements)

    def _keep(self, settlement: Settlement) -> None:
        self._metrics.settled(settlement.decision)
        self._keeper.add(settlement.decision)


def _each(stage: Callable[[Settlement], object], settlements: Sequence[Settlement]) -> None:
    for settlement in settlements:
        try:
            stage(settlement)
        except Exception as error:
            warn("Recording a request failed", error)
