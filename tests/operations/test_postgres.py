"""The store's own operations on PostgreSQL."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from typing import Any

import pytest
from sqlalchemy import func, select

from cascadegate.budget.evidence import Terms
from cascadegate.budget.record import Reset, decode
from cascadegate.config.settings import StoreConfig
from cascadegate.errors import StoreError
from cascadegate.store import database as dialect
from cascadegate.store import journal, schema, tasks
from cascadegate.store.rows import Batch, TaskInfo, TaskUpdate, Totals
from cascadegate.store.store import Store
from tests.support.replies import answering, noul
from tests.support.stub import Stub

pytestmark = pytest.mark.integration

INFO = TaskInfo("main", "local", "big", "completion", "completion", Terms(0.02), "")


def one_item_each(keys: list[str]) -> Batch:
    return Batch([], [TaskUpdate(key, INFO, 0, b"", [], Totals(items=1)) for key in keys], {})


def rows(store: Store) -> dict[str, int]:
    with store.transaction() as connection:
        counted = (schema.tasks, schema.tallies, schema.journal, schema.feedback, schema.reviews)
        return {
            table.name: connection.execute(select(func.count()).select_from(table)).scalar_one() for table in counted
        }


def test_writers_at_once_lose_nothing(database: str, store: Store) -> None:
    keys = [f"task-{number}" for number in range(20)]
    store.open()

    def write(number: int) -> None:
        with closing(Store(StoreConfig(url=database))) as own:
            for _ in range(10):
                own.write(one_item_each(keys[:: 1 if number % 2 else -1]))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(4)))
    assert {task.key: task.totals.items for task in store.tasks(None)} == dict.fromkeys(keys, 40)


def test_a_replicas_reset_holds_for_the_fleet_and_counts_once(store: Store) -> None:
    """The stored task has moved on, and nothing in the update's evidence alone would reset it."""
    store.write(one_item_each(["task"]))
    reset = Reset(0, "worsened")
    batch = Batch([], [TaskUpdate("task", INFO, 0, b"", [reset], Totals(), [reset])], {})
    assert [store.write(batch)["task"].resets for _ in range(2)] == [[reset], []]
    assert decode(store.tasks(None)[0].state).epoch == 1


def test_a_frozen_replica_loses_its_locks(store: Store, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(dialect, "IDLE_LOCK_SECONDS", 1)
    with ExitStack() as frozen:
        connection = frozen.enter_context(store.transaction())
        dialect.limit_idle_locks(connection)
        tasks.merge(connection, one_item_each(["task"]).tasks)

        store.write(one_item_each(["task"]))
        with pytest.raises(StoreError):
            frozen.close()
    assert [task.totals.items for task in store.tasks(None)] == [1]


async def test_review_feedback_and_retention(
    question_proxy: Any, local: Stub, flagship: Stub, database: str, store: Store, monkeypatch: pytest.MonkeyPatch
) -> None:
    local.reply = flagship.reply = answering(leak=noul(0.6))
    proxy = await question_proxy(top={"store": {"url": database, "keep_text": True}})
    answers = []
    for number in range(3):
        answers.append(await proxy.ask(f"Pump {number} \0 drips."))
        await proxy.cascade.keeper.flush()
    assert (await proxy.post("/v1/feedback", {"request_id": answers[0].id, "label": False})).status == 200
    page = (await proxy.get("/")).content
    assert (page.count(b'<form class="case"'), b"holds 3 items" in page) == (2, True)
    assert (await proxy.get("/review.jsonl")).content.count(b'"label":"false"') == 1

    with closing(Store(StoreConfig(url=database, max_decisions=2))) as smaller:
        smaller.prune()
    with store.transaction() as connection:
        assert [one.id for one in journal.scan(connection)] == [answer.id for answer in answers[1:]]
    assert all(rows(store).values())

    later = time.time() + 31 * 86400
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: later)
        store.prune()
    assert not any(rows(store).values())
