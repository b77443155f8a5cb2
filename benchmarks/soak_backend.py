"""A stand-in rung for the soak. Each answer shows which request and which key it was made for."""

import asyncio
import sys
import zlib
from typing import Any

from aiohttp import web

from cascadegate.jsontext import Json, decode, encode
from cascadegate.protocols.sse import DONE, frame

SLOW_SECONDS = 0.03


def text_for(prompt: str, key: str | None) -> str:
    """Only the flagship gets a key. The rungs agree unless the prompt is `hard`, where the local one is wrong."""
    return f"{prompt} for {key or 'nobody'}" if "hard" in prompt else f"{prompt} done"


def probability_for(state: str, key: str | None) -> float:
    return round(0.9 + zlib.crc32(f"{state}{key}".encode()) % 10_000 / 100_000, 5)


def _answers(body: Json, key: str | None) -> Json:
    answers = {
        name: {"type": "noul", "noul": 0.5 if name == "hard" and not key else probability_for(body["state"], key)}
        for name in body["questions"]
    }
    return {"model": "stub", "answers": answers, "usage": {"input_tokens": 20, "output_tokens": 0}}


def _response(text: str) -> tuple[Json, list[bytes]]:
    part = {"type": "output_text", "text": text, "annotations": []}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "content": [part]}
    whole = {"id": "resp_1", "object": "response", "model": "stub", "status": "completed", "output": [message]}
    delta = {"type": "response.output_text.delta", "delta": text}
    return whole, [frame(delta), frame({"type": "response.completed", "response": whole})]


def _completion(text: str, *, chat: bool) -> tuple[Json, list[bytes]]:
    def reply(field: str, piece: str, finish: str | None) -> Json:
        content: Any = {field: {"role": "assistant", "content": piece}} if chat else {"text": piece}
        logprobs = {"content": [{"token": "t", "logprob": -3.0 if "hard" in text else -0.01}]}
        choice = {"index": 0, "finish_reason": finish, "logprobs": logprobs, **content}
        return {"id": "c1", "model": "stub", "choices": [choice]}

    whole = reply("message", text, "stop") | {"usage": {"prompt_tokens": 20, "completion_tokens": 4}}
    return whole, [frame(reply("delta", text[:6], None)), frame(reply("delta", text[6:], "stop")) + DONE]


async def _handle(request: web.BaseRequest) -> web.StreamResponse:
    content = await request.read()
    body, key = decode(content), request.headers.get("authorization", "").removeprefix("Bearer ") or None
    if "questions" in body:
        whole, events = _answers(body, key), list[bytes]()
    elif "input" in body:
        whole, events = _response(text_for(body["input"], key))
    else:
        prompt = body.get("prompt") or body["messages"][-1]["content"]
        whole, events = _completion(text_for(prompt, key), chat="messages" in body)
    slow = b"slow" in content
    if not body.get("stream"):
        if slow:
            await asyncio.sleep(SLOW_SECONDS)
        return web.Response(body=encode(whole), content_type="application/json")
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)
    await response.write(events[0])
    if slow:
        await asyncio.sleep(SLOW_SECONDS)
    await response.write_eof(events[1])
    return response


async def _serve(port: int) -> None:
    server = web.Server(_handle, access_log=None, handler_cancellation=True)
    listener = await asyncio.get_running_loop().create_server(server, "127.0.0.1", port, backlog=4096)
    await listener.serve_forever()


if __name__ == "__main__":
    asyncio.run(_serve(int(sys.argv[1])))
