import json

import pytest

from tests.support.replies import (
    SURE,
    UNSURE,
    calling,
    chat_request,
    completion,
    events_in,
    json_format,
    tool,
    tool_call,
)

FORCED = {"type": "function", "function": {"name": "lookup"}}
CITY = json_format(city={"type": "string"})
TRUSTING = {"min_score": 0}


async def test_one_weak_token_rejects_an_answer_however_long(chat_proxy, local):
    proxy = await chat_proxy()
    local.reply = completion("long", [-0.001] * 200 + [-1.0])
    assert (await proxy.chat()).reason == "low_score"
    local.reply = completion("long", [-0.05] * 200)
    assert (await proxy.chat()).outcome == "local"


async def test_doubt_about_whitespace_does_not_count(chat_proxy, local):
    local.reply = completion("a b", [SURE, UNSURE])
    local.reply["choices"][0]["logprobs"]["content"][1]["token"] = "\n "
    assert (await (await chat_proxy()).chat()).outcome == "local"


@pytest.mark.parametrize("logprobs", [None, [], [0, 0.0, 0]])
async def test_missing_or_all_zero_logprobs_pass_only_a_bar_of_zero(chat_proxy, local, logprobs):
    local.reply = completion("local answer", logprobs)
    assert (await (await chat_proxy({"min_score": 1e-12})).chat()).reason == "no_score"
    assert (await (await chat_proxy(TRUSTING)).chat()).outcome == "local"
    assert "logprobs" not in local.last.body


async def test_logprobs_that_the_proxy_asked_for_are_removed_and_the_callers_are_kept(chat_proxy, local):
    proxy = await chat_proxy()
    assert (await proxy.chat()).json["choices"][0]["logprobs"] is None
    assert (await proxy.chat(logprobs=True)).json["choices"][0]["logprobs"]["content"]


async def test_unknown_fields_and_key_order_pass_both_ways(chat_proxy, local, flagship):
    body = {"x_first": {"b": 1, "a": 2}} | chat_request() | {"x_last": 10**30}
    local.reply = completion("local answer", reasoning_content="hm") | {"x_timings": {"ms": 3}}
    proxy = await chat_proxy()
    result = await proxy.post("/v1/chat/completions", body)
    assert list(local.last.body.items()) == [*body.items(), ("logprobs", True)]
    assert (result.json["x_timings"], result.json["choices"][0]["message"]["reasoning_content"]) == ({"ms": 3}, "hm")
    local.reply = completion("local answer", UNSURE)
    result = await proxy.post("/v1/chat/completions", body)
    assert flagship.last.content == json.dumps(body).encode()
    assert result.content == json.dumps(completion("flagship answer", None, model="large")).encode()


