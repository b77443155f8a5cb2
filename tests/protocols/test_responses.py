import json

import pytest
from openai import APIError, AsyncOpenAI, NotFoundError
from pydantic import BaseModel

from tests.support.proxy import KEY, in_process, two_rungs
from tests.support.replies import UNSURE, calling, completion, event, response, tool, tool_call
from tests.support.stub import Events

LOOKUP = {"type": "function", **tool()["function"]}


class City(BaseModel):
    city: str


@pytest.fixture
async def proxy(chat_proxy, flagship):
    flagship.reply = response("flagship answer")
    return await chat_proxy({"min_score": 0.9, "local_tools": ["lookup"]})


@pytest.fixture
async def responses(proxy):
    async with AsyncOpenAI(base_url=proxy.url + "/v1", api_key=KEY, max_retries=0) as client:
        yield client.responses


async def test_a_stateless_request_is_answered_by_a_local_chat_server(responses, local):
    answer = await responses.create(model="big", instructions="Be brief.", input="Hello", max_output_tokens=50)
    assert (answer.output_text, answer.status, answer.usage.total_tokens) == ("local answer", "completed", 22)
    type(answer).model_validate(answer.to_dict())
    assert (local.last.path, local.last.body["max_tokens"]) == ("/v1/chat/completions", 50)
    assert local.last.body["messages"] == [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Hello"},
    ]


async def test_a_rejected_request_goes_to_the_flagship_as_it_came(proxy, local, flagship):
    local.reply = completion("local answer", UNSURE)
    body = {"model": "big", "input": "Hello", "x_unknown": 1}
    result = await proxy.post("/v1/responses", body)
    assert (flagship.last.path, flagship.last.content) == ("/v1/responses", json.dumps(body).encode())
    assert (result.json, result.outcome) == (response("flagship answer"), "escalated")


async def test_structured_output_is_held_to_its_schema(responses, local, flagship):
    local.reply, flagship.reply = completion('{"city": "Paris"}'), response('{"city": "Rome"}')
    assert (await responses.parse(model="big", input="Where?", text_format=City)).output_parsed == City(city="Paris")
    local.reply = completion('{"town": "Paris"}')
    assert (await responses.parse(model="big", input="Where?", text_format=City)).output_parsed == City(city="Rome")


async def test_the_stream_helper_reads_local_text_and_tool_calls(responses, local):
    local.reply = completion("Looking.", finish="tool_calls", tool_calls=[tool_call()], reasoning="Hm")
    async with responses.stream(model="big", input="Weather?", tools=[LOOKUP]) as stream:
        deltas = [one.delta async for one in stream if one.type.endswith(".delta")]
        final = await stream.get_final_response()
    assert deltas == ["Looking.", '{"city": "Paris"}']
    assert [item.type for item in final.output] == ["reasoning", "message", "function_call"]


@pytest.mark.parametrize("finished", [True, False])
async def test_the_flagships_stream_is_relayed_and_an_unfinished_one_raises(responses, local, flagship, finished):
    local.reply = completion("local answer", UNSURE)
    delta = {"type": "response.output_text.delta", "delta": "flag"}
    flagship.reply = Events([event(delta), *[event({"type": "response.completed", "response": response()})] * finished])
    seen = []
    try:
        async for one in await responses.create(model="big", input="Hello", stream=True):
            seen.append(one.type)
    except APIError:
        seen.append("raised")
    assert seen == ["response.output_text.delta", "response.completed" if finished else "raised"]


async def test_stateful_requests_and_hosted_tools_go_to_the_flagship_whole(proxy, local, flagship):
    for fields in [
        {"previous_response_id": "resp_upstream"},
        {"conversation": "conv_1"},
        {"store": True},
        {"background": True},
        {"tools": [{"type": "web_search"}]},
        {"input": [{"role": "user", "content": [{"type": "input_image", "image_url": "data:,"}]}]},
        {"input": [{"type": "item_reference", "id": "msg_upstream"}]},
    ]:
        body = {"model": "big", "input": "Hello"} | fields
        assert (await proxy.post("/v1/responses", body)).verdict == ("bypassed", "unsupported")
        assert flagship.last.body == body
    assert local.calls == 0


