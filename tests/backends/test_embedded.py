"""The real embedded models, which are downloaded on the first run."""

import asyncio
import json

import pytest

from tests.support.proxy import eventually
from tests.support.replies import CHOICE, NOUL, SCORE, events_in, json_format, streamed_text, tool

pytestmark = pytest.mark.slow

SMALL = {"api": "embedded", "model": "HuggingFaceTB/SmolLM2-135M-Instruct", "max_tokens": 40}


def alone(api, backend, **gate):
    route = {"api": api, "ladder": ["model"], "gate": gate, "deadline": 300}
    return {"backends": {"model": backend}, "routes": {"main": route}}


async def test_the_chat_model_serves_every_openai_api(serve):
    proxy = await serve(alone("chat", SMALL))
    plain, streamed = await proxy.chat(), await proxy.chat(stream=True)
    assert "Paris" in plain.text
    assert streamed_text(streamed.content) == plain.text
    assert all(one["choices"] for one in events_in(streamed.content))
    assert len((await proxy.chat(n=2, max_tokens=3)).json["choices"]) == 2
    text = await proxy.post("/v1/completions", {"model": "m", "prompt": "One, two, three,", "max_tokens": 2})
    assert "four" in text.json["choices"][0]["text"]
    for stream in (False, True):
        body = {"model": "m", "input": "What is the capital of France?", "stream": stream}
        assert b"Paris" in (await proxy.post("/v1/responses", body)).content


async def test_the_chat_model_keeps_to_schemas_and_tools(serve):
    proxy = await serve(alone("chat", SMALL))
    cities = {"enum": ["Rome", "Paris"]}
    assert json.loads((await proxy.chat(response_format=json_format(city=cities))).text)["city"] in cities["enum"]
    for tools in ([tool(city=cities)], [tool(city=cities), tool("other", city=cities)]):
        (call,) = (await proxy.chat(tools=tools, tool_choice="required")).json["choices"][0]["message"]["tool_calls"]
        assert json.loads(call["function"]["arguments"])["city"] in cities["enum"]


async def test_a_low_temperature_does_not_inflate_the_chat_models_logprobs(serve):
    proxy = await serve(alone("chat", SMALL))
    results = [await proxy.chat(logprobs=True, max_tokens=1, temperature=value) for value in (0, 0.2)]
    greedy, cool = (result.json["choices"][0]["logprobs"]["content"][0]["logprob"] for result in results)
    assert cool == pytest.approx(greedy, abs=0.1)
    assert greedy < -0.1


async def test_the_chat_model_refuses_what_it_cannot_read_and_stops_for_a_caller_who_leaves(serve):
    proxy = await serve(alone("chat", SMALL | {"max_concurrency": 1, "max_tokens": 8000}))
    too_long = await proxy.chat("word " * 9000)
    assert (too_long.status, too_long.json["error"]["code"]) == (400, "truncated")
    assert (await proxy.chat(temperature="hot")).status == 400
    endless = asyncio.create_task(
        proxy.chat(response_format=json_format(story={"type": "string", "minLength": 30_000}))
    )
    await eventually(lambda: proxy.cascade.router.backends["model"].health.in_flight)
    assert (await proxy.get("/healthz")).status == 200
    endless.cancel()
    assert (await asyncio.wait_for(proxy.chat(max_tokens=2), 60)).status == 200


async def test_the_encoder_answers_every_type_and_marks_what_it_is_unsure_of(serve):
    proxy = await serve(alone("systemone", {"api": "encoder"}, band=[0.2, 0.8], min_confidence=0.6))
    crew = CHOICE | {"criteria": {"electrician": "Wiring and fuses", "plumber": "Leaking water pipes"}}
    result = await proxy.ask({"note": "A water pipe is leaking."}, leak=NOUL, crew=crew, risk=SCORE)
    verdicts = {name: one["verdict"] for name, one in result.json["x_cascade"]["answers"].items()}
    assert (verdicts["crew"], verdicts["leak"], result.outcome) == ("accepted", "unsure", "local")
    assert result.json["answers"]["crew"]["choice"] == "plumber"
    long = await proxy.ask("A water pipe is leaking. " * 20_000, crew=crew)
    assert long.json["x_cascade"]["answers"]["crew"] == {"backend": "model", "verdict": "unsure", "reason": "truncated"}
