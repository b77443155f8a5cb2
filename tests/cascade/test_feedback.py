import random

import pytest

from tests.cascade.test_budget import until
from tests.support.proxy import eventually, in_process, two_rungs
from tests.support.replies import (
    CHOICE,
    NOUL,
    SCORE,
    answering,
    calling,
    choice,
    completion,
    noul,
    score,
    tool,
    tool_call,
)


def feedback(proxy, result, key="caller-key", **fields):
    return proxy.post("/v1/feedback", {"request_id": result.id, **fields}, key=key)


@pytest.fixture
async def asked(question_proxy, local):
    local.reply = answering(leak=noul(0.9), crew=choice(fitter=0.9, plumber=0.1), risk=score(0.0, 0.0, 1.0))
    proxy = await question_proxy()
    return proxy, await proxy.ask(leak=NOUL, crew=CHOICE, risk=SCORE)


async def test_only_the_key_that_made_the_request_may_give_feedback(chat_proxy):
    proxy = await chat_proxy()
    result = await proxy.chat()
    assert (await feedback(proxy, result, "other", correct=False)).status == 404
    assert (await feedback(proxy, result, None, correct=False)).status == 404
    assert (await feedback(proxy, result, correct=False)).status == 200


async def test_a_label_is_compared_with_the_served_answer(asked):
    proxy, result = asked
    labels = [("leak", True), ("leak", "No"), ("crew", "fitter"), ("crew", "plumber"), ("risk", 2), ("risk", "0")]
    replies = [await feedback(proxy, result, question=name, label=label) for name, label in labels]
    assert [reply.json["correct"] for reply in replies] == [True, False] * 3


async def test_a_completions_label_is_compared_as_agree_says(chat_proxy):
    proxy = await chat_proxy()
    result = await proxy.chat()
    assert (await feedback(proxy, result, label="Local  answer.")).json["correct"] is True
    assert (await feedback(proxy, result, label="another answer")).json["correct"] is False


async def test_bad_feedback_names_its_cause(asked):
    proxy, result = asked
    for fields, cause in [
        ({"correct": False}, "question: is required"),
        ({"question": "nope", "correct": False}, "not a question of that request"),
        ({"question": "crew", "label": "roofer"}, "one of the question's options"),
        ({"question": "leak", "label": "perhaps"}, "true or false"),
        ({"question": "leak"}, "needs `correct` or `label`"),
        ({"question": "leak", "correct": "no"}, "correct"),
    ]:
        reply = await feedback(proxy, result, **fields)
        assert reply.status == 400
        assert cause in reply.json["error"]["message"]
    for unknown in ("nonsense", "0" * 32, "f" * 32):
        assert (await proxy.post("/v1/feedback", {"request_id": unknown, "correct": True})).status == 404


async def test_feedback_evicts_the_cached_answer_on_every_replica(tmp_path, local, flagship):
    config = two_rungs("chat", local, flagship, {"min_score": 0.9}, cache={"ttl": 60})
    async with in_process(config, tmp_path) as one, in_process(config, tmp_path) as other:
        await other.chat()
        result = await one.chat()
        assert (await other.chat()).outcome == "cached"
        await feedback(one, result, correct=False)
        assert (await one.chat()).outcome == "local"

        async def evicted():
            return (await other.chat()).outcome == "local"

        await eventually(evicted)


async def test_complaints_tighten_an_earned_bar(chat_proxy, local, flagship):
    random.seed(1)
    local.reply = flagship.reply = completion("Paris")
    proxy = await chat_proxy({"max_error": 0.2})
    await until("local", proxy.chat)
    for _ in range(100):
        result = await proxy.chat()
        if result.outcome == "local":
            await feedback(proxy, result, correct=False)
        elif result.outcome != "audited":
            return
    raise AssertionError("the bar never moved")


async def test_praise_earns_nothing(chat_proxy, local):
    proxy = await chat_proxy({"max_error": 0.5})
    for _ in range(30):
        result = await proxy.chat()
        assert result.text == "flagship answer"
        assert (await feedback(proxy, result, label="local answer")).status == 200


async def test_feedback_works_after_a_restart(tmp_path, local, flagship):
    config = two_rungs("chat", local, flagship, {"min_score": 0.9})
    async with in_process(config, tmp_path) as proxy:
        result = await proxy.chat()
    async with in_process(config, tmp_path) as proxy:
        assert (await feedback(proxy, result, correct=False)).status == 200
        assert await proxy.metric("cascade_feedback_total", verdict="wrong") == 1


async def test_the_label_of_a_forced_tool_is_its_arguments(chat_proxy, local):
    local.reply = calling(tool_call())
    proxy = await chat_proxy()
    result = await proxy.chat(tools=[tool()], tool_choice="required")
    assert (await feedback(proxy, result, label={"city": "Paris"})).json["correct"] is True
    assert (await feedback(proxy, result, label={"city": "Rome"})).json["correct"] is False
