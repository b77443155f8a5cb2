"""Mixed traffic on loopback while the local rung is killed, hung and restarted, callers leave, and the store is locked.

    python benchmarks/soak.py [--requests 200000]

Everything is judged from outside the proxy. The exit status is 1 if any check fails.
"""

import argparse
import asyncio
import json
import signal
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import aiohttp
import loopback
import psutil
from prometheus_client.parser import text_string_to_metric_families
from soak_traffic import Callers

CALLERS, ROUNDS = 32, 4
"""Each round has every fault once. The first is the warm-up."""
_IDLE_SECONDS = 60
"""More than the proxy keeps an idle connection to a backend."""


class Rung:
    def __init__(self) -> None:
        self.port = loopback.free_port()
        self.start()

    def start(self) -> None:
        script = Path(__file__).with_name("soak_backend.py")
        self.process = subprocess.Popen([sys.executable, str(script), str(self.port)], stderr=subprocess.DEVNULL)

    def close(self) -> None:
        self.process.kill()
        self.process.wait()


def config_for(local: Rung, flagship: Rung) -> dict[str, Any]:
    backends, routes = {}, {}
    for api, kind, bar in (("chat", "openai", {"min_score": 0.9}), ("systemone", "systemone", {"band": [0.2, 0.8]})):
        ladder = [f"{api}-local", f"{api}-flagship"]
        backends[ladder[0]] = {"api": kind, "url": f"http://127.0.0.1:{local.port}", "timeout": 2}
        backends[ladder[1]] = {"api": kind, "url": f"http://127.0.0.1:{flagship.port}"}
        variants: dict[str, dict[str, Any]] = {
            "fixed": {"gate": bar},
            "budget": {"gate": {"max_error": 0.05}},
            "cached": {"gate": bar, "cache": {"ttl": 30}},
        }
        for name, variant in variants.items():
            routes[f"{api}-{name}"] = {"api": api, "models": [name], "ladder": ladder, **variant}
    return {"backends": backends, "routes": routes}


async def until(condition: Callable[[], object], seconds: float = 3600) -> None:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        await asyncio.sleep(0.05)


async def cause_faults(callers: Callers, total: int, local: Rung, store: Path) -> None:
    async def reach(share: float) -> None:
        await until(lambda: callers.sent >= total * share / ROUNDS)

    for round_ in range(ROUNDS):
        await reach(round_ + 0.1)
        local.close()
        await reach(round_ + 0.2)
        local.start()
        await until(lambda: loopback.is_listening(local.port), 60)
        await reach(round_ + 0.45)
        local.process.send_signal(signal.SIGSTOP)
        await reach(round_ + 0.55)
        local.process.send_signal(signal.SIGCONT)
        await reach(round_ + 0.7)
        with closing(sqlite3.connect(store, timeout=60, check_same_thread=False)) as rival:
            await asyncio.to_thread(rival.execute, "BEGIN EXCLUSIVE")
            await reach(round_ + 0.9)


async def scrape(http: aiohttp.ClientSession) -> Counter[str]:
    """Each metric summed over its labels, and requests by outcome as well."""
    async with http.get("/metrics") as response:
        families = text_string_to_metric_families(await response.text())
    totals: Counter[str] = Counter()
    for sample in (sample for family in families for sample in family.samples if family.type != "histogram"):
        if sample.name.endswith(("_total", "_in_flight", "_up")):
            totals[sample.name] += int(sample.value)
        if sample.name == "cascade_requests_total":
            totals[sample.labels["outcome"]] += int(sample.value)
    return totals


async def soak(total: int, seed: int, proxy: psutil.Process, port: int, local: Rung, store: Path) -> dict[str, Any]:
    memory: list[list[int]] = [[] for _ in range(ROUNDS)]

    async def call() -> None:
        while callers.sent < total:
            if callers.sent % 100 == 0:
                memory[callers.sent * ROUNDS // total].append(proxy.memory_info().rss)
            await callers.send_one()

    def connections() -> int:
        return sum(one.status != psutil.CONN_LISTEN for one in proxy.net_connections("tcp"))

    async with aiohttp.ClientSession(f"http://127.0.0.1:{port}", timeout=aiohttp.ClientTimeout(60)) as http:
        await scrape(http)
        callers, started = Callers(http, port, seed), time.monotonic()
        await asyncio.gather(cause_faults(callers, total, local, store), *(call() for _ in range(CALLERS)))
        seconds, local_before = time.monotonic() - started, callers.seen["local"]
        while callers.seen["local"] == local_before and time.monotonic() < started + seconds + 60:
            await callers.send_one()
            await asyncio.sleep(0.05)
    await until(lambda: not connections(), _IDLE_SECONDS)
    leaked = connections()
    async with aiohttp.ClientSession(f"http://127.0.0.1:{port}") as http:
        metrics = await scrape(http)
    counted = metrics["cascade_requests_total"] + metrics["cascade_refused_total"]
    answered = {name: count for name, count in callers.seen.items() if name not in ("left", "failed", "misdelivered")}
    warm, last = max(memory[0]), max(memory[-1])
    return {
        "sent": callers.sent,
        "seconds": round(seconds),
        "proxy_cpu_seconds": round(sum(proxy.cpu_times()[:2])),
        "callers_saw": dict(callers.seen.most_common()),
        "counted": counted,
        "cancelled": metrics["cancelled"],
        "refused": metrics["cascade_refused_total"],
        "store_dropped": metrics["cascade_store_dropped_total"],
        "peak_mb_by_round": [round(max(samples) / 1e6, 1) for samples in memory],
        "median_mb_by_round": [round(statistics.median(samples) / 1e6, 1) for samples in memory],
        "open_connections": leaked,
        "problems": callers.problems,
        "checks": {
            "no request failed": not callers.seen["failed"],
            "every answer went to its own caller": not callers.seen["misdelivered"],
            "no connection leaked": not leaked and not metrics["cascade_requests_in_flight"],
            "memory is flat within 10%": last <= 1.1 * warm,
            "metrics add up": counted == callers.sent and all(metrics[one] >= answered[one] for one in answered),
            "the local rung and the store are back": callers.seen["local"] > local_before
            and metrics["cascade_store_up"] == 1,
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--requests", type=int, default=200_000, help="at least 1000")
    parser.add_argument("--seed", type=int, default=1)
    options, port = parser.parse_args(), loopback.free_port()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the processes started here end too.
    with closing(Rung()) as local, closing(Rung()) as flagship, tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        asyncio.run(until(lambda: loopback.is_listening(local.port) and loopback.is_listening(flagship.port), 60))
        with loopback.proxy(config_for(local, flagship), folder, port) as proxy:
            report = asyncio.run(soak(options.requests, options.seed, proxy, port, local, folder / "store.db"))
        errors = (folder / "errors").read_text()
    report["checks"]["the proxy raised no exception"] = "Traceback" not in errors
    print(errors[-3000:], file=sys.stderr)
    print(json.dumps(report, indent=2))
    sys.exit(0 if all(report["checks"].values()) else 1)


if __name__ == "__main__":
    main()
