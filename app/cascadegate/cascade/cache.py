"""Exact answers, kept per caller's key, so that one caller's paid answer never goes to another."""

import asyncio
import hashlib
import time
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress

from msgspec import Struct

from cascadegate.config.routes import CacheConfig
from cascadegate.jsontext import decode, encode
from cascadegate.protocols.base import Call, Item, Served
from cascadegate.reasons import Reason

_ENTRY_OVERHEAD = 400


class _Entry(Struct, gc=False):
    value: bytes
    model: str
    backend: str
    reason: Reason | None
    unsure: bool
    stored_at: float


class Cache:
    def __init__(self, config: CacheConfig, fingerprint: bytes) -> None:
        self._config = config
        self._fingerprint = hashlib.sha256(fingerprint).digest()
        self._entries: OrderedDict[bytes, _Entry] = OrderedDict()
        self._size = 0
        self._in_flight: dict[bytes, asyncio.Event] = {}

    def keys(self, call: Call, account: object) -> list[bytes]:
        scope = hashlib.sha256(self._fingerprint + encode([account, call.api, call.cache_scope()])).digest()
        # The id counts too, since the same question under another id may be held to another bar.
        return [hashlib.sha256(scope + item.identity + item.id.encode()).digest()[:20] for item in call.items]

    async def lead(self, keys: list[bytes], seconds: float) -> Callable[[], None] | None:
        """Waits for an identical request in flight. If there is none, gives the call that ends this one's lead."""
        request = hashlib.sha256(b"".join(keys)).digest()
        if leader := self._in_flight.get(request):
            with suppress(TimeoutError):
                await asyncio.wait_for(leader.wait(), seconds)
            return None
        self._in_flight[request] = asyncio.Event()
        return lambda: self._in_flight.pop(request).set()

    def get(self, key: bytes, call: Call, item: Item) -> Served | None:
        if (entry := self._entries.get(key)) is None:
            return None
        if time.time() - entry.stored_at > self._config.ttl:
            self.evict(key)
            return None
        self._entries.move_to_end(key)
        return Served(call.answer(item, decode(entry.value), entry.model), entry.backend, entry.reason, entry.unsure)

    def put(self, key: bytes, served: Served) -> None:
        self.evict(key)
        value, reason = encode(served.answer.value), served.reason if served.unsure else None
        self._entries[key] = _Entry(value, served.answer.model, served.backend, reason, served.unsure, time.time())
        self._size += len(value) + _ENTRY_OVERHEAD
        while self._size > self._config.max_bytes:
            self.evict(next(iter(self._entries)))

    def evict(self, key: bytes, stored_before: float = float("inf")) -> None:
        if (entry := self._entries.get(key)) and entry.stored_at < stored_before:
            del self._entries[key]
            self._size -= len(entry.value) + _ENTRY_OVERHEAD
