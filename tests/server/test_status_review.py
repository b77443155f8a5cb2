import csv
import io
import json
from pathlib import Path
from typing import Any

import pytest

from cascadegate.analysis.cases.file import CaseFile, Layout
from tests.support.proxy import Proxy, Result
from tests.support.replies import CHOICE, NOUL, SCORE, answering, choice, noul, score
from tests.support.stub import Stub

KEEP_TEXT = {"store": {"keep_text": True}}
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
async def proxy(question_proxy: Any, local: Stub, flagship: Stub) -> Any:
    """No rung is sure of anything."""
    doubts = {"leak": noul(0.6), "route": choice(0.1, fitter=0.55, plumber=0.45), "when": score(0.3, 0.4, 0.3)}
    local.reply = flagship.reply = answering(**doubts, **{MARKUP: noul(0.6), "=1+1": noul(0.6)})
    return await question_proxy(top=KEEP_TEXT)


async def label(proxy: Proxy, request_id: str, headers: dict[str, str] | None = None, **form: object) -> Result:
    data = {"request_id": request_id, "item": 0} | form
    result: Result = await proxy.request("POST", "/review", data=data, headers=headers, allow_redirects=False)
    return result


async def exported(proxy: Proxy, query: str = "") -> list[dict[str, Any]]:
    return list(map(json.loads, (await proxy.get(f"/review.jsonl{query}")).content.splitlines()))


async def test_a_label_is_feedback_and_leaves_the_queue(proxy: Proxy) -> None:
    answer = await proxy.ask(leak=NOUL, route=CHOICE, when=SCORE)
    for item, picked in enumerate((0, 1, 1)):
        assert (await proxy.get("/review")).content.count(b'<form class="case"') == 3 - item
        assert (await label(proxy, answer.id, item=item, choice=picked)).status == 303

    assert b"Nothing waits" in (await proxy.get("/review")).content
    assert [row["label"] for row in await exported(proxy)] == ["no", "plumber", "1"]
    assert await exported(proxy, "?route=other") == []
    assert await proxy.metric("cascade_feedback_total", verdict="wrong") == 2


@pytest.mark.parametrize("form", ["csv", "jsonl"])
async def test_calibrate_reads_the_export(proxy: Proxy, form: str, tmp_path: Path) -> None:
    answer = await proxy.ask('A "wet"\nfloor, é', leak=NOUL, route=CHOICE)
    await label(proxy, answer.id, item=1, choice=1)
    (path := tmp_path / f"cases.{form}").write_bytes((await proxy.get(f"/review.{form}?route=main")).content)

    unlabelled, labelled = CaseFile(path, Layout()).cases("systemone", "jev-latest")
    assert not unlabelled.labels
    assert labelled.call.body["state"] == 'A "wet"\nfloor, é'
    assert labelled.call.body["questions"] == {"route": CHOICE}
    assert labelled.labels["route"].value["choice"] == "plumber"


async def test_a_completion_that_fails_every_check_takes_a_written_label(chat_proxy: Any, tmp_path: Path) -> None:
    proxy = await chat_proxy({"checks": [{"regex": "^[0-9]+$"}], "min_score": 0}, top=KEEP_TEXT)
    answer = await proxy.chat("How many legs has a spider?")
    assert answer.status == 422
    assert b"<pre>How many legs has a spider?</pre>" in (await proxy.get("/")).content
    assert (await label(proxy, answer.id, label=" ")).status == 400
    assert (await label(proxy, answer.id, label="8")).status == 303

    (path := tmp_path / "cases.csv").write_bytes((await proxy.get("/review.csv")).content)
    (case,) = CaseFile(path, Layout()).cases("chat", "big")
    assert case.call.body["messages"] == [{"role": "user", "content": "How many legs has a spider?"}]
    assert case.row["label"] == "8"


async def test_a_conversation_is_shown_turn_by_turn(chat_proxy: Any) -> None:
    proxy = await chat_proxy(top=KEEP_TEXT)
    await proxy.chat(messages=[{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello"}])
    assert b"<pre>system: Be brief.\n\nuser: Hello</pre>" in (await proxy.get("/decisions")).content


async def test_markup_and_formulas_stay_text(proxy: Proxy) -> None:
    state = f' @SUM(A1)", {MARKUP}'
    await proxy.ask(state, **{MARKUP: NOUL | {"instructions": MARKUP}, "=1+1": NOUL})
    for path in ("/", "/tasks?route=main", "/decisions", f"/decisions?id={MARKUP}", "/review"):
        content = (await proxy.get(path)).content
        assert b"&lt;img" in content
        assert b"<img" not in content

    rows = list(csv.DictReader(io.StringIO((await proxy.get("/review.csv")).content.decode("utf-8-sig"))))
    assert (rows[1]["item_id"], rows[1]["state"]) == ("'=1+1", "'" + state)
    assert (await exported(proxy))[1]["state"] == state


async def test_foreign_and_malformed_labels_are_refused(proxy: Proxy) -> None:
    answer = await proxy.ask()
    for headers in ({"origin": "https://shop.example"}, {"origin": "null"}, {"sec-fetch-site": "same-site"}):
        assert (await label(proxy, answer.id, headers, choice=0)).status == 403
    for form in ({"choice": 2}, {"choice": -1}, {"choice": 0, "item": "x"}, {}):
        assert (await label(proxy, answer.id, None, **form)).status == 400
    assert (await label(proxy, "0" * 32, choice=0)).status == 404
    assert (await proxy.request("POST", "/review", data=b"\xff")).status == 400
    assert (await exported(proxy))[0]["label"] is None
