import asyncio
import time

from cascadegate.backends.backend import Backend
from cascadegate.cascade.caller import Caller
from cascadegate.cascade.route import Route
from cascadegate.errors import BackendError, NotAsked
from cascadegate.protocols.base import Call
from cascadegate.protocols.messages import Query, Reply
from cascadegate.reasons import Purpose, Reason
from cascadegate.records import Spend
from cascadegate.telemetry.metrics import Metrics

_MAY_HAVE_RUN = (None, "timeout", "cut_off")


class Visit:
    """One request's stay. Every call to a backend goes through it, so that each gets the right key and is paid for."""

    __slots__ = ("call", "caller", "id", "metrics", "route", "spends", "started")

    def __init__(self, request_id: str, call: Call, caller: Caller, route: Route, metrics: Metrics) -> None:
        self.id = request_id
        self.call = call
        self.caller = caller
        self.route = route
        self.metrics = metrics
        self.started = time.monotonic()
        self.spends: list[Spend] = []

    async def ask(self, backend: Backend, query: Query, purpose: Purpose, seconds: float, *, queue: bool) -> Reply:
        route, caller = self.route, self.caller
        if backend is route.flagship.backend:
            query.headers = caller.for_flagship(with_key=route.passes_key)
            query.search = caller.search if route.passes_key else ""
        else:
            query.headers = caller.tracing()
        query.scope = f"{route.name}\0{self.call.model}"
        started = time.monotonic()
        try:
            reply = await backend.ask(query, seconds, queue=queue)
        except NotAsked:
            raise
        except (BackendError, asyncio.CancelledError) as error:
            self._bill(
                backend, query, purpose, started, None, error.reason if isinstance(error, BackendError) else None
            )
            raise
        if reply.stream:
            reply.stream.on_close.append(lambda: self._bill(backend, query, purpose, started, reply, reply.broken))
        else:
            self._bill(backend, query, purpose, started, reply, reply.failure)
        return reply

    def _bill(
        self,
        backend: Backend,
        query: Query,
        purpose: Purpose,
        started: float,
        reply: Reply | None,
        error: Reason | None,
    ) -> None:
        spend = Spend(backend.name, purpose, time.monotonic() - started, error=error)
        # A provider charges for a call that was abandoned, but not for one that it refused.
        if error in _MAY_HAVE_RUN or (reply and reply.streamed):
            billed = reply or Reply()
            spend.input_tokens, spend.output_tokens = billed.tokens(query)
            spend.cost = backend.price.of(spend.input_tokens, spend.output_tokens, billed.calls)
            spend.model = billed.model
        if query.partial:
            read, written = query.partial.tokens(query)
            spend.input_tokens += read
            spend.output_tokens += written
            spend.cost += backend.price.of(read, written, query.partial.calls)
        self.spends.append(spend)
        self.metrics.spent(self.route.name, spend)
