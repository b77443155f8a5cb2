import pytest

from tests.support.replies import SURE, UNSURE, event, events_in
from tests.support.stub import Events


def text(content, logprob=SURE, finish="stop", index=0):
    logprobs = {"tokens": [content], "token_logprobs": [logprob]}
    choice = {"index": index, "text": content, "finish_reason": finish, "logprobs": logprobs}
    return {"id": "c1", "object": "text_completion", "created": 1, "model": "stub", "choices": [choice]}


@pytest.fixture
async def complete(chat_proxy, local, flagship):
    local.reply, flagship.reply = text(" local"), text(" flagship")
    proxy = await chat_proxy()
    return lambda prompt="Once", **fields: proxy.post("/v1/completions", {"model": "m", "prompt": prompt, **fields})


async def test_a_sure_completion_is_served_without_the_logprobs_that_the_gate_asked_for(complete, local):
    result = await complete()
    assert (local.last.path, local.last.body["logprobs"]) == ("/v1/completions", 1)
    assert result.json["choices"] == [{"index": 0, "text": " local", "finish_reason": "stop", "logprobs": None}]


@pytest.mark.parametrize(
    ("reply", "reason"), [(text("x", UNSURE), "low_score"), (text("x", finish="length"), "cut_off")]
)
async def test_a_doubtful_completion_escalates(complete, local, reply, reason):
    local.reply = reply
    result = await complete()
    assert (result.json["choices"][0]["text"], result.reason) == (" flagship", reason)


async def test_each_prompt_of_a_batch_needs_its_choice(complete, local):
    assert (await complete(["a", "b"])).reason == "cut_off"
    local.reply = text("a") | {"choices": text("a")["choices"] + text("b", index=1)["choices"]}
    assert (await complete(["a", "b"])).outcome == "local"


async def test_token_ids_and_echo_start_at_the_flagship(complete, local):
    assert {(await complete([1, 2, 3])).reason, (await complete(echo=True)).reason} == {"unsupported"}
    assert local.calls == 0


async def test_a_streamed_completion_is_assembled_gated_and_streamed_again(complete, local):
    local.reply = Events([event(text(" lo", finish=None)), event(text("cal")), event("[DONE]")])
    result = await complete(stream=True)
    choices = [one["choices"][0] for one in events_in(result.content)]
    assert ("".join(choice["text"] for choice in choices), choices[-1]["finish_reason"]) == (" local", "stop")
    assert result.outcome == "local"
