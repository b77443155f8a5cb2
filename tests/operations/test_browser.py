"""The status page in Chromium. The driver blocks, so it runs in a thread while the event loop serves."""

import asyncio
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from selenium.webdriver import Chrome
from selenium.webdriver.common.by import By
from selenium.webdriver.remote.webelement import WebElement
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

from cascadegate.analysis.wording import dollars, percent
from tests.operations.browser import chromium, resize
from tests.operations.traffic import Traffic
from tests.support.proxy import as_command, eventually
from tests.support.replies import NOUL, UNSURE, answering, completion, noul
from tests.support.stub import Stub

pytestmark = pytest.mark.integration

MARKUP = '</bdi><img src=x onerror="document.title=1"><script>document.title=1</script>'


@pytest.fixture(scope="module")
def browser(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Chrome]:
    with chromium(tmp_path_factory.mktemp("chromium")) as started:
        yield started


def find(browser: Chrome, selector: str) -> WebElement:
    return browser.find_element(By.CSS_SELECTOR, selector)


def try_request(browser: Chrome, key: str = "") -> str:
    find(browser, "#try-key").send_keys(key)
    find(browser, "#try button").click()
    WebDriverWait(browser, 120).until(lambda _: find(browser, "#try button").is_enabled())
    return find(browser, "#try-verdict").text


async def test_the_figures_are_those_of_the_metrics(browser: Chrome, serve: Any, local: Stub, flagship: Stub) -> None:
    traffic = Traffic(local, flagship)
    proxy = await serve(traffic.config())
    await traffic.earn_a_bar([proxy])

    async def settled() -> bool:
        return bool(await proxy.metric("cascade_baseline_cost_usd_total") > 0.01 * (len(traffic.results) - 0.5))

    def read() -> dict[str, str]:
        browser.get(proxy.url)
        assert find(browser, ".scores text.strong").text.startswith("bar ")
        assert [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"] == []
        shown = browser.find_elements(By.CSS_SELECTOR, "[data-figure]")
        return {str(one.get_attribute("data-figure")): one.text for one in shown}

    async def metric(name: str, **labels: str) -> float:
        return float(await proxy.metric(f"cascade_{name}", **labels))

    await eventually(settled)
    figures = await asyncio.to_thread(read)
    cost, baseline = await metric("cost_usd_total"), await metric("baseline_cost_usd_total")
    assert figures == {
        **dict.fromkeys(("requests", "route-requests"), f"{await metric('requests_total'):,.0f}"),
        **dict.fromkeys(("saved", "savings"), dollars(baseline - cost)),
        **dict.fromkeys(
            ("local", "route-local"), percent(await metric("items_total", outcome="local") / len(traffic.results))
        ),
        "cost": dollars(cost),
        "baseline": dollars(baseline),
        "escalation": percent(await metric("escalation_rate", unit="request")),
        "break-even": percent(await metric("break_even_rate")),
        "error": percent(await metric("error_rate")),
        "bound": percent(await metric("error_bound")),
        "budget": percent(await metric("error_budget")),
    }


async def test_labelling_works_and_markup_shows_as_text(
    browser: Chrome, question_proxy: Any, local: Stub, flagship: Stub
) -> None:
    local.reply = flagship.reply = answering(**{MARKUP: noul(0.6)})
    proxy = await question_proxy(top={"store": {"keep_text": True}})
    await proxy.ask(MARKUP + "x" * 300, **{MARKUP: NOUL})

    def label() -> None:
        browser.get(proxy.url)
        assert find(browser, ".tasks .name bdi").get_attribute("textContent") == MARKUP
        assert find(browser, ".case bdi").text == MARKUP
        assert browser.execute_script("return [document.images.length, document.scripts.length]") == [0, 1]
        browser.execute_script("document.querySelectorAll('details').forEach(one => one.open = true)")
        for width in (360, 1280):
            resize(browser, width)
            assert browser.execute_script("return document.documentElement.scrollWidth") <= width
        browser.find_element(By.XPATH, "//button[text()='no']").click()
        browser.find_element(By.XPATH, "//p[starts-with(text(), 'Nothing waits')]")

    await asyncio.to_thread(label)
    row = json.loads((await proxy.get("/review.jsonl")).content)
    assert (row["item_id"], row["label"]) == (MARKUP, "no")
    assert await proxy.metric("cascade_feedback_total", verdict="wrong") == 1


async def test_the_box_sends_the_typed_key_and_never_the_admin_password(
    browser: Chrome, chat_proxy: Any, local: Stub, flagship: Stub
) -> None:
    local.reply = completion("a guess", UNSURE)
    proxy = await chat_proxy(top={"admin_key": "sesame"})

    def use_the_box() -> None:
        browser.get(proxy.url.replace("//", "//operator:sesame@"))
        for key in ("", "typed-key"):
            assert try_request(browser, key).startswith("200 · main · escalated · low_score")
        assert "flagship answer" in find(browser, "#try-reply").text
        find(browser, "#try-link").click()
        assert "The caller got the answer of flagship" in find(browser, "details[open] .ladder").text

    await asyncio.to_thread(use_the_box)
    assert [one.headers.get("authorization") for one in flagship.received] == [None, "Bearer typed-key"]


async def test_a_newcomer_with_no_key_gets_an_answer_from_the_box(browser: Chrome, tmp_path: Path) -> None:
    def use_the_box(url: str) -> str:
        browser.get(url)
        assert "offline-chat needs no key" in find(browser, "#welcome").text
        Select(find(browser, "#try-route")).select_by_visible_text("offline-systemone: POST /v1/systemone")
        assert try_request(browser).startswith("200 · offline-systemone")
        return find(browser, "#try-reply").text

    async with as_command(None, tmp_path) as proxy:
        reply = json.loads(await asyncio.to_thread(use_the_box, proxy.url))
    assert 0 <= reply["answers"]["refund"]["noul"] <= 1
