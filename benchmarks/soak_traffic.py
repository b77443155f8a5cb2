"""The soak's callers: what they send, and what they accept as their own answer."""

import asyncio
import random
from collections import Counter
from dataclasses import dataclass

import aiohttp
from soak_backend import SLOW_SECONDS, probability_for, text_for

from cascadegate.jsontext import Json, decode, encode

_QUESTIONS = {name: {"type": "noul", "instructions": f"Is it {name}?"} for name in ("easy", "hard")}
_RECURRING_PROMPTS, _KEYS = 200, 8


@dataclass
class Request:
    path: str
    body: Json
    key: str
    prompt: str


def draw(number: int, chance: random.Random, *, slow: bool = False) -> Request:
    route, key = chance.choice(["fixed", "budget", "cached"]), f"key{chance.randrange(_KEYS)}"
    # Different keys send the very same prompts to the cache.
    subject = chance.randrange(_RECURRING_PROMPTS) if route == "cached" else number
    prompt = f"{subject} {'hard' if chance.random() < 0.3 else 'easy'}{' slow' if slow else ''}"
    stream = chance.random() < 0.4
    bodies: dict[str, Json] = {
        "/v1/chat/completions": {"messages": [{"role": "user", "content": prompt}], "stream": stream},
        "/v1/completions": {"prompt": prompt, "stream": stream},
        "/v1/responses": {"input": prompt, "stream": stream},
        "/v1/systemone": {
            "state": prompt,
            "questions": _QUESTIONS if "hard" in prompt else {"easy": _QUESTIONS["easy"]},
        },
    }
    path = chance.choice(list(bodies))
    return Request(path, {"model": route, **bodies[path]}, key, prompt)


def is_own_answer(request: Request, content: bytes) -> bool:
    if "state" in request.body:
        found = {name: answer["noul"] for name, answer in decode(content)["answers"].items()}
        flagships, locals_ = probability_for(request.prompt, request.key), probability_for(request.prompt, None)
        right = {"easy": (flagships, locals_), "hard": (flagships,)}
        return found.keys() == request.body["questions"].keys() and all(found[one] in right[one] for one in found)
    return _text_in(request, content) == text_for(request.prompt, request.key)


def _text_in(request: Request, content: bytes) -> object:
    stream = request.body["stream"]
    lines = [line[6:] for line in content.split(b"\n") if line.startswith(b"data: ")] if stream else [content]
    if "input" in request.body:
        last = decode(lines[-1])
        return (last["response"] if stream else last)["output"][0]["content"][0]["text"]
    if stream and lines.pop() != b"[DONE]":
        return None
    choices = [choice for line in lines for choice in decode(line)["choices"]]
    return "".join(
        (one.get("message") or one.get("delta") or {}).get("content") or one.get("text", "") for one in choices
    )


class Callers:
    def __init__(self, http: aiohttp.ClientSession, port: int, seed: int) -> None:
        self.sent = 0
        self.seen: Counter[str] = Counter()
        """Each request ends as an outcome, or as `left`, `failed` or `misdelivered`."""
        self.problems: list[str] = []
        self._http = http
        self._port = port
        self._chance = random.Random(seed)

    async def send_one(self) -> None:
        self.sent += 1
        leaves = self._chance.random() < 0.1
        request = draw(self.sent, self._chance, slow=leaves)
        self.seen[await (self._leave_early(request) if leaves else self._wait_for_answer(request))] += 1

    async def _wait_for_answer(self, request: Request) -> str:
        headers = {"authorization": f"Bearer {request.key}", "content-type": "application/json"}
        try:
            async with self._http.post(request.path, data=encode(request.body), headers=headers) as response:
                content = await response.read()
            if response.status != 200:
                return self._problem("failed", request, content)
            if not is_own_answer(request, content):
                return self._problem("misdelivered", request, content)
        except (aiohttp.ClientError, TimeoutError, ValueError, LookupError) as error:
            return self._problem("failed", request, error)
        return response.headers["x-cascade-outcome"]

    async def _leave_early(self, request: Request) -> str:
        """Goes away during the upload, a rung's turn or the reply."""
        content = encode(request.body)
        head = f"POST {request.path} HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {request.key}\r\n"
        head += f"content-type: application/json\r\ncontent-length: {len(content)}\r\n\r\n"
        _, writer = await asyncio.open_connection("127.0.0.1", self._port)
        writer.write(head.encode() + (content[:10] if self._chance.random() < 0.1 else content))
        await asyncio.sleep(self._chance.uniform(0, 2 * SLOW_SECONDS))
        writer.close()
        return "left"

    def _problem(self, kind: str, request: Request, detail: object) -> str:
        if len(self.problems) < 5:
            self.problems.append(f"{kind}: {request} gave {detail!r:.400}")
        return kind
