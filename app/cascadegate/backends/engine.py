from typing import Protocol

from cascadegate.protocols.messages import Query, Reply


class Engine(Protocol):
    """Something that answers queries. It returns any HTTP status, and raises `BackendError` when it has none."""

    async def ask(self, query: Query) -> Reply: ...


async def complete(engine: Engine, query: Query) -> Reply:
    reply = await engine.ask(query)
    await reply.drain()
    return reply
