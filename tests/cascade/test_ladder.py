import asyncio

import pytest

from tests.support.proxy import eventually, two_rungs
from tests.support.replies import CHOICE, NOUL, UNSURE, answering, choice, completion, noul, streamed_text
from tests.support.stub import Status


async def test_an_accepted_answer_never_reaches_the_flagship(chat_proxy, flagship):
    result = await (await chat_proxy()).chat()
    assert (result.text, result.verdict, flagship.calls) == ("local answer", ("local", None), 0)
    assert result.headers["x-cascade-route"] == "main"


async def test_a_rejected_answer_is_replaced_by_the_flagships(chat_proxy, local):
    local.reply = completion("local answer", UNSURE)
    result = await (await chat_proxy()).chat()
    assert (result.text, result.verdict) == ("flagship answer", ("escalated", "low_score"))


async def test_each_item_stops_at_the_first_of_four_rungs_that_is_sure(serve, stub):
    rungs = {
        "first": await stub(answering("m1", a=noul(0.9), b=noul(0.5), c=noul(0.5), d=noul(0.5))),
        "second": await stub(answering("m2", b=noul(0.1), c=noul(0.5), d=noul(0.5))),
        "third": await stub(answering("m3", c=noul(0.95), d=noul(0.5))),
        "top": await stub(answering("m4", d=noul(0.6))),
    }
    backends = {name: {"api": "systemone", "url": server.url} for name, server in rungs.items()}
    route = {"api": "systemone", "ladder": list(rungs), "gate": {"band": [0.2, 0.8]}}
    proxy = await serve({"backends": backends, "routes": {"main": route}})
    result = await proxy.ask(d=NOUL, c=NOUL, b=NOUL, a=NOUL)
    assert [list(server.last.body["questions"]) for server in rungs.values()] == [[*"dcba"], [*"dcb"], [*"dc"], ["d"]]
    verdicts = result.json["x_cascade"]["answers"]
    assert [(name, one["backend"], one["verdict"]) for name, one in verdicts.items()] == [
        ("d", "top", "unsure"),
        ("c", "third", "accepted"),
        ("b", "second", "accepted"),
        ("a", "first", "accepted"),
    ]
    assert (result.json["model"], result.outcome) == ("m4", "partial")


async def test_a_ladder_of_one_rung_passes_requests_through(serve, flagship):
    backends = {"only": {"api": "openai", "url": flagship.url}}
    proxy = await serve({"backends": backends, "routes": {"main": {"api": "chat", "ladder": ["only"]}}})
    result = await proxy.chat()
    assert (result.text, result.verdict) == ("flagship answer", ("bypassed", "no_lower_rung"))


async def test_the_first_route_that_matches_api_and_model_wins(serve, flagship):
    ladder = {"ladder": ["top"]}
    routes = {
        "text": {"api": "completions", **ladder},
        "minis": {"api": "chat", "models": ["*-mini"], **ladder},
        "gpt": {"api": "chat", "models": ["gpt-*"], **ladder},
    }
    proxy = await serve({"backends": {"top": {"api": "openai", "url": flagship.url}}, "routes": routes})
    assert (await proxy.chat(model="gpt-5-mini")).headers["x-cascade-route"] == "minis"
    assert (await proxy.chat(model="gpt-5")).headers["x-cascade-route"] == "gpt"
    assert (await proxy.chat(model="other")).json["error"]["code"] == "model_not_found"


async def test_a_backend_with_a_model_gets_it_and_one_without_gets_the_callers(chat_proxy, local, flagship):
    local.reply = completion("local answer", UNSURE)
    await (await chat_proxy(local_options={"model": "tiny"})).chat(model="big")
    assert (local.last.body["model"], flagship.last.body["model"]) == ("tiny", "big")


async def test_the_start_header_skips_the_lower_rungs(chat_proxy, local):
    result = await (await chat_proxy()).chat(headers={"x-cascade-start": "flagship"})
    assert (result.text, result.verdict, local.calls) == ("flagship answer", ("bypassed", "requested"), 0)


