"""The OpenAI Agents SDK in a tool loop whose turns go to different rungs."""

import json

import openai
import pytest

from tests.integration.strict_flagship import StrictFlagship, as_completion
from tests.support import replies
from tests.support.proxy import KEY

pytestmark = pytest.mark.integration

STEPS = 4


def deciding_as(name, id_length):
    def decide(body, results):
        if len(results) == STEPS:
            return f"{name} saw {' '.join(results)}"
        return replies.tool_call("note", json.dumps({"author": name}), id=str(len(results)) * id_length)

    return decide


@pytest.fixture
async def run_agent(chat_proxy, local, flagship, stack, monkeypatch):
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    # Imported here, since the quick tests collect this file without the integration extra.
    import agents

    agents.set_tracing_disabled(True)

    @agents.function_tool
    async def note(author: str) -> str:
        """Takes a note."""
        return author

    async def run(api, stream, local_turns, **options):
        def small(body):
            results = [message["content"] for message in body["messages"] if message["role"] == "tool"]
            # Its call ids are longer than the flagship takes.
            decided = deciding_as("small", 64)(body, results)
            return as_completion(decided, replies.SURE if len(results) in local_turns else replies.UNSURE)

        local.reply, flagship.reply = small, StrictFlagship(deciding_as("large", 8))
        proxy = await chat_proxy({"min_score": 0.9, "local_tools": ["note"]})
        client = await stack.enter_async_context(openai.AsyncOpenAI(base_url=f"{proxy.url}/v1", api_key=KEY))
        kind = agents.OpenAIResponsesModel if api == "responses" else agents.OpenAIChatCompletionsModel
        agent = agents.Agent(name="clerk", instructions="Take notes.", tools=[note], model=kind("big", client))
        if not stream:
            return (await agents.Runner.run(agent, "Begin.", **options)).final_output
        result = agents.Runner.run_streamed(agent, "Begin.", **options)
        async for _ in result.stream_events():
            pass
        return result.final_output

    return run


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", ["responses", "chat"])
async def test_turns_alternate_between_rungs(run_agent, api, stream):
    assert await run_agent(api, stream, {0, 2, 4}) == "small saw small large small large"


@pytest.mark.parametrize("stream", [False, True])
async def test_a_chain_of_response_ids_moves_to_the_flagship_and_stays_there(run_agent, flagship, stream):
    output = await run_agent("responses", stream, {0, 1, 3, 4}, auto_previous_response_id=True)
    assert output == "large saw small small large large"
    assert [one.body.get("previous_response_id") for one in flagship.received] == [None, "resp_1", "resp_2"]
