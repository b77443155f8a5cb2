"""What a gate may spend on one request."""

import asyncio
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from cascadegate.backends.transport import Body, Origin, Transport
from cascadegate.cascade.route import Rung
from cascadegate.cascade.visit import Visit
from cascadegate.config.backends import RemoteBackend
from cascadegate.errors import BackendError, GateError
from cascadegate.gates.base import Candidate
from cascadegate.gates.verifier import judged_the_same
from cascadegate.jsontext import decode, encode
from cascadegate.protocols.base import Answer, Target, Wishes
from cascadegate.protocols.systemone.call import SystemOneCall

_WEBHOOK_REPLY_BYTES = 1 << 20
_origin = lru_cache(maxsize=64)(Origin)


class GateServices:
    __slots__ = ("_rung", "_transport", "_visit")

    def __init__(self, visit: Visit, rung: Rung, transport: Transport) -> None:
        self._visit = visit
        self._rung = rung
        self._transport = transport

    async def consult(self, backend: str, question: str, state: Any) -> float:
        route = self._visit.route
        judge = route.backends[backend]
        config = judge.config
        # The name of a chat model means nothing to a System One server.
        foreign = config.api == "systemone" and self._visit.call.api != "systemone"
        model = config.model or ("jev-latest" if foreign else self._visit.call.model)
        questions = {"verdict": {"type": "noul", "instructions": question}}
        call = SystemOneCall({"model": model, "state": state, "questions": questions}, b"", most_questions=1)
        if isinstance(config, RemoteBackend) and config.context and not call.fits(call.items[0], config.context):
            raise BackendError("truncated", "the request and answer do not fit the judge's context")
        target = Target(top=False, api=config.api, system=config.system, params=config.params)
        query = call.query(call.items, target, Wishes())
        reply = await self._visit.ask(judge, query, "gate", config.timeout or route.call_timeout, queue=True)
        if failure := reply.failure:
            raise BackendError(failure)
        (verdict,) = call.read(reply, call.items, target)
        if verdict.fault or verdict.level is None:
            raise BackendError(verdict.fault or "invalid_answer")
        return verdict.level

    async def resample(self, count: int, temperature: float) -> list[Answer]:
        rung = self._rung
        if rung.target.api in ("systemone", "encoder"):
            raise GateError(f"backend {rung.backend.name} does not sample, so its answers would always agree")
        # Some servers ignore `n` and some refuse it, so whatever is missing is asked for singly.
        samples = [] if rung.takes_one_sample or count == 1 else await self._sample(count, temperature)
        async with asyncio.TaskGroup() as group:
            singles = [group.create_task(self._sample(1, temperature)) for _ in range(count - len(samples))]
        # Only a refusal of `n` where single requests work says anything about `n`.
        if count > 1 and not samples:
            rung.takes_one_sample = True
        return [*samples, *(sample for single in singles for sample in single.result()[:1])][:count]

    async def agree(self, candidate: Candidate, other: Answer) -> bool:
        if candidate.answer.agrees(other, candidate.agreement):
            return True
        judge = self._visit.route.config.gate.agree.judge
        return judge is not None and await judged_the_same(judge, candidate, other)

    async def post(self, url: str, headers: Mapping[str, str], payload: Any) -> Any:
        origin = _origin(url)
        headers = {**headers, **self._visit.caller.tracing()}
        response = await self._transport.send("POST", origin, origin.url, headers, encode(payload))
        try:
            if response.status != 200:
                raise BackendError("backend_error", f"the webhook answered {response.status}")
            return decode(await Body(response, _WEBHOOK_REPLY_BYTES).read_all())
        finally:
            response.close()

    async def _sample(self, count: int, temperature: float) -> list[Answer]:
        visit, rung = self._visit, self._rung
        query = visit.call.sampling_query(rung.target, count, temperature)
        reply = await visit.ask(rung.backend, query, "gate", rung.timeout, queue=True)
        if count > 1 and reply.status in (400, 422, 500, 501):
            return []
        if failure := reply.failure:
            raise BackendError(failure)
        return visit.call.read_samples(reply)
