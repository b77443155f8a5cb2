"""The official clients, pointed at the proxy by base URL alone."""

import asyncio
import json
import sys
from pathlib import Path
from subprocess import DEVNULL

import openai
import pytest
import typesafe_sdk
from pydantic import BaseModel

from tests.support.proxy import KEY, eventually, free_port, two_rungs
from tests.support.replies import (
    CHOICE,
    NOUL,
    SCORE,
    UNSURE,
    answering,
    calling,
    choice,
    completion,
    noul,
    score,
    tool,
    tool_call,
)
from tests.support.stub import Stub

HELLO = [{"role": "user", "content": "Hello"}]
JEVCOMPAT = str(Path(sys.executable).with_name("jevcompat"))


class City(BaseModel):
    city: str


@pytest.fixture
async def client(chat_proxy):
    proxy = await chat_proxy({"min_score": 0.9, "local_tools": ["lookup"]}, models=["big"])
    async with openai.AsyncOpenAI(base_url=proxy.url + "/v1", api_key=KEY) as client:
        yield client


@pytest.mark.parametrize(("logprob", "expected"), [(-0.01, "local answer"), (UNSURE, "flagship answer")])
async def test_openai_chat_plain_and_streamed(client, local, logprob, expected):
    local.reply = completion("local answer", logprob)
    assert (await client.chat.completions.create(model="big", messages=HELLO)).choices[0].message.content == expected
    async with client.chat.completions.stream(model="big", messages=HELLO) as stream:
        assert (await stream.get_final_completion()).choices[0].message.content == expected


async def test_openai_parse_and_streamed_tool_calls(client, local):
    local.reply = completion('{"city": "Paris"}')
    parsed = await client.chat.completions.parse(model="big", messages=HELLO, response_format=City)
    assert parsed.choices[0].message.parsed == City(city="Paris")
    local.reply = calling(tool_call(), tool_call(id="call_2"))
    strict = tool() | {"function": tool()["function"] | {"strict": True}}
    async with client.chat.completions.stream(model="big", messages=HELLO, tools=[strict]) as stream:
        calls = (await stream.get_final_completion()).choices[0].message.tool_calls
    assert [call.function.parsed_arguments for call in calls] == [{"city": "Paris"}] * 2


async def test_openai_models_embeddings_and_errors(client, flagship):
    assert [model.id async for model in client.models.list()] == ["big"]
    assert (await client.models.retrieve("big")).id == "big"
    flagship.reply = {"object": "list", "model": "e", "data": [{"index": 0, "object": "embedding", "embedding": [0.5]}]}
    assert (await client.embeddings.create(model="e", input="x")).data[0].embedding == [0.5]
    with pytest.raises(openai.NotFoundError, match="No route takes"):
        await client.chat.completions.create(model="other", messages=HELLO)


async def test_openai_does_not_retry_a_request_that_was_not_answered(chat_proxy, flagship):
    proxy = await chat_proxy({"min_score": 0, "checks": [{"regex": "never"}]})
    async with openai.AsyncOpenAI(base_url=proxy.url + "/v1", api_key=KEY) as client:
        with pytest.raises(openai.UnprocessableEntityError) as raised:
            await client.chat.completions.create(model="big", messages=HELLO)
    assert (raised.value.code, flagship.calls) == ("not_answered", 1)


@pytest.mark.parametrize("state", ["The floor is wet.", "Long enough to be compressed. " * 100])
async def test_typesafe_sdk(question_proxy, local, flagship, state):
    local.reply = answering(leak=noul(0.5), crew=choice(fitter=0.9, plumber=0.1), risk=score(0.0, 0.1, 0.9))
    flagship.reply = answering("jev-1.14.0", leak=noul(0.93))
    proxy = await question_proxy()
    async with typesafe_sdk.AsyncTypeSafeClient(base_url=proxy.url, api_key=KEY) as client:
        reply = await client.system_one(state=state, questions={"leak": NOUL, "crew": CHOICE, "risk": SCORE})
        assert [model.name for model in (await client.models.list()).models] == ["jev-latest"]
    assert (reply.answers["leak"].noul, reply.answers["crew"].choice) == (0.93, "fitter")
    assert (reply.model, len(reply.request_id), flagship.last.body["state"]) == ("jev-1.14.0", 32, state)


@pytest.mark.parametrize(
    ("gate", "key"), [({"band": [0.2, 0.8], "min_confidence": 0.6}, None), ({"band": [0.2, 0.8]}, "secret"), ({}, None)]
)
async def test_jevcompat_passes_every_must_and_should(serve, stack, tmp_path, gate, key):
    mocks = [Stub(), Stub()]
    for mock in mocks:
        mock.port = free_port()
        process = await asyncio.create_subprocess_exec(
            JEVCOMPAT, "mock", "--port", str(mock.port), stdout=DEVNULL, stderr=DEVNULL
        )
        stack.push_async_callback(process.wait)
        stack.callback(process.terminate)
    for mock in mocks:
        await eventually(lambda port=mock.port: _listening(port), 30)
    proxy = await serve(two_rungs("systemone", *mocks, gate, top={"api_keys": [key] if key else []}))
    report = tmp_path / "report.json"
    arguments = ["test", proxy.url, "--json", str(report), *(["--key", key] if key else [])]
    run = await asyncio.create_subprocess_exec(JEVCOMPAT, *arguments, stdout=asyncio.subprocess.PIPE)
    output = (await run.communicate())[0].decode()
    summary = json.loads(report.read_text())["summary"]
    assert (run.returncode, summary["MUST"]["failed"], summary["SHOULD"]["failed"]) == (0, 0, 0), output
    assert (summary["MUST"]["passed"], summary["SHOULD"]["passed"]) == (32, 15 if key else 13), summary


async def _listening(port):
    try:
        _, writer = await asyncio.open_connection("127.0.0.1", port)
    except OSError:
        return False
    writer.close()
    await writer.wait_closed()
    return True
