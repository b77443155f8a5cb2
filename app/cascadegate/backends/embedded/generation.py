"""One OpenAI request, as mistral.rs takes it and as the chunks that it gives back."""

import math
import secrets
import threading
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from cascadegate.backends.embedded.toolbox import Toolbox, plain_messages
from cascadegate.config.backends import EmbeddedBackend
from cascadegate.errors import NotAsked
from cascadegate.jsontext import Json, dumps
from cascadegate.protocols import completions
from cascadegate.protocols.chat import call as chat
from cascadegate.protocols.chat import contract
from cascadegate.protocols.messages import Query

if TYPE_CHECKING:
    from mistralrs import ResponseLogprob, Runner

BARE = "bare"
"""The role of a prompt that is continued as it stands."""

_SAMPLING = ("top_p", "top_k", "min_p", "presence_penalty", "frequency_penalty")
_ALTERNATIVES = 20
_MOST_CHOICES = 64
_MOST_BYTES_PER_TOKEN = 16
_SUBMITTING = threading.Lock()
"""A runner raises if two threads call it at once. Its streams can be read side by side."""


class Generation:
    def __init__(self, runner: "Runner", config: EmbeddedBackend, query: Query) -> None:
        self._runner, self._config, self._request = runner, config, query.body
        self._is_chat = query.api == "chat"
        request = query.body
        prompt = request.get("prompt")
        if self._is_chat and chat.needs_flagship(request | {"store": None}):
            raise NotAsked("unsupported", "an embedded model takes text and function tools only")
        if not self._is_chat and (completions.needs_flagship(request) or not isinstance(prompt, str)):
            raise NotAsked("unsupported", "an embedded model takes one text prompt, with no echo or suffix")
        self._count = request.get("n") or 1
        if not 0 < self._count <= _MOST_CHOICES:
            raise NotAsked("unsupported", f"n must be from 1 to {_MOST_CHOICES}")
        self._size = len(query.encoded())
        self._toolbox = Toolbox.of(request) if self._is_chat else None
        bare = [{"role": BARE, "content": str(prompt)}]
        self._prompt = plain_messages(request["messages"], self._toolbox) if self._is_chat else bare
        self._head = {
            "id": f"{'chatcmpl' if self._is_chat else 'cmpl'}-{secrets.token_hex(12)}",
            "object": "chat.completion.chunk" if self._is_chat else "text_completion",
            "created": int(time.time()),
            "model": config.model,
        }

    def chunks(self, stop: threading.Event) -> Iterator[Json]:
        read = written = 0
        for index in range(self._count):
            held: list[tuple[str, list[Json]]] = []
            for chunk in () if stop.is_set() else self._start():
                if stop.is_set():
                    return  # Dropping the iterator ends the generation.
                choice = chunk.choices[0]
                text, finish = choice.delta.content or "", choice.finish_reason
                # The end-of-text token has no text. Doubt about where to stop is not doubt about the answer.
                held.append(
                    (text, [self._logprob(choice.logprobs)] if choice.logprobs and (text or not finish) else [])
                )
                if chunk.usage:
                    read, written = chunk.usage.prompt_tokens, written + chunk.usage.completion_tokens
                if finish or not self._toolbox:
                    yield self._head | {"choices": [self._choice(index, held, finish)]}
                    held = []
        usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
        yield self._head | {"choices": [], "usage": usage}

    def _start(self) -> Iterator[Any]:
        from mistralrs import ChatCompletionRequest

        request = self._request
        schema = self._toolbox.schema if self._toolbox else contract.schema_of(request) if self._is_chat else None
        stops = request.get("stop")
        try:
            asked = ChatCompletionRequest(
                model="default",
                messages=self._prompt,
                stream=True,
                logprobs=bool(request.get("logprobs")),
                top_logprobs=_ALTERNATIVES,
                temperature=request.get("temperature") or 0,
                max_tokens=request.get("max_completion_tokens") or request.get("max_tokens") or self._config.max_tokens,
                stop_seqs=[stops] if isinstance(stops, str) else stops,
                grammar=None if schema is None else dumps(schema),
                grammar_type=None if schema is None else "json_schema",
                **{name: request[name] for name in _SAMPLING if request.get(name) is not None},
            )
            with _SUBMITTING:
                # Tokenizing megabytes only to refuse them would stall the model for everyone.
                if self._size > _MOST_BYTES_PER_TOKEN * (self._runner.max_sequence_length() or math.inf):
                    raise NotAsked("truncated", "the prompt is longer than the model's window")
                chunks = self._runner.send_chat_completion_request(asked)
            yield from chunks  # type: ignore[misc]
        except (ValueError, TypeError, OverflowError) as error:
            if "sequence length" in str(error):
                raise NotAsked("truncated", "the prompt is longer than the model's window") from None
            raise NotAsked("unsupported", "the embedded model refused the request's parameters or schema") from None

    def _logprob(self, token: "ResponseLogprob") -> Json:
        others = [(other.bytes or "", other.logprob) for other in token.top_logprobs if math.isfinite(other.logprob)]
        # mistral.rs reports logprobs after the temperature, and a low one makes any token look sure.
        scale = self._request.get("temperature") or 1
        shift = math.log(sum(math.exp(logprob * scale) for _, logprob in others)) if scale < 1 and others else 0
        scale = min(scale, 1)
        wanted = self._request.get("top_logprobs") or 0
        top = [{"token": text, "logprob": value * scale - shift, "bytes": None} for text, value in others[:wanted]]
        return {"token": token.token, "logprob": token.logprob * scale - shift, "bytes": None, "top_logprobs": top}

    def _choice(self, index: int, pieces: list[tuple[str, list[Json]]], finish: str | None) -> Json:
        text, tokens = "".join(text for text, _ in pieces), [token for _, some in pieces for token in some]
        choice = {"index": index, "finish_reason": finish}
        if not self._is_chat:
            logprobs = {
                "tokens": [one["token"] for one in tokens],
                "token_logprobs": [one["logprob"] for one in tokens],
            }
            return choice | {"text": text, "logprobs": logprobs if tokens else None}
        delta = self._toolbox.delta(text) if self._toolbox else {"content": text}
        if "tool_calls" in delta:
            choice["finish_reason"] = "tool_calls"
        return choice | {"delta": {"role": "assistant"} | delta, "logprobs": {"content": tokens} if tokens else None}
