"""A model server that costs almost nothing. A word in the request says how it behaves."""

import asyncio
import json
import re
import sys
from functools import lru_cache

import httptools
import uvloop

CHUNKS = 200
SLOW_SECONDS = 0.2

_TOKENS = re.findall(
    r" ?\S+",
    "The order left the warehouse on Tuesday and should reach you within three working days, by noon at the latest.",
)
_STREAM = re.compile(rb'"stream": ?true')
_LOGPROBS = re.compile(rb'"logprobs": ?true')
_QUESTION = re.compile(rb'"q\d+"')
_HEAD = {"id": "chatcmpl-1", "created": 1, "model": "stub"}
_STREAM_HEADERS = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"


def _response(body: dict) -> bytes:
    content = json.dumps(body).encode()
    return b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%s" % (
        len(content),
        content,
    )


def _logprobs(tokens: list[str], logprob: float | None) -> dict | None:
    entries = [{"token": one, "logprob": logprob, "bytes": list(one.encode()), "top_logprobs": []} for one in tokens]
    return None if logprob is None else {"content": entries}


def _usage(size: int) -> dict:
    read = size // 4 // 64 * 64 + 10
    return {"prompt_tokens": read, "completion_tokens": len(_TOKENS), "total_tokens": read + len(_TOKENS)}


@lru_cache
def _chat(logprob: float | None, size: int) -> bytes:
    message = {"role": "assistant", "content": "".join(_TOKENS)}
    choice = {"index": 0, "message": message, "logprobs": _logprobs(_TOKENS, logprob), "finish_reason": "stop"}
    return _response(_HEAD | {"object": "chat.completion", "choices": [choice], "usage": _usage(size)})


@lru_cache
def _chunks(logprob: float | None, count: int) -> list[bytes]:
    tokens = (_TOKENS * count)[:count]
    choices = [
        {"delta": {"content": one}, "logprobs": _logprobs([one], logprob), "finish_reason": None} for one in tokens
    ]
    choices.append({"delta": {}, "finish_reason": "stop"})
    payloads = [
        json.dumps(_HEAD | {"object": "chat.completion.chunk", "choices": [{"index": 0, **one}]}) for one in choices
    ]
    events = [f"data: {payload}\n\n".encode() for payload in (*payloads, "[DONE]")]
    return [b"%x\r\n%s\r\n" % (len(event), event) for event in (*events, b"")]


@lru_cache
def _responses() -> bytes:
    part = {"type": "output_text", "text": "".join(_TOKENS), "annotations": []}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "status": "completed", "content": [part]}
    usage = {"input_tokens": 250, "output_tokens": 20, "total_tokens": 270}
    head = {"id": "resp_1", "object": "response", "created_at": 1, "model": "stub", "status": "completed"}
    return _response(head | {"output": [message], "usage": usage, "tools": [], "tool_choice": "auto"})


@lru_cache
def _answers(names: tuple[bytes, ...], sure: bool) -> bytes:
    """Questions take turns at being a noul, a choice and a score."""
    top = [0.94, 0.03, 0.02, 0.01] if sure else [0.4, 0.3, 0.2, 0.1]
    levels = dict(zip("0123", top, strict=True))
    kinds = [
        {"type": "noul", "noul": top[0]},
        {"type": "choice", "choice": "a", "confidence": 0.9, "probabilities": dict(zip("abcd", top, strict=True))},
        {
            "type": "score",
            "score": 0.1,
            "confidence": 0.9,
            "probabilities": levels,
            "legend": dict.fromkeys(levels, "x"),
        },
    ]
    answers = {json.loads(name): kinds[int(name[2:-1]) % 3] for name in names}
    return _response({"model": "stub", "answers": answers, "usage": {"input_tokens": 200, "output_tokens": 0}})


class _Connection(asyncio.Protocol):
    def connection_made(self, transport: asyncio.Transport) -> None:
        self._transport, self._parser, self._parts = transport, httptools.HttpRequestParser(self), []

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_url(self, url: bytes) -> None:
        self._url = url

    def on_body(self, body: bytes) -> None:
        self._parts.append(body)

    def on_message_complete(self) -> None:
        body, self._parts = b"".join(self._parts), []
        ends = body if len(body) < 2000 else body[:1000] + body[-1000:]
        sure = b"unsure" not in ends or self._url.startswith(b"/flagship")
        logprob = (-0.01 if sure else -3.0) if _LOGPROBS.search(ends) else None
        if self._url.endswith(b"systemone"):
            self._write(_answers(tuple(_QUESTION.findall(body)), sure))
        elif self._url.endswith(b"responses"):
            self._write(_responses())
        elif _STREAM.search(ends) and b"paced" in ends and logprob is None:
            self._write(_STREAM_HEADERS)
            self._pace(iter(_chunks(None, CHUNKS)))
        elif _STREAM.search(ends):
            self._write(_STREAM_HEADERS + b"".join(_chunks(logprob, len(_TOKENS))))
        elif b"slow" in ends:
            asyncio.get_running_loop().call_later(SLOW_SECONDS, self._write, _chat(logprob, len(body) // 256 * 256))
        else:
            self._write(_chat(logprob, len(body) // 256 * 256))

    def _pace(self, chunks) -> None:
        """A pause between chunks makes each its own read, as it is from a real model."""
        if (chunk := next(chunks, None)) is not None:
            self._write(chunk)
            asyncio.get_running_loop().call_later(0.005, self._pace, chunks)

    def _write(self, data: bytes) -> None:
        if not self._transport.is_closing():
            self._transport.write(data)


async def _serve(port: int) -> None:
    server = await asyncio.get_running_loop().create_server(_Connection, "127.0.0.1", port, backlog=4096)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(_serve(int(sys.argv[1])))