async def test_a_hanging_lower_rung_leaves_the_flagship_half_the_deadline(chat_proxy, local):
    local.delay = 60
    result = await (await chat_proxy(deadline=2)).chat()
    assert (result.text, result.reason) == ("flagship answer", "timeout")


async def test_past_the_deadline_the_reply_is_an_explicit_no_answer(question_proxy, local, flagship):
    local.reply, flagship.delay = answering(leak=noul(0.5)), 60
    result = await (await question_proxy(deadline=0.5)).ask()
    assert (result.status, result.verdict) == (504, ("not_answered", "timeout"))
    assert result.json["detail"]["x_cascade"]["reasons"] == {"leak": {"local": "in_band", "flagship": "timeout"}}


async def test_a_flagship_that_fails_the_checks_ends_in_422_with_each_rungs_reason(chat_proxy):
    result = await (await chat_proxy({"min_score": 0, "checks": [{"regex": r"^\d+$"}]})).chat()
    assert (result.status, result.outcome, result.json["error"]["code"]) == (422, "not_answered", "not_answered")
    assert result.json["error"]["x_cascade"]["reasons"] == {"completion": {"local": "regex", "flagship": "regex"}}
    assert b"flagship answer" not in result.content


@pytest.mark.parametrize("status", [400, 401, 429, 500, 529])
async def test_the_flagships_error_is_relayed_once_as_it_is(chat_proxy, local, flagship, status):
    local.reply = completion("local answer", UNSURE)
    flagship.reply = Status(status, {"error": {"message": "no"}}, {"retry-after": "7", "retry-after-ms": "7000"})
    result = await (await chat_proxy()).chat()
    assert (result.status, result.json, flagship.calls) == (status, {"error": {"message": "no"}}, 1)
    assert (result.headers["retry-after"], result.headers["retry-after-ms"]) == ("7", "7000")


async def test_a_flagship_that_is_down_gives_502_and_never_the_rejected_answer(chat_proxy, local, flagship):
    local.reply = completion("local answer", UNSURE)
    proxy = await chat_proxy()
    await flagship.stop()
    result = await proxy.chat()
    assert (result.status, result.verdict) == (502, ("not_answered", "unreachable"))


async def test_on_flagship_error_local_serves_the_rejected_answer_as_unsure(question_proxy, local, flagship):
    local.reply, flagship.reply = answering(leak=noul(0.5)), Status(503)
    result = await (await question_proxy(on_flagship_error="local")).ask()
    assert (result.status, result.headers["x-cascade-verdict"]) == (200, "unsure")
    verdict = result.json["x_cascade"]["answers"]["leak"]
    assert verdict == {"backend": "local", "verdict": "unsure", "reason": "flagship_error"}


@pytest.mark.parametrize(
    ("answer", "status"), [(completion("cut", finish="length"), 503), (completion("x", UNSURE), 401)]
)
async def test_on_flagship_error_local_hides_neither_a_broken_answer_nor_a_bad_key(
    chat_proxy, local, flagship, answer, status
):
    local.reply, flagship.reply = answer, Status(status)
    assert (await (await chat_proxy(on_flagship_error="local")).chat()).status == status


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("slow", ["local", "flagship"])
async def test_a_caller_who_leaves_cancels_the_call_and_nothing_escalates(chat_proxy, local, flagship, stream, slow):
    local.reply = completion("local answer", UNSURE)
    waiting = local if slow == "local" else flagship
    waiting.delay = 60
    proxy = await chat_proxy()
    request = asyncio.create_task(proxy.chat(stream=stream))
    await eventually(lambda: waiting.active)
    request.cancel()
    await eventually(lambda: waiting.cancelled)
    await eventually(lambda: proxy.metric("cascade_requests_total", outcome="cancelled"))
    assert flagship.calls == (slow == "flagship")


