"""Separate processes that share one PostgreSQL database."""

import asyncio
import time
from contextlib import AsyncExitStack

import pytest

from cascadegate.analysis.report import build_report
from cascadegate.store import journal
from cascadegate.store.store import Store
from tests.operations.conftest import Start
from tests.operations.postgres import Link
from tests.operations.traffic import BUDGET, Traffic, local_share, wrong_share
from tests.support.proxy import Proxy, eventually
from tests.support.stub import Stub

pytestmark = pytest.mark.integration


async def stored(store: Store, items: int) -> None:
    """Waits until the tasks' totals and the journal hold exactly so many items."""

    def counts() -> set[int]:
        with store.transaction() as connection:
            decisions = sum(1 for _ in journal.scan(connection))
        return {decisions, sum(task.totals.items for task in store.tasks(None))}

    await eventually(lambda: asyncio.sleep(0.1, counts() == {items}), 30)


async def resets(replicas: list[Proxy], cause: str) -> float:
    return sum([await replica.metric("cascade_resets_total", cause=cause) for replica in replicas])


async def test_three_replicas_cost_little_more_than_one_process(
    start: Start, local: Stub, flagship: Stub, database: str, store: Store
) -> None:
    """Audits are random, so the calls are summed over four tasks."""
    alone = Traffic(local, flagship, tasks=4)
    await alone.send(await start(alone.config()), 4000)
    calls_alone = flagship.calls

    fleet = Traffic(local, flagship, tasks=4)
    replicas = await start(*[fleet.config(database)] * 3)
    await fleet.send(replicas, 4000)
    calls = flagship.calls - calls_alone
    print(f"flagship calls: {calls_alone} alone, {calls} by three; wrong: {wrong_share(fleet.results):.2%}")

    assert calls_alone < 0.6 * 4000
    assert calls <= 1.25 * calls_alone
    assert wrong_share(fleet.results) <= BUDGET
    await stored(store, 4000)
    assert not any("not taking writes" in replica.output for replica in replicas)


async def test_a_killed_replica_leaves_its_evidence_to_a_new_one(
    start: Start, traffic: Traffic, database: str, store: Store
) -> None:
    killed, survivor = await start(*[traffic.config(database)] * 2)
    await traffic.earn_a_bar([killed])
    await stored(store, len(traffic.results))
    before = build_report(store, {}).tasks

    killed.process.kill()
    await killed.process.wait()
    assert build_report(store, {}).tasks == before
    await eventually(lambda: survivor.metric("cascade_tasks", state="serving"))
    assert local_share(await traffic.send([survivor], 100)) > 0.3

    launched = time.monotonic()
    newcomer = await start(traffic.config(database))
    ready = time.monotonic()
    assert local_share(await traffic.send(newcomer, 24)) > 0
    print(f"from launch to local answers: {time.monotonic() - launched:.1f} s")
    assert time.monotonic() - ready < 10
    await stored(store, len(traffic.results))


async def test_a_replica_without_its_database_serves_safely_and_catches_up(
    start: Start, traffic: Traffic, database: str, store: Store, postgres_port: int, stack: AsyncExitStack
) -> None:
    link = await Link(postgres_port).connect()
    stack.push_async_callback(link.cut)
    through_link = database.replace(f":{postgres_port}/", f":{link.port}/")
    replicas = isolated, connected = await start(traffic.config(through_link), traffic.config(database))
    await traffic.earn_a_bar(replicas)
    await stored(store, len(traffic.results))

    await link.cut()
    during = await traffic.send(replicas, 600)
    assert local_share(during) > 0.3
    assert wrong_share(traffic.results) <= BUDGET
    assert await isolated.metric("cascade_store_up") == 0
    assert (await isolated.get("/readyz")).status == (await isolated.get("/")).status == 200

    traffic.broken = True
    await traffic.send([isolated], 500)
    assert wrong_share(await traffic.send([isolated], 100)) == 0

    await link.connect()
    await stored(store, len(traffic.results))
    assert await isolated.metric("cascade_store_up") == 1
    assert await isolated.metric("cascade_store_dropped_total") == 0

    async def hears_of_the_drift() -> bool:
        return bool(await connected.metric("cascade_tasks", state="serving") == 0)

    await eventually(hears_of_the_drift, 20)
    assert wrong_share(await traffic.send([connected], 50)) == 0


async def test_a_replica_may_start_before_its_database(
    start: Start, traffic: Traffic, database: str, store: Store, postgres_port: int, stack: AsyncExitStack
) -> None:
    link = Link(postgres_port)
    replicas = await start(traffic.config(database.replace(f":{postgres_port}/", f":{link.port}/")))
    assert wrong_share(await traffic.send(replicas, 30)) == 0

    stack.push_async_callback((await link.connect()).cut)
    await stored(store, 30)


async def test_a_reset_that_every_replica_sees_counts_once(
    start: Start, traffic: Traffic, database: str, store: Store
) -> None:
    replicas = await start(*[traffic.config(database)] * 3)
    await traffic.earn_a_bar(replicas)
    traffic.local_model = "small-2"
    await traffic.send(replicas, 60)
    await stored(store, len(traffic.results))
    assert await eventually(lambda: resets(replicas, "model")) == 1

    await traffic.earn_a_bar(replicas)
    await stored(store, len(traffic.results))
    by_chance = await resets(replicas, "drift")
    traffic.broken = True
    await traffic.send(replicas, 600)
    await stored(store, len(traffic.results))
    assert await resets(replicas, "drift") == by_chance + 1


async def test_feedback_may_go_to_another_replica(start: Start, traffic: Traffic, database: str, store: Store) -> None:
    config = traffic.config(database)
    config["routes"]["main"] |= {"gate": {"min_score": 0}, "cache": {"ttl": 600}}
    first, second = await start(config, config)
    answer = await first.chat()
    assert (await first.chat()).outcome == "cached"

    reply = await second.post("/v1/feedback", {"request_id": answer.id, "correct": False})
    assert reply.status == 200
    assert build_report(store, {}).tasks[0].feedback.local_wrong == 1

    async def evicted() -> bool:
        return bool((await first.chat()).outcome == "local")

    await eventually(evicted)
