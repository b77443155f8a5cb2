"""Ollama and llama-server behind the proxy. Grammars and stop words pin down what the small model can say."""

import json
import math

import openai
import pytest

from tests.integration.tools import run
from tests.support import replies
from tests.support.proxy import COMMAND, KEY, write_config
from tests.support.replies import CHOICE, NOUL, SCORE, events_in, json_format, streamed_text, tool

pytestmark = pytest.mark.integration

QUESTION = "What is the capital of France?"
ASKED = [{"role": "user", "content": QUESTION}]
ONE_WORD = {"temperature": 0, "max_tokens": 20, "stop": [" "]}
CITY = json_format(city={"enum": ["Paris", "Rome"]})
ANY_EVIDENCE = {"min_score": 1e-8}


@pytest.fixture
def as_flagship(serve, model_server):
    backends = {"top": {"api": "openai", "url": model_server.url, "model": model_server.model}}
    return lambda api="chat": serve(
        {"backends": backends, "routes": {"main": {"api": api, "ladder": ["top"], "deadline": 200}}}
    )


async def test_a_chat_answer_is_the_servers_own_without_the_gates_logprobs(model_server, in_front_of, flagship):
    proxy = await in_front_of(model_server, ANY_EVIDENCE)
    result = await proxy.chat(QUESTION, **ONE_WORD)
    assert (result.outcome, flagship.calls) == ("local", 0)
    assert result.text == model_server.chat(ASKED, **ONE_WORD)["choices"][0]["message"]["content"]
    assert result.json["choices"][0]["logprobs"] is None


async def test_a_streamed_answer_matches_an_unstreamed_one(model_server, in_front_of):
    proxy = await in_front_of(model_server, ANY_EVIDENCE)
    whole = await proxy.chat(QUESTION, **ONE_WORD)
    streamed = await proxy.chat(QUESTION, stream=True, stream_options={"include_usage": True}, **ONE_WORD)
    assert streamed.outcome == "local"
    assert streamed_text(streamed.content) == whole.text
    assert events_in(streamed.content)[-1]["usage"]["prompt_tokens"] == whole.json["usage"]["prompt_tokens"]


async def test_the_newer_names_for_the_limit_and_the_system_role_take_effect(model_server, in_front_of):
    proxy = await in_front_of(model_server)
    messages = [{"role": "developer", "content": "Answer at length."}, *ASKED]
    result = await proxy.chat(messages=messages, max_completion_tokens=1, temperature=0)
    assert result.verdict == ("escalated", "cut_off")


@pytest.mark.parametrize("stream", [False, True])
async def test_a_json_schema_is_met_locally(model_server, in_front_of, stream):
    proxy = await in_front_of(model_server, ANY_EVIDENCE)
    result = await proxy.chat(f"{QUESTION} Answer in JSON.", response_format=CITY, temperature=0, stream=stream)
    assert result.verdict == ("local", None)
    assert json.loads(streamed_text(result.content) if stream else result.text)["city"] in ("Paris", "Rome")


async def test_the_responses_api_is_served_and_continued_locally(model_server, in_front_of, stack):
    proxy = await in_front_of(model_server)
    client = await stack.enter_async_context(openai.AsyncOpenAI(base_url=f"{proxy.url}/v1", api_key=KEY))
    wanted = {"model": "big", "temperature": 0, "text": {"format": {"type": "json_schema", **CITY["json_schema"]}}}
    first = await client.responses.create(input=f"{QUESTION} Answer in JSON.", **wanted)
    async with client.responses.stream(input="And of Italy?", previous_response_id=first.id, **wanted) as stream:
        second = await stream.get_final_response()
    assert [json.loads(one.output_text).keys() for one in (first, second)] == [{"city"}] * 2
    assert second.usage.input_tokens > first.usage.total_tokens


async def test_a_text_completion_is_served_locally(model_server, in_front_of):
    proxy = await in_front_of(model_server)
    body = {"model": "big", "prompt": "The capital of France is", "temperature": 0, "max_tokens": 40, "stop": ["."]}
    result = await proxy.post("/v1/completions", body)
    assert result.outcome == "local"
    assert result.json["choices"][0]["text"].strip()


@pytest.mark.parametrize("stream", [False, True])
async def test_only_llama_server_scores_a_text_completion(model_server, in_front_of, stream):
    proxy = await in_front_of(model_server, ANY_EVIDENCE)
    body = {"model": "big", "prompt": "The capital of France is", "temperature": 0, "max_tokens": 40, "stop": ["."]}
    result = await proxy.post("/v1/completions", body | {"stream": stream})
    assert result.verdict == (("escalated", "no_score") if model_server.name == "ollama" else ("local", None))


@pytest.mark.parametrize("stream", [False, True])
async def test_prose_in_place_of_a_required_call_escalates(model_server, in_front_of, flagship, stream):
    flagship.reply = replies.calling(replies.tool_call())
    proxy = await in_front_of(model_server, ANY_EVIDENCE)
    result = await proxy.chat(QUESTION, tools=[tool()], tool_choice="required", stream=stream, **ONE_WORD)
    assert result.verdict == ("escalated", "tool_contract")
    assert b"lookup" in result.content


