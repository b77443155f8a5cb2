import json

import pytest
from aiohttp import web

from tests.gates import hooks
from tests.support.proxy import KEY
from tests.support.replies import answering, chat_request, completion, noul
from tests.support.stub import Status

LOCAL, BROKEN = ("local", None), ("escalated", "gate_error")


def python(name, **options):
    return {"python": {"function": f"tests.gates.hooks:{name}", **options}}


@pytest.fixture(params=["echo", "async_echo", "callable_echo", "webhook"])
async def echo(request, stub):
    """A hook that returns whatever JSON the answer spells out."""
    if request.param != "webhook":
        return python(request.param)
    return {"webhook": (await stub(lambda case: json.loads(case["text"]))).url}


async def verdicts(proxy, local, texts):
    found = {}
    for text in texts:
        local.reply = completion(text)
        found[text] = (await proxy.chat()).verdict
    return found


async def test_only_true_passes_a_check(chat_proxy, local, flagship, echo):
    flagship.reply, failed = completion("true"), ("escalated", next(iter(echo)))
    expected = {"true": LOCAL, '{"pass": true}': LOCAL, "false": failed, '{"pass": false}': failed}
    expected |= dict.fromkeys(["1", '"ok"', "null", "[true]", "{}", '{"pass": "false"}', '{"score": 1}'], BROKEN)
    assert await verdicts(await chat_proxy({"checks": [echo], "min_score": 0}), local, expected) == expected


async def test_only_a_number_from_0_to_1_is_a_score(chat_proxy, local, echo):
    low = ("escalated", "low_score")
    expected = {"0.7": LOCAL, '{"score": 1}': LOCAL, "true": LOCAL, "0.69": low, "false": low}
    expected |= dict.fromkeys(["1.5", "-1", "NaN", '"0.9"', "null", "{}"], BROKEN)
    assert await verdicts(await chat_proxy({"score": echo, "min_score": 0.7}), local, expected) == expected


@pytest.mark.parametrize("name", ["raises", "exits", "async_exits", "hangs", "async_hangs"])
async def test_a_function_that_fails_or_hangs_escalates(chat_proxy, name, caplog):
    hooks.release.clear()
    proxy = await chat_proxy(
        {
            "score": python(name, timeout=0.1),
            "min_score": 0.5,
        },
        deadline=15,
    )
    result = await proxy.chat()
    hooks.release.set()
    assert (result.verdict, result.text) == (BROKEN, "flagship answer")
    assert "local answer" not in caplog.text


async def test_a_slow_gate_leaves_the_flagship_its_half_of_the_deadline(chat_proxy):
    proxy = await chat_proxy({"score": python("async_hangs"), "min_score": 0.5}, deadline=1.5)
    assert (await proxy.chat()).verdict == BROKEN


async def test_a_function_cannot_change_the_answer(chat_proxy):
    proxy = await chat_proxy({"checks": [python("vandalise")], "min_score": 0})
    assert (await proxy.chat()).text == "local answer"


async def test_a_hook_is_told_which_question_it_judges(question_proxy, local):
    local.reply = answering(leak=noul(0.9))
    await (await question_proxy({"score": python("echo"), "min_score": 0.5})).ask()
    case = hooks.seen[-1]
    assert (case["api"], case["question"], case["answer"]) == ("systemone", "leak", noul(0.9))


async def test_a_webhook_gets_the_case_and_its_own_key_but_not_the_callers(chat_proxy, stub, monkeypatch):
    monkeypatch.setenv("HOOK_KEY", "hook-key")
    hook = await stub({"pass": True})
    check = {"webhook": {"url": f"{hook.url}/check?v=1", "api_key_env": "HOOK_KEY"}}
    assert (await (await chat_proxy({"checks": [check], "min_score": 0})).chat()).verdict == LOCAL
    assert (hook.last.path, hook.last.headers["authorization"]) == ("/check?v=1", "Bearer hook-key")
    assert (hook.last.body["request"], hook.last.body["text"]) == (chat_request(), "local answer")
    assert KEY not in repr(hook.last)


async def test_a_webhook_that_fails_in_any_way_escalates(chat_proxy, stub):
    hook, elsewhere = await stub(), await stub({"score": 1})
    proxy = await chat_proxy({"score": {"webhook": {"url": hook.url, "timeout": 0.3}}, "min_score": 0.5})
    for hook.reply in (
        Status(500, {"score": 1}),
        Status(307, {"score": 1}, {"location": elsewhere.url}),
        web.Response(text="<html>"),
        {"score": 1, "padding": "x" * (2 << 20)},
    ):
        assert (await proxy.chat()).verdict == BROKEN
    hook.reply, hook.delay = {"score": 1}, 2
    assert (await proxy.chat()).verdict == BROKEN
    await hook.stop()
    assert (await proxy.chat()).verdict == BROKEN
    assert elsewhere.calls == 0