async def test_a_local_turn_is_spelled_out_when_it_is_continued_upstream(responses, local, flagship):
    local.reply = calling(tool_call())
    first = await responses.create(model="big", instructions="Not carried over.", input="Weather?", tools=[LOOKUP])
    local.reply = completion("It is sunny.")
    output = {"type": "function_call_output", "call_id": "call_1", "output": "sunny"}
    second = await responses.create(model="big", input=[output], previous_response_id=first.id)
    assert (second.output_text, second.previous_response_id) == ("It is sunny.", first.id)
    assert [message["role"] for message in local.last.body["messages"]] == ["user", "assistant", "tool"]
    local.reply = completion("local answer", UNSURE)
    await responses.create(model="big", input="Thanks", previous_response_id=second.id)
    assert "previous_response_id" not in flagship.last.body
    assert flagship.last.body["input"] == [
        {"role": "user", "content": "Weather?"},
        {"type": "function_call", "call_id": "call_1", **tool_call()["function"], "status": "completed"},
        output,
        {"role": "assistant", "content": "It is sunny."},
        {"role": "user", "content": "Thanks"},
    ]


async def test_local_item_ids_never_reach_the_flagship(responses, local, flagship):
    (item,) = (await responses.create(model="big", input="Hello")).output
    local.reply = completion("local answer", UNSURE)
    for earlier in (item.to_dict(), {"type": "item_reference", "id": item.id}):
        await responses.create(model="big", input=[earlier])
        assert flagship.last.body["input"] == [{"role": "assistant", "content": "local answer"}]


async def test_a_local_response_can_be_read_and_deleted(responses, flagship):
    made = await responses.create(model="big", input="Hello")
    assert (await responses.retrieve(made.id)).output_text == "local answer"
    await responses.delete(made.id)
    with pytest.raises(NotFoundError):
        await responses.retrieve(made.id)
    assert flagship.calls == 0


async def test_a_turn_outlives_a_restart_unreadable_in_the_store_and_to_other_keys(tmp_path, local, flagship):
    config = two_rungs("chat", local, flagship, {"min_score": 0.9})
    async with in_process(config, tmp_path) as proxy:
        first = await proxy.post("/v1/responses", {"model": "big", "input": "my secret plan"})
    assert not any(b"secret plan" in path.read_bytes() for path in tmp_path.glob("store.db*"))
    follow_up = {"model": "big", "input": "And?", "previous_response_id": first.json["id"]}
    async with in_process(config, tmp_path) as proxy:
        assert (await proxy.post("/v1/responses", follow_up)).status == 200
        assert local.last.body["messages"][0]["content"] == "my secret plan"
        refused = await proxy.post("/v1/responses", follow_up, key="other")
        assert (refused.status, refused.json["error"]["code"]) == (404, "previous_response_not_found")


async def test_the_flagships_response_is_compared_with_the_local_answer(chat_proxy, flagship):
    flagship.reply = response("Local answer.")
    proxy = await chat_proxy({})
    decision = await proxy.cascade.recall((await proxy.post("/v1/responses", {"model": "big", "input": "Hi"})).id)
    assert decision.items[0].steps[0].comparison == "agrees"


async def test_a_small_request_cannot_have_one_item_spelled_out_many_times(responses, proxy, local):
    (item,) = (await responses.create(model="big", input="Hello")).output
    result = await proxy.post("/v1/responses", {"model": "big", "input": [{"id": item.id}] * 1000})
    assert (result.status, result.json["error"]["param"], local.calls) == (400, "input", 1)
    invented = [{"id": item.id.replace("_0_", f"_{number}_")} for number in range(1, 1000)]
    result = await proxy.post("/v1/responses", {"model": "big", "input": invented})
    assert (result.status, result.json["error"]["code"]) == (404, "item_not_found")


async def test_a_turn_deleted_on_one_replica_is_gone_on_the_one_that_made_it(tmp_path, local, flagship):
    config = two_rungs("chat", local, flagship, {"min_score": 0.9})
    async with in_process(config, tmp_path) as maker, in_process(config, tmp_path) as other:
        path = "/v1/responses/" + (await maker.post("/v1/responses", {"model": "big", "input": "Hi"})).json["id"]
        assert (await other.request("DELETE", path)).status == 200
        assert (await maker.get(path)).status == 404
