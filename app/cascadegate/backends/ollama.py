"""Whether Ollama read a whole prompt. Its OpenAI API cannot be told not to truncate, and never says that it did."""

import secrets
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from cascadegate.jsontext import Json, as_text, encode
from cascadegate.protocols.messages import Query, Reply
from cascadegate.protocols.window import SMALLEST_WINDOW

_TEMPLATE_TOKENS = 64
"""The most that a chat template adds around one message."""
_REMEMBER_SECONDS = 10


def is_from_ollama(reply: Reply) -> bool:
    return isinstance(reply.body, dict) and reply.body.get("system_fingerprint") == "fp_ollama"


class OllamaWindow:
    def __init__(self, get: Callable[[str], Awaitable[Any]], post: Callable[[Query], Awaitable[Reply]]) -> None:
        self._get = get
        self._post = post
        self._windows: dict[str, int] = {}
        self._stale_at = 0.0

    async def overflowed(self, query: Query, reply: Reply) -> bool:
        if (usage := reply.reported_usage()) is None:
            return False
        read, written = usage
        # Old messages go one at a time until the rest fits, so the last to go would have overflowed what was read.
        largest = _largest_droppable(query.body["messages"]) if query.api == "chat" else 0
        if read + max(written, largest) < SMALLEST_WINDOW:
            return False
        window = await self._window(reply.model.lower())
        if window and read + written >= window:
            return True
        if not largest or (window and read + largest <= window):
            return False
        return not await self._keeps_first_turn(query, read)

    async def _window(self, model: str) -> int | None:
        names = (model, f"{model}:latest")
        if time.monotonic() > self._stale_at or self._windows.keys().isdisjoint(names):
            self._windows = _windows_in(await self._get("../api/ps"))
            self._stale_at = time.monotonic() + _REMEMBER_SECONDS
        return next(filter(None, map(self._windows.get, names)), None)

    async def _keeps_first_turn(self, query: Query, read: int) -> bool:
        """Has Ollama lay out the prompt once more, without running the model, behind a marker that would go first."""
        messages, marker = query.body["messages"], secrets.token_hex(6)
        first = next(index for index, message in enumerate(messages) if message["role"] != "system")
        marked = [*messages[:first], {"role": "user", "content": marker}, *messages[first:]]
        shaping = {key: query.body[key] for key in ("model", "tools", "reasoning_effort") if key in query.body}
        body = shaping | {"messages": marked, "max_tokens": 1, "_debug_render_only": True}
        reply = await self._post(Query("chat", body, headers=query.headers, search=query.search))
        await reply.drain()
        if reply.failure:
            return False
        # A version that does not know the flag runs the model, and counts more tokens if the marker stayed.
        return marker in as_text(reply.body.get("_debug_info")) or (reply.reported_usage() or (0, 0))[0] > read


def _largest_droppable(messages: Sequence[Json]) -> int:
    """In tokens, at most. System messages always stay, and so does the last one, but each part counts as a message."""
    parts = messages[-1].get("content")
    droppable = messages if isinstance(parts, list) and len(parts) > 1 else messages[:-1]
    return max((len(encode(one)) + _TEMPLATE_TOKENS for one in droppable if one["role"] != "system"), default=0)


def _windows_in(listing: Any) -> dict[str, int]:
    try:
        return {model["name"].lower(): int(model["context_length"]) for model in listing["models"]}
    except (KeyError, TypeError, AttributeError, ValueError):
        return {}