async def test_a_late_local_rung_is_hedged_and_the_first_good_answer_wins(chat_proxy, local, flagship):
    local.delay = 60
    result = await (await chat_proxy(hedge_after=0.05)).chat(stream=True)
    assert (streamed_text(result.content), result.verdict) == ("flagship answer", ("escalated", "hedged"))
    await eventually(lambda: local.cancelled)


async def test_a_hedge_that_loses_is_cancelled_and_counted_as_cost(chat_proxy, local, flagship):
    async def once_the_flagship_has_started(_):
        await eventually(lambda: flagship.active)
        return completion("local answer")

    local.reply, flagship.delay = once_the_flagship_has_started, 60
    proxy = await chat_proxy(hedge_after=0.01, flagship_options={"price": {"call": 0.5}})
    assert (await proxy.chat()).verdict == ("local", None)
    await eventually(lambda: flagship.cancelled)
    assert await proxy.metric("cascade_cost_usd_total", backend="flagship") == 0.5
    await eventually(lambda: proxy.log)
    assert proxy.log[0]["cost_usd"] == 0.5


async def test_a_hedge_serves_what_the_local_rung_then_rejects_with_no_second_call(question_proxy, local, flagship):
    async def after_the_local_rung(body):
        await eventually(lambda: local.calls and not local.active)
        await asyncio.sleep(0.2)
        return answering(leak=noul(0.9), crew=choice(fitter=1.0, plumber=0.0))(body)

    local.reply, local.delay = answering(leak=noul(0.5), crew=choice(fitter=0.0, plumber=1.0)), 0.1
    flagship.reply = after_the_local_rung
    result = await (await question_proxy(hedge_after=0)).ask(leak=NOUL, crew=CHOICE)
    answers = result.json["answers"]
    assert (answers["leak"]["noul"], answers["crew"]["choice"], flagship.calls) == (0.9, "plumber", 1)


async def test_a_hedge_that_fails_leaves_the_local_rung_its_chance(chat_proxy, local, flagship):
    local.delay, flagship.reply = 0.2, Status(500)
    assert (await (await chat_proxy(hedge_after=0)).chat()).text == "local answer"


async def test_a_hedge_that_fails_a_check_leaves_the_local_rung_its_chance(chat_proxy, local, flagship):
    local.delay = 0.2
    proxy = await chat_proxy({"min_score": 0.9, "checks": [{"regex": "^local"}]}, hedge_after=0)
    assert (await proxy.chat()).text == "local answer"
    local.reply = completion("neither passes")
    assert ((await proxy.chat()).status, flagship.calls) == (422, 2)


async def test_a_hedge_that_wins_is_checked_once(chat_proxy, local, stub):
    local.delay, hook = 60, await stub({"pass": True})
    proxy = await chat_proxy({"min_score": 0.9, "checks": [{"webhook": hook.url}]}, hedge_after=0)
    assert ((await proxy.chat()).verdict, hook.calls) == (("escalated", "hedged"), 1)


async def test_a_prompt_local_rung_is_not_hedged(chat_proxy, flagship):
    await (await chat_proxy(hedge_after=30)).chat()
    assert flagship.calls == 0


@pytest.mark.parametrize("preload", [True, False])
async def test_a_model_loads_at_start_up_or_on_first_use_and_is_skipped_if_it_cannot(
    serve, flagship, tmp_path, preload
):
    flagship.reply = answering(leak=noul(0.9))
    config = two_rungs("systemone", flagship, flagship, {"band": [0.2, 0.8]})
    config["backends"]["local"] = {"api": "encoder", "model": str(tmp_path), "preload": preload}
    proxy = await serve(config)
    loader = proxy.cascade.router.backends["local"].loader
    assert (loader.loading or loader.failed) == preload
    assert (await proxy.ask()).verdict == ("escalated", "loading")
    await eventually(lambda: loader.failed)
