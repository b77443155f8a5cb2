import pytest

from tests.support.proxy import eventually
from tests.support.replies import CHOICE, NOUL, UNSURE, answering, choice, completion, noul
from tests.support.stub import Status

PRICES = {"local_options": {"price": {"input": 100}}, "flagship_options": {"price": {"input": 1000, "output": 5000}}}


async def test_rates_tokens_cost_and_break_even_add_up(chat_proxy, local, flagship):
    flagship.reply = completion(tokens=(100, 10))
    proxy = await chat_proxy(**PRICES)
    for logprob in (-0.01, -0.01, -0.01, UNSURE):
        local.reply = completion("local answer", logprob, tokens=(100, 10))
        await proxy.chat()
    for name, labels, expected in [
        ("requests_total", {"route": "main", "outcome": "local"}, 3),
        ("items_total", {"outcome": "escalated"}, 1),
        ("escalations_total", {"backend": "local", "reason": "low_score"}, 1),
        ("escalation_rate", {"unit": "request"}, 0.25),
        ("request_seconds_count", {"outcome": "local"}, 3),
        ("backend_seconds_count", {"backend": "local"}, 4),
        ("tokens_total", {"backend": "local", "purpose": "serve"}, 440),
        ("cost_usd_total", {}, 4 * 0.01 + 0.15),
        ("baseline_cost_usd_total", {}, 4 * 0.15),
        ("break_even_rate", {}, 1 - 0.01 / 0.15),
    ]:
        assert await proxy.metric(f"cascade_{name}", **labels) == pytest.approx(expected), name


async def test_escalating_one_question_of_several_saves_no_call(question_proxy, local, flagship):
    local.reply = answering(leak=noul(0.5), crew=choice(fitter=1.0, plumber=0.0))
    flagship.reply = answering(leak=noul(0.9))
    proxy = await question_proxy(flagship_options={"price": {"call": 1}})
    await proxy.ask(leak=NOUL, crew=CHOICE)
    assert [await proxy.metric("cascade_escalation_rate", unit=unit) for unit in ("request", "item")] == [1, 0.5]
    assert await proxy.metric("cascade_cost_usd_total") == await proxy.metric("cascade_baseline_cost_usd_total") == 1


async def test_there_is_no_break_even_until_the_flagship_has_a_price(chat_proxy, local):
    local.reply = Status(500)
    proxy = await chat_proxy()
    await proxy.chat()
    assert await proxy.metric("cascade_break_even_rate") is None
    assert await proxy.metric("cascade_backend_errors_total", backend="local") == 1


async def test_a_budget_route_shows_its_budget(chat_proxy):
    assert await (await chat_proxy({"max_error": 0.05})).metric("cascade_error_budget", route="main") == 0.05


async def test_each_request_has_one_log_line(chat_proxy, local):
    local.reply = completion("local answer", UNSURE, model="small\n")
    proxy = await chat_proxy()
    result = await proxy.chat()
    await proxy.post("/v1/chat/completions", {})
    await eventually(lambda: len(proxy.log) == 2)
    served, refused = proxy.log
    assert (served["request_id"], served["outcome"], served["reason"]) == (result.id, "escalated", "low_score")
    assert [(call["backend"], call["model"]) for call in served["calls"]] == [
        ("local", "small\n"),
        ("flagship", "large"),
    ]
    assert (refused["event"], refused["status"]) == ("refused", 400)
