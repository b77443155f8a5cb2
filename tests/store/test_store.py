import asyncio
import sqlite3
import time
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from cascadegate.cascade import keeper
from cascadegate.config.settings import StoreConfig
from cascadegate.errors import ConfigError
from cascadegate.store import examples, journal, schema, tallies
from cascadegate.store.store import Store
from tests.support.proxy import eventually
from tests.support.replies import CHOICE, answering, choice

SECRETS = ("private state", "private instructions", "private option", "private description")


@pytest.fixture
def open_store(tmp_path, request):
    def open_store(**options):
        store = Store(StoreConfig(url=f"sqlite:///{tmp_path / 'store.db'}", **options))
        request.addfinalizer(store.close)
        store.open()
        return store

    return open_store


def decisions_in(store):
    with store.transaction() as connection:
        return list(journal.scan(connection))


def test_the_migrations_build_exactly_the_tables_that_the_code_uses(open_store):
    assert examples.examples.metadata is schema.metadata
    with open_store().transaction() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "cascade_version"})
        assert (compare_metadata(context, schema.metadata), context.get_current_revision()) == ([], schema.REVISION)


def test_a_store_from_a_newer_release_is_refused_and_left_alone(open_store, tmp_path):
    open_store()
    with closing(sqlite3.connect(tmp_path / "store.db")) as database, database:
        database.execute("UPDATE cascade_version SET version_num = '9999'")
    with pytest.raises(ConfigError, match="newer release"):
        open_store()


def test_a_file_that_is_no_database_is_refused_and_left_alone(open_store, tmp_path):
    (tmp_path / "store.db").write_text("my notes " * 200)
    with pytest.raises(ConfigError, match="not a database"):
        open_store()
    assert (tmp_path / "store.db").read_text() == "my notes " * 200


@pytest.mark.parametrize("keep_text", [False, True])
async def test_request_text_is_stored_only_with_keep_text(question_proxy, local, flagship, keep_text):
    local.reply = flagship.reply = answering(crew=choice(**{SECRETS[2]: 1.0, "other": 0.0}))
    proxy = await question_proxy({}, top={"store": {"keep_text": keep_text}})
    question = CHOICE | {"instructions": SECRETS[1], "criteria": {SECRETS[2]: SECRETS[3], "other": None}}
    result = await proxy.ask(SECRETS[0], crew=question)
    await proxy.post("/v1/feedback", {"request_id": result.id, "label": SECRETS[2]})
    store = proxy.cascade.keeper.store
    files = b"".join(path.read_bytes() for path in proxy.folder.glob("store.db*"))
    stored = f"{decisions_in(store)}{store.tasks(None)}{files}"
    assert [secret in stored for secret in SECRETS] == [keep_text] * 4


async def test_a_locked_store_delays_no_request_and_loses_no_record(chat_proxy):
    proxy = await chat_proxy()
    with closing(sqlite3.connect(proxy.folder / "store.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert (await proxy.chat()).status == 200
        await eventually(lambda: not proxy.cascade.keeper.up)
        assert (await proxy.chat()).status == 200
        assert await proxy.metric("cascade_store_up") == 0
    await proxy.cascade.keeper.flush()
    store = proxy.cascade.keeper.store
    assert (len(decisions_in(store)), store.tasks(None)[0].totals.items, proxy.cascade.keeper.up) == (2, 2, True)
    with store.transaction() as connection:
        assert sum(tally.items for tally in tallies.series(connection, "main")) == 2


async def test_a_queue_that_falls_behind_drops_its_oldest_records_and_counts_them(chat_proxy, monkeypatch):
    monkeypatch.setattr(keeper, "_MOST_QUEUED_BYTES", 1000)
    proxy = await chat_proxy()
    await asyncio.gather(*(proxy.chat() for _ in range(40)))
    await proxy.cascade.keeper.flush()
    kept = len(decisions_in(proxy.cascade.keeper.store))
    assert 0 < kept == 40 - await proxy.metric("cascade_store_dropped_total") < 40


async def test_retention_is_by_count_and_by_age(chat_proxy, open_store):
    proxy = await chat_proxy()
    ids = []
    for number in range(5):
        ids.append((await proxy.chat(model=f"model-{number}")).id)
        await proxy.cascade.keeper.flush()
    (store := open_store(max_decisions=2, max_tasks=3)).prune()
    assert [decision.id for decision in decisions_in(store)] == ids[-2:]
    assert [task.info.model for task in store.tasks(None)] == ["model-4", "model-3", "model-2"]
    time.sleep(0.01)
    (store := open_store(retention_days=1e-9)).prune()
    assert (decisions_in(store), store.tasks(None)) == ([], [])
