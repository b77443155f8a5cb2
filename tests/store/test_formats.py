"""Every store format that was ever released must open whole. Each has a fixture, which is never rewritten.

After a migration, `python -m tests.store.test_formats` writes the new format's.
"""

import asyncio
import gzip
import json
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from cascadegate.learning.shelf import Example
from cascadegate.store import feedback, journal, schema, tallies
from tests.cascade.test_budget import until
from tests.support.proxy import in_process, two_rungs
from tests.support.replies import answering, completion, noul
from tests.support.stub import Stub

FORMATS = Path(__file__).with_name("formats")
EXAMPLE = Example(b"features", b"target", human=True)


def config_for(server):
    config = two_rungs("chat", server, server, {"max_error": 0.2}, models=["big"])
    config["backends"]["questions"] = {"api": "systemone", "url": server.url}
    config["routes"]["turns"] = config["routes"]["main"] | {"models": ["fixed"], "gate": {"min_score": 0.9}}
    config["routes"]["review"] = {"api": "systemone", "ladder": ["questions"], "gate": {"band": [0.2, 0.8]}}
    return config | {"store": {"keep_text": True, "retention_days": 365_000}}


def reply(body):
    return answering(leak=noul(0.5))(body) if "questions" in body else completion()


def test_the_current_format_has_a_fixture():
    assert (FORMATS / f"{schema.REVISION}.sqlite.gz").exists()


@pytest.mark.parametrize("fixture", sorted(FORMATS.glob("*.sqlite.gz")), ids=lambda path: path.name)
async def test_a_stored_format_opens_whole(fixture, tmp_path, stub):
    (tmp_path / "store.db").write_bytes(gzip.decompress(fixture.read_bytes()))
    facts = json.loads(fixture.with_suffix("").with_suffix(".json").read_text())
    async with in_process(config_for(await stub(reply)), tmp_path) as proxy:
        store = proxy.cascade.keeper.store
        with store.transaction() as connection:
            assert len(list(journal.scan(connection))) == facts["chats"] + 3
            assert sum(tally.items for tally in tallies.series(connection, "main")) == facts["chats"]
            assert [given.label for given in feedback.since(connection)] == ["true"]
            assert len(list(feedback.review_items(connection, open_only=True))) == 1
        assert store.shelf().read("subject") == [EXAMPLE]
        assert (await proxy.chat()).outcome in ("local", "audited")
        assert (await proxy.get(f"/v1/responses/{facts['response']}")).status == 200
        assert (await proxy.post("/v1/feedback", {"request_id": facts["request"], "correct": True})).status == 200


async def write_fixture(folder):
    server = await Stub(reply).start()
    async with in_process(config_for(server), folder) as proxy:
        facts = {"chats": await until("local", proxy.chat)}
        facts["response"] = (await proxy.post("/v1/responses", {"model": "fixed", "input": "Hello"})).json["id"]
        facts["request"] = (await proxy.ask()).id
        await proxy.post("/v1/feedback", {"request_id": (await proxy.ask()).id, "label": True})
        proxy.cascade.keeper.store.shelf().add("subject", [EXAMPLE], keep=10)
    await server.stop()
    with closing(sqlite3.connect(folder / "store.db")) as database:
        database.execute("VACUUM INTO ?", [str(folder / "compact.db")])
    with (FORMATS / f"{schema.REVISION}.sqlite.gz").open("xb") as fixture:
        fixture.write(gzip.compress((folder / "compact.db").read_bytes()))
    (FORMATS / f"{schema.REVISION}.json").write_text(json.dumps(facts, indent=2) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(write_fixture(Path(scratch)))