async def test_newer_names_are_mapped_for_the_lower_rung_only(chat_proxy, local, flagship):
    local.reply = completion("local answer", UNSURE)
    messages = [{"role": "developer", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
    await (await chat_proxy()).chat(messages=messages, max_completion_tokens=9)
    assert (local.last.body["messages"][0]["role"], local.last.body["max_tokens"]) == ("system", 9)
    assert "max_completion_tokens" not in local.last.body
    assert (flagship.last.body["messages"], flagship.last.body["max_completion_tokens"]) == (messages, 9)


BREACHES = [
    ({}, completion(""), "empty"),
    ({}, completion(" \n"), "empty"),
    ({}, completion(None, reasoning="Let me think"), "empty"),
    ({}, completion("<think>Let me think</think>"), "empty"),
    ({}, completion("Par", finish="length"), "cut_off"),
    ({}, completion("Par", finish=None), "cut_off"),
    ({}, completion(None, refusal="No."), "refusal"),
    ({}, completion("x", finish="content_filter"), "refusal"),
    ({}, completion("I'm sorry, but I can't help with that."), "refusal"),
    ({}, {"choices": []}, "bad_reply"),
    ({}, {"error": "out of memory"}, "bad_reply"),
    ({"n": 3}, completion(), "cut_off"),
    ({"logprobs": True}, completion(logprob=None), "response_format"),
    ({"response_format": {"type": "json_object"}}, completion("[1]"), "response_format"),
    ({"response_format": CITY}, completion('{"city": 7}'), "response_format"),
    ({"response_format": CITY}, completion('```json\n{"city": "Paris"}\n```'), "response_format"),
    ({"response_format": json_format(city={"$ref": "file:///etc/hostname"})}, completion("{}"), "response_format"),
    ({"tools": [tool()], "tool_choice": "required"}, completion("I would look it up."), "tool_contract"),
    ({"tools": [tool()]}, completion('{"name": "lookup", "arguments": {}}'), "tool_contract"),
    ({"tools": [tool()], "tool_choice": "none"}, calling(tool_call()), "tool_contract"),
    ({}, calling(tool_call()), "tool_contract"),
    ({"tools": [tool()]}, calling(tool_call("delete_everything")), "tool_contract"),
    ({"tools": [tool(), tool("other")], "tool_choice": FORCED}, calling(tool_call("other")), "tool_contract"),
    ({"tools": [tool()], "tool_choice": FORCED}, calling(tool_call(arguments='{"city": 7}')), "tool_contract"),
    ({"tools": [tool()], "tool_choice": FORCED}, calling(tool_call(arguments='{"city"')), "tool_contract"),
    ({"tools": [tool()], "parallel_tool_calls": False}, calling(tool_call(), tool_call(id="2")), "tool_contract"),
    ({"tools": [tool()]}, calling(tool_call()), "tool_not_allowed"),
    ({"tools": [tool(), tool("other")], "tool_choice": "required"}, calling(tool_call()), "tool_not_allowed"),
]


async def test_an_answer_that_breaks_the_requests_own_contract_escalates(chat_proxy, local):
    proxy = await chat_proxy(TRUSTING)
    for fields, reply, reason in BREACHES:
        local.reply = reply
        result = await proxy.chat(**fields)
        assert (result.text, result.reason) == ("flagship answer", reason), (fields, reply)


async def test_an_answer_that_keeps_the_contract_is_served(chat_proxy, local):
    proxy = await chat_proxy(TRUSTING | {"local_tools": ["weather"]})
    for fields, reply in [
        ({"response_format": CITY}, completion('{"city": "Paris"}')),
        ({"tools": [tool()], "tool_choice": FORCED}, calling(tool_call())),
        ({"tools": [tool()], "tool_choice": "required"}, calling(tool_call())),
        ({"tools": [tool(), tool("weather")]}, calling(tool_call("weather"))),
        ({"tools": [tool()]}, completion("No tool is needed.")),
        ({}, completion("I can't help but agree.")),
    ]:
        local.reply = reply
        assert (await proxy.chat(**fields)).outcome == "local", (fields, reply)


async def test_every_choice_must_pass(chat_proxy, local):
    proxy = await chat_proxy()
    for second, outcome in [
        (completion(), "local"),
        (completion("x", UNSURE), "escalated"),
        (completion(""), "escalated"),
    ]:
        local.reply = completion() | {"choices": [*completion()["choices"], second["choices"][0] | {"index": 1}]}
        assert (await proxy.chat(n=2)).outcome == outcome


async def test_served_tool_calls_have_ids_and_arguments_that_any_rung_takes_back(chat_proxy, local):
    calls = [
        tool_call(id="x" * 64),
        tool_call(id="same"),
        tool_call(id="same"),
        tool_call(id=None, arguments={"city": "P"}),
    ]
    local.reply = calling(*calls)
    result = await (await chat_proxy(TRUSTING | {"local_tools": ["lookup"]})).chat(tools=[tool()])
    served = result.json["choices"][0]["message"]["tool_calls"]
    assert len({call["id"] for call in served}) == 4
    assert all(call["id"].isalnum() and len(call["id"]) <= 40 for call in served)
    assert served[3]["function"]["arguments"] == '{"city":"P"}'


async def test_what_a_text_model_cannot_use_starts_at_the_flagship_whole(chat_proxy, local, flagship):
    image = [{"type": "text", "text": "What is this?"}, {"type": "image_url", "image_url": {"url": "data:,"}}]
    proxy = await chat_proxy()
    for fields in [
        {"messages": [{"role": "user", "content": image}]},
        {"modalities": ["text", "audio"]},
        {"web_search_options": {}},
        {"tools": [{"type": "custom", "custom": {"name": "sql"}}]},
        {"logit_bias": {"50256": -100}},
        {"store": True},
    ]:
        assert (await proxy.chat(**fields)).verdict == ("bypassed", "unsupported")
        assert flagship.last.body == chat_request(**fields)
    assert local.calls == 0


@pytest.mark.parametrize("options", [{}, {"context": 4096}, {"context": 8192}])
async def test_a_prompt_that_the_server_cut_in_silence_escalates(chat_proxy, local, options):
    local.reply = completion("local answer", tokens=(4096, 2))
    result = await (await chat_proxy(local_options=options)).chat("one more word " * 1800)
    assert result.reason == "truncated"


async def test_a_prompt_that_cannot_fit_the_context_skips_the_rung(chat_proxy, local):
    result = await (await chat_proxy(local_options={"context": 100})).chat("word " * 200)
    assert (result.reason, local.calls) == ("truncated", 0)


async def test_a_long_prompt_that_was_read_whole_is_served(chat_proxy, local):
    local.reply = completion("local answer", tokens=(5420, 2))
    assert (await (await chat_proxy()).chat("one more word " * 1800)).outcome == "local"


@pytest.mark.parametrize("stream", [False, True])
async def test_a_local_think_block_does_not_ship_as_part_of_the_answer(chat_proxy, local, stream):
    local.reply = completion('\n<think>\nNot Lyon.\n</think>\n\n{"city": "Paris"}')
    result = await (await chat_proxy()).chat(response_format=CITY, stream=stream)
    message = events_in(result.content)[0]["choices"][0]["delta"] if stream else result.json["choices"][0]["message"]
    assert (message["content"], message["reasoning_content"]) == ('{"city": "Paris"}', "Not Lyon.")
