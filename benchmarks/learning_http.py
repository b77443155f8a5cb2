"""Measures a learning proxy over HTTP on loopback, with a stub for a flagship that answers with the labels. Linux only.

python -m benchmarks.learning_http latency banking77.jsonl.gz
python -m benchmarks.learning_http memory banking77.jsonl.gz
"""

import argparse
import asyncio
import gc
import itertools
import json
import random
import re
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.learning_sets import read
from tests.support.proxy import as_command
from tests.support.stub import Stub

WARM_UP = 10_000
TIMED = 6000
RATE = 100
CALLERS = 10
CHECKPOINTS = (20_000, 50_000, 100_000, 150_000, 200_000)


class Caller:
    """Sends requests, and plays the flagship for them."""

    def __init__(self, data: Path) -> None:
        subject, states, labels = read(data)
        self.names = [name for name, _ in subject.options]
        self.question = {"type": "choice", "instructions": subject.instructions, "criteria": dict.fromkeys(self.names)}
        self.rows = _endless(list(zip(states, labels, strict=True)))
        self.in_flight: dict[str, str] = {}
        self.flagship: Any = Stub(self.reply)  # type: ignore[no-untyped-call]
        self.proxy: Any = None

    def reply(self, body: dict[str, Any]) -> dict[str, Any]:
        self.flagship.received.clear()
        label = self.in_flight.get(body["state"], self.names[0])
        probabilities = {name: float(name == label) for name in self.names}
        answer = {"type": "choice", "choice": label, "confidence": 1.0, "probabilities": probabilities}
        return {"model": "flagship", "answers": {"intent": answer}, "usage": {"input_tokens": 1, "output_tokens": 0}}

    async def send(self) -> tuple[str, float]:
        """The outcome, and how many milliseconds it took."""
        state, label = next(self.rows)
        self.in_flight[state] = self.names[label]
        began = time.perf_counter()
        result = await self.proxy.ask(state, intent=self.question)
        self.in_flight.pop(state, None)
        if result.status != 200:
            raise SystemExit(f"{result.status}: {result.content}")
        return result.outcome, 1000 * (time.perf_counter() - began)

    async def send_together(self) -> None:
        await asyncio.gather(*(self.send() for _ in range(CALLERS)))


def _endless(rows: list[tuple[str, int]]) -> Iterator[tuple[str, int]]:
    """After the first pass each state gets a number, so that none is an exact repeat."""
    order = random.Random(0)
    for lap in itertools.count():
        for state, label in order.sample(rows, len(rows)):
            yield f"{state} #{order.randrange(10**4)}" if lap else state, label


async def latency(caller: Caller) -> dict[str, Any]:
    """An answer was made during a refit if the proxy was busy in the pauses before and after it."""
    for _ in range(WARM_UP // CALLERS):
        await caller.send_together()
    # Linux's number for the clock that counts another process's CPU time.
    cpu_clock = ~caller.proxy.process.pid << 3 | 2
    times: dict[str, list[float]] = {"quiet": [], "refitting": []}
    was_busy = False
    gc.freeze()
    for _ in range(TIMED):
        outcome, milliseconds = await caller.send()
        paused, cpu = time.perf_counter(), time.clock_gettime(cpu_clock)
        await asyncio.sleep(max(1 / RATE - milliseconds / 1000, 0.005))
        busy = time.clock_gettime(cpu_clock) - cpu > 0.4 * (time.perf_counter() - paused)
        if outcome == "local":
            times["refitting" if busy and was_busy else "quiet"].append(milliseconds)
        was_busy = busy
    return {
        name: {"answers": len(some), **{f"p{q}_ms": round(np.percentile(some, q), 2) for q in (50, 99)}}
        for name, some in times.items()
        if some
    }


async def memory(caller: Caller) -> dict[str, Any]:
    """Resident megabytes over the 5,000 requests before each checkpoint. A refit's working memory is in the highest."""
    status, samples, found = Path(f"/proc/{caller.proxy.process.pid}/status"), [], {}
    for sent in range(CALLERS, CHECKPOINTS[-1] + 1, CALLERS):
        await caller.send_together()
        if sent % 50 == 0:
            samples.append(int(re.findall(r"VmRSS:\s+(\d+)", status.read_text())[0]) // 1024)
        if sent in CHECKPOINTS:
            found[str(sent)] = {"median_mb": int(np.median(samples[-100:])), "highest_mb": max(samples[-100:])}
    return found


MEASURES = {"latency": latency, "memory": memory}


async def run(measure: str, data: Path) -> dict[str, Any]:
    caller = Caller(data)
    await caller.flagship.start()
    config = {
        "backends": {
            "mini": {"api": "encoder", "learn": True},
            "flagship": {"api": "systemone", "url": caller.flagship.url},
        },
        "routes": {"main": {"api": "systemone", "ladder": ["mini", "flagship"], "gate": {"max_error": 0.02}}},
    }
    try:
        with tempfile.TemporaryDirectory() as folder:
            async with as_command(config, Path(folder)) as caller.proxy:
                return await MEASURES[measure](caller)
    finally:
        await caller.flagship.stop()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=MEASURES)
    parser.add_argument("data", type=Path, help="see learning_sets.py for the format")
    print(json.dumps(asyncio.run(run(**vars(parser.parse_args())))))
