import asyncio
import re
import subprocess
import sys
from typing import Any

import aiohttp
import pytest

from cascadegate.analysis.wording import dollars, percent
from cascadegate.errors import StoreError
from cascadegate.reasons import MEANINGS
from cascadegate.server.status.charts import Bin, ScorePlot, window_since
from tests.support.proxy import Proxy
from tests.support.replies import CHOICE, NOUL, UNSURE, answering, choice, completion, noul
from tests.support.stub import Status, Stub

PAGES = ("/", "/tasks?route=main", "/decisions", "/review")
PRICED = {"flagship_options": {"price": {"call": 0.01}}}
ADMIN = {"authorization": aiohttp.encode_basic_auth("anyone", "open sesame")}


async def page(proxy: Proxy, path: str = "/") -> str:
    result = await proxy.get(path)
    assert result.status == 200
    return str(result.content.decode())


def figure(html: str, name: str) -> str:
    return str(re.findall(f'data-figure="{name}">([^<]*)<', html)[0])


async def test_an_empty_install_says_what_to_do(chat_proxy: Any) -> None:
    html = await page(await chat_proxy())
    assert "No requests yet" in html
    assert "keep_text: true" in html
    assert not re.search(r"(src|href|action)=\"(https?:)?//", html)


async def test_figures_are_those_of_the_metrics(chat_proxy: Any, local: Stub) -> None:
    proxy = await chat_proxy(local_options={"price": {"call": 0.001}}, **PRICED)
    for _ in range(3):
        await proxy.chat()
    local.reply = completion("a guess", UNSURE)
    await proxy.chat()

    html = await page(proxy)
    cost, baseline = [await proxy.metric(f"cascade_{name}_usd_total") for name in ("cost", "baseline_cost")]
    assert figure(html, "saved") == dollars(baseline - cost) == "$0.0260"
    assert figure(html, "local") == "75.0%"
    assert figure(html, "escalation") == percent(await proxy.metric("cascade_escalation_rate", unit="request"))
    assert figure(html, "break-even") == percent(await proxy.metric("cascade_break_even_rate")) == "90.0%"
    assert "bar 0.9" in html
    assert "audit_rate: 0.05" in html


async def test_advice_names_a_loss_and_a_rung_that_is_down(chat_proxy: Any, local: Stub) -> None:
    proxy = await chat_proxy(local_options={"price": {"call": 0.005}}, **PRICED)
    local.reply = completion("a guess", UNSURE)
    await asyncio.gather(*(proxy.chat() for _ in range(30)))
    html = await page(proxy)
    assert "<h2>Lost</h2>" in html
    assert "100.0% of requests escalate, and savings end at 50.0%" in html

    local.reply = Status(500)
    for _ in range(3):
        await proxy.chat()
    assert "<b>local</b> It is down (<code>backend_error</code>)" in await page(proxy)


async def test_a_decision_is_explained_rung_by_rung(question_proxy: Any, local: Stub, flagship: Stub) -> None:
    local.reply = answering(leak=noul(0.6), who=choice(fitter=0.95, plumber=0.05))
    flagship.reply = answering(leak=noul(0.01))
    proxy = await question_proxy()
    answer = await proxy.ask(leak=NOUL, who=CHOICE)

    text = " ".join(re.sub("<[^>]+>", "", await page(proxy, f"/decisions?id={answer.id}")).split())
    assert "local probability of yes 0.600" in text
    assert MEANINGS["in_band"].replace("`", "") + " unlike the flagship The caller got the answer of flagship." in text
    assert "accepted. The caller got the answer of local." in text
    assert "No request has that id" in await page(proxy, "/decisions?id=nonsense")


async def test_tasks_come_a_page_at_a_time(question_proxy: Any, local: Stub, flagship: Stub) -> None:
    questions = {f"q{number}": NOUL | {"instructions": f"Is it {number}?"} for number in range(60)}
    local.reply = flagship.reply = answering(**dict.fromkeys(questions, noul(0.9)))
    proxy = await question_proxy({})
    await proxy.ask(**questions)

    assert "All 60 tasks" in (html := await page(proxy))
    assert "task: route" in html
    names = [re.findall("<bdi>(q[0-9]+)<", await page(proxy, f"/tasks?route=main&page={at}")) for at in (1, 2, 3)]
    assert list(map(len, names)) == [50, 10, 0]
    assert {*names[0], *names[1]} == set(questions)
    assert (await proxy.get("/tasks?route=other")).status == 404


async def test_every_page_needs_the_admin_key_and_cannot_be_framed(chat_proxy: Any, flagship: Stub) -> None:
    proxy = await chat_proxy(top={"admin_key": "open sesame"})
    for path in (*PAGES, "/review.csv", "/review.jsonl"):
        assert (await proxy.get(path)).status == 401
        assert (await proxy.get(path, headers=ADMIN)).headers["x-frame-options"] == "DENY"
    assert (await proxy.request("POST", "/review", data={})).status == 401
    policy = (await proxy.get("/", headers=ADMIN)).headers["content-security-policy"]
    assert policy.startswith("default-src 'none'")
    assert "unsafe" not in policy

    assert (await proxy.get("/v1/files", headers=ADMIN)).status == 401
    assert flagship.calls == 0


async def test_pages_render_while_the_store_is_down(chat_proxy: Any, monkeypatch: pytest.MonkeyPatch) -> None:
    proxy = await chat_proxy()

    def fail() -> None:
        raise StoreError("down")

    monkeypatch.setattr(proxy.cascade.keeper.store, "transaction", fail)
    await proxy.chat()
    for path in PAGES:
        assert 'id="store-down"' in await page(proxy, path)
    assert figure(await page(proxy), "requests") == "1"
    assert (await proxy.get("/review.csv")).status == 503


def test_jinja_is_not_imported_at_start_up() -> None:
    program = "import sys, cascadegate.server.supervisor; sys.exit('jinja2' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


@pytest.mark.parametrize("age", [-30, 0, 59, 3500, 7000, 50_000, 86_400])
def test_a_window_covers_the_history_in_few_columns(age: int) -> None:
    now = 1_800_000_123
    window = window_since(now - age, now)
    assert window.start <= now - max(age, 0) <= now < window.end
    assert 10 <= window.columns <= 60


def test_a_bar_is_placed_within_its_bin() -> None:
    plot = ScorePlot("", [Bin(0, 1, 0), Bin(0.9, 1, 0)], [])
    assert [plot.x(score) for score in (0, 0.45, 0.95, 1)] == pytest.approx([0, 25, 75, 100])
