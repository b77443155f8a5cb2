"""Chat traffic whose right answers are known, and a local model that gets some of them wrong."""

import asyncio
import math
import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from tests.support.proxy import Proxy, Result, two_rungs
from tests.support.replies import completion
from tests.support.stub import Stub

BUDGET = 0.05
_CLIENTS = 6
_MOST_PER_SECOND = 300
"""Replicas hear of each other a few times a second, so a result would otherwise depend on the machine's speed."""


@dataclass
class Traffic:
    """The local model is sure of four items in five and nearly always right on those. On the rest it guesses."""

    local: Stub
    flagship: Stub
    tasks: int = 1
    broken: bool = False
    """The local model is as sure as ever, and always wrong."""
    local_model: str = "small"
    results: list[Result] = field(default_factory=list)
    _sent: int = 0

    def __post_init__(self) -> None:
        self.local.reply = self._answer_locally
        self.flagship.reply = completion("right", model="large")

    def config(self, url: str | None = None) -> dict[str, Any]:
        price, store = {"price": {"call": 0.01}}, {"store": {"url": url}} if url else {}
        return two_rungs("chat", self.local, self.flagship, {"max_error": BUDGET}, flagship_options=price, top=store)

    async def send(self, proxies: Sequence[Proxy], count: int, **headers: str) -> list[Result]:
        """Spreads the requests evenly, each task over every proxy."""
        numbers, results = iter(range(self._sent, self._sent + count)), []
        self._sent += count

        async def client() -> None:
            for number in numbers:
                turn = asyncio.create_task(asyncio.sleep(_CLIENTS / _MOST_PER_SECOND))
                system = {"role": "system", "content": f"Task {number // len(proxies) % self.tasks}"}
                body = {"model": "big", "messages": [system, {"role": "user", "content": str(number)}]}
                results.append(await proxies[number % len(proxies)].post("/v1/chat/completions", body, headers=headers))
                await turn

        await asyncio.gather(*(client() for _ in range(_CLIENTS)))
        assert {result.status for result in results} == {200}
        self.results += results
        return results

    async def earn_a_bar(self, proxies: Sequence[Proxy]) -> None:
        while local_share(await self.send(proxies, 150)) < 0.4:
            assert self._sent < 5000, "no bar was earned"

    def _answer_locally(self, body: dict[str, Any]) -> dict[str, Any]:
        dice = random.Random(body["messages"][-1]["content"])
        sure = dice.random() < 0.8
        wrong = self.broken or dice.random() < (0.002 if sure else 0.7)
        score = dice.uniform(0.9, 1) if sure else dice.uniform(0.2, 0.6)
        return completion("wrong" if wrong else "right", math.log(score), model=self.local_model)


def local_share(results: Sequence[Result]) -> float:
    return sum(result.outcome == "local" for result in results) / len(results)


def wrong_share(results: Sequence[Result]) -> float:
    return sum(result.text != "right" for result in results) / len(results)
