"""`serve --workers N`."""

import asyncio
import json
import signal
from collections.abc import AsyncIterator
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest

from cascadegate.config.settings import StoreConfig
from cascadegate.store.store import Store
from tests.operations.traffic import Traffic
from tests.support.proxy import Proxy, as_command, eventually

pytestmark = pytest.mark.integration

ANY_WORKER = {"connection": "close"}


@pytest.fixture
async def proxy(traffic: Traffic, tmp_path: Path) -> AsyncIterator[Proxy]:
    async with as_command(traffic.config(), tmp_path, "--workers", "2") as started:
        await started.get("/healthz", headers=ANY_WORKER)
        yield started


def workers(proxy: Proxy) -> list[psutil.Process]:
    found = []
    for child in psutil.Process(proxy.process.pid).children():
        with suppress(psutil.NoSuchProcess):
            if "--multiprocessing-fork" in child.cmdline():
                found.append(child)
    return found


async def through(worker: psutil.Process, proxy: Proxy, traffic: Traffic, count: int) -> None:
    """Pauses the other workers, so that this one takes every connection."""
    others = [other for other in workers(proxy) if other != worker]
    for other in others:
        other.suspend()
    try:
        await traffic.send([proxy], count, **ANY_WORKER)
    finally:
        for other in others:
            other.resume()


async def test_counters_add_up_and_outlive_a_killed_worker(proxy: Proxy, traffic: Traffic) -> None:
    first, second = workers(proxy)
    await through(first, proxy, traffic, 30)
    await through(second, proxy, traffic, 20)

    async def counted() -> float:
        total = await proxy.metric("cascade_requests_total")
        await proxy.get("/healthz", headers=ANY_WORKER)
        return float(total)

    assert [await counted() for _ in range(10)] == [50] * 10
    first.kill()
    (replacement,) = await eventually(lambda: set(workers(proxy)) - {first, second}, 30)
    assert await counted() == 50

    await through(replacement, proxy, traffic, 10)
    assert await counted() == 60
    assert await proxy.metric("cascade_request_seconds_count") == 60
    assert await proxy.metric("cascade_cost_usd_total") == pytest.approx(0.01 * traffic.flagship.calls)
    assert b'data-figure="requests">60<' in (await proxy.get("/")).content


async def test_an_idle_worker_reports_what_a_busy_one_has_earned(proxy: Proxy, traffic: Traffic) -> None:
    busy, idle = workers(proxy)
    await through(idle, proxy, traffic, 1)
    await asyncio.sleep(1)
    await through(busy, proxy, traffic, 500)
    await asyncio.sleep(1)
    busy.kill()

    async def serving() -> bool:
        return bool(await proxy.metric("cascade_tasks", state="serving") == 1)

    await eventually(serving, 20)


async def test_sighup_reloads_every_worker_and_their_replacements(proxy: Proxy, traffic: Traffic) -> None:
    first, second = workers(proxy)
    for worker in (first, second):
        await through(worker, proxy, traffic, 1)
    path = proxy.folder / "config.yaml"
    config = json.loads(path.read_text())
    config["routes"]["main"]["gate"] = {"min_score": 0}
    path.write_text(json.dumps(config))
    proxy.process.send_signal(signal.SIGHUP)
    await eventually(lambda: proxy.output.count("The config is reloaded.") == 2)

    path.write_text("routes: {}")
    proxy.process.send_signal(signal.SIGHUP)
    await eventually(lambda: proxy.output.count("The new config is refused") == 2)

    first.kill()
    (replacement,) = await eventually(lambda: set(workers(proxy)) - {first, second}, 30)
    for worker in (second, replacement):
        await through(worker, proxy, traffic, 5)
    assert {result.outcome for result in traffic.results[2:]} == {"local"}
    assert set(workers(proxy)) == {second, replacement}


async def test_sigterm_finishes_requests_and_stores_them(proxy: Proxy, traffic: Traffic) -> None:
    running = workers(proxy)
    for worker in running:
        await through(worker, proxy, traffic, 1)
    traffic.flagship.delay = 1.5
    sending = asyncio.create_task(traffic.send([proxy], 6))
    await eventually(lambda: traffic.flagship.active == 6)

    proxy.process.terminate()
    assert [result.text for result in await sending] == ["right"] * 6
    assert await asyncio.wait_for(proxy.process.wait(), 30) == 0
    assert not any(worker.is_running() for worker in running)
    with closing(Store(StoreConfig(url=f"sqlite:///{proxy.folder / 'store.db'}"))) as store:
        assert [task.totals.items for task in store.tasks(None)] == [8]


async def test_workers_end_with_a_killed_supervisor(proxy: Proxy, traffic: Traffic) -> None:
    running = workers(proxy)
    for worker in running:
        await through(worker, proxy, traffic, 1)
    proxy.process.kill()

    def ended(worker: psutil.Process) -> bool:
        try:
            return bool(worker.status() == psutil.STATUS_ZOMBIE)
        except psutil.NoSuchProcess:
            return True

    await eventually(lambda: all(map(ended, running)), 30)