async def test_a_call_that_ollama_parses_is_served_and_taken_back_as_history(ollama, in_front_of):
    arguments = json_format(city={"enum": ["Paris"]})["json_schema"]["schema"]
    must_call = json_format(name={"enum": ["lookup"]}, arguments=arguments)
    proxy = await in_front_of(ollama, params={"response_format": must_call})
    called = await proxy.chat(QUESTION, tools=[tool()], tool_choice="required", temperature=0)
    assert called.verdict == ("local", None)
    message = called.json["choices"][0]["message"]
    (made,) = message["tool_calls"]
    assert (made["function"]["name"], json.loads(made["function"]["arguments"])) == ("lookup", {"city": "Paris"})
    history = [*ASKED, message, {"role": "tool", "tool_call_id": made["id"], "content": "It is Paris."}]
    assert ollama.chat(history, tools=[tool()], max_tokens=1)["choices"]


async def test_more_choices_than_the_server_gives_escalate(model_server, in_front_of):
    proxy = await in_front_of(model_server)
    result = await proxy.chat(QUESTION, n=2, **ONE_WORD)
    assert result.verdict == ("escalated", "cut_off" if model_server.name == "ollama" else "backend_refused")


def _first_token(server, **fields):
    reply = server.chat(
        [{"role": "user", "content": "Name a colour."}], max_tokens=1, logprobs=True, top_logprobs=1, **fields
    )
    return reply["choices"][0]["logprobs"]["content"][0]


def test_neither_temperature_nor_top_p_nor_a_grammar_inflates_logprobs(model_server):
    plain = _first_token(model_server, temperature=1)["top_logprobs"][0]["logprob"]
    assert math.exp(plain) < 0.6, "the prompt must leave room for inflation"
    for sharpened in ({"temperature": 0}, {"temperature": 0.05}, {"top_p": 0.01}, {"response_format": CITY}):
        assert _first_token(model_server, **sharpened)["logprob"] < plain + 0.2


async def test_a_caller_cannot_get_llama_server_to_score_after_sampling(llama_server, in_front_of):
    proxy = await in_front_of(llama_server, ANY_EVIDENCE)
    assert (await proxy.chat(QUESTION, post_sampling_probs=True, **ONE_WORD)).verdict == ("escalated", "low_score")


async def test_an_unsure_stream_is_stopped_before_it_ends(model_server, in_front_of):
    proxy = await in_front_of(model_server, {"min_score": 0.99})
    result = await proxy.chat("Write a very long story.", temperature=0.05, max_tokens=300, stream=True)
    assert result.verdict == ("escalated", "low_score")
    assert streamed_text(result.content) == "flagship answer"
    assert await proxy.metric("cascade_tokens_total", backend="local") < 200


async def test_a_chat_model_answers_system_one_questions(model_server, as_flagship):
    proxy = await as_flagship("systemone")
    result = await proxy.ask(leak=NOUL, who=CHOICE, when=SCORE)
    assert result.status == 200
    answers = result.json["answers"]
    assert 0 <= answers["leak"]["noul"] <= 1
    assert answers["who"]["probabilities"].keys() == CHOICE["criteria"].keys()
    assert sum(answers["when"]["probabilities"].values()) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(("band", "verdict"), [([0.5, 0.5], ("local", None)), ([0, 1], ("escalated", "in_band"))])
async def test_a_chat_model_is_a_lower_system_one_rung(model_server, in_front_of, flagship, band, verdict):
    flagship.reply = replies.answering(leak=replies.noul(1.0))
    proxy = await in_front_of(model_server, {"band": band}, api="systemone", params={"temperature": 0})
    assert (await proxy.ask(leak=NOUL)).verdict == verdict


@pytest.mark.filterwarnings("ignore:deprecated:DeprecationWarning")
async def test_as_a_flagship_it_serves_every_api_to_the_sdk(as_flagship, stack):
    proxy = await as_flagship()
    client = await stack.enter_async_context(openai.AsyncOpenAI(base_url=f"{proxy.url}/v1", api_key=KEY))
    short = {"model": "big", "temperature": 0}
    whole = await client.chat.completions.create(messages=ASKED, max_tokens=3, **short)
    chunks = await client.chat.completions.create(messages=ASKED, max_tokens=3, stream=True, **short)
    assert "".join([one.choices[0].delta.content or "" async for one in chunks]) == whole.choices[0].message.content
    pieces = await client.completions.create(prompt=QUESTION, max_tokens=3, stream=True, **short)
    assert [one.choices[0].finish_reason async for one in pieces][-1] in ("stop", "length")
    assert (await client.responses.create(input=QUESTION, max_output_tokens=3, **short)).output_text
    events = await client.responses.create(input=QUESTION, max_output_tokens=3, stream=True, **short)
    assert [event.type async for event in events][-1] in ("response.completed", "response.incomplete")
    assert await proxy.metric("cascade_requests_total", outcome="bypassed") == 5


async def test_as_a_flagship_its_errors_are_relayed(as_flagship):
    result = await (await as_flagship()).chat(messages=[{"role": "user", "content": 7}])
    assert (result.status, result.outcome) == (400, "bypassed")
    assert "content" in result.json["error"]["message"]


@pytest.mark.parametrize(("model", "finding"), [("smol", "ok, it answers"), ("other", "does not list 'other'")])
async def test_check_finds_the_server_and_its_models(model_server, tmp_path, model, finding):
    backends = {"real": {"api": "openai", "url": f"{model_server.url}/v1", "model": model}}
    config = write_config({"backends": backends, "routes": {"main": {"api": "chat", "ladder": ["real"]}}}, tmp_path)
    assert finding in await run(COMMAND, "check", "--config", config)
