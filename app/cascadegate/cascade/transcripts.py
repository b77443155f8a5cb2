"""Locally answered turns of the Responses API, kept so that they can be continued.

Each is encrypted under its id and its caller's key. Neither is stored, so the store holds no readable text.
"""

import asyncio
import hashlib
import time
from collections import OrderedDict
from typing import TYPE_CHECKING

from cascadegate.cascade.keeper import Keeper
from cascadegate.errors import Refusal, StoreError
from cascadegate.jsontext import Json, decode, encode
from cascadegate.store.rows import Sealed

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

_RECENT_BYTES = 8 << 20
_NONCE = bytes(12)
"""Every key is random and encrypts one message."""
_LOOKUPS = 10


class Vault:
    def __init__(self, keeper: Keeper) -> None:
        self._keeper = keeper
        self._recent: OrderedDict[bytes, bytes] = OrderedDict()
        self._size = 0

    def put(self, name: bytes, payload: bytes) -> None:
        self._keeper.enqueue(Sealed(name, time.time(), payload))
        self._recent[name] = payload
        self._size += len(payload) + 200
        while self._size > _RECENT_BYTES and len(self._recent) > 1:
            self._size -= len(self._recent.popitem(last=False)[1]) + 200

    async def get(self, name: bytes) -> bytes | None:
        # The store comes first while it is up, since another worker may have deleted the turn.
        if self._keeper.up:
            await self._keeper.flush()
        if not self._keeper.up and (payload := self._recent.get(name)):
            return payload
        store = self._keeper.store
        # The worker that answered the last turn may not have written it yet.
        for _ in range(_LOOKUPS):
            try:
                if payload := await store.call(store.transcript, name):
                    return payload
            except StoreError:
                raise Refusal(503, "store_unavailable", "The earlier turn is in the store, which is down.") from None
            await asyncio.sleep(0.25)
        return None

    async def delete(self, name: bytes) -> None:
        if payload := self._recent.pop(name, None):
            self._size -= len(payload) + 200
        await self._keeper.flush()
        await self._keeper.store.call(self._keeper.store.delete_transcript, name)


class CallerTranscripts:
    def __init__(self, vault: Vault, caller_key: bytes) -> None:
        self._vault = vault
        self._caller_key = caller_key

    def put(self, token: str, turn: Json) -> None:
        name, cipher = self._derive(token)
        self._vault.put(name, cipher.encrypt(_NONCE, encode(turn), None))

    async def get(self, token: str) -> Json | None:
        name, cipher = self._derive(token)
        payload = await self._vault.get(name)
        return decode(cipher.decrypt(_NONCE, payload, None)) if payload else None

    async def delete(self, token: str) -> None:
        await self._vault.delete(self._derive(token)[0])

    def _derive(self, token: str) -> tuple[bytes, "AESGCM"]:
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        digest = hashlib.sha512(token.encode() + self._caller_key).digest()
        return digest[:16], AESGCM(digest[32:])
