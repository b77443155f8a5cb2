"""A chat model that answers System One questions."""

import asyncio
import json
import time

import pytest

from tests.gates.judges import first_token
from tests.support.proxy import KEY, two_rungs
from tests.support.replies import CHOICE, NOUL, SCORE, answering, completion, noul, question_request
from tests.support.stub import Status

CHAT = {"api": "openai", "model": "chatty"}


@pytest.fixture
def chat_rung(question_proxy, flagship):
    flagship.reply = answering(leak=noul(0.01))
    return lambda gate=None, **options: question_proxy(gate, local_options=CHAT | options)


def stated(answer, probability):
    return completion(json.dumps({"answer": answer, "probability": probability}), None)


def structured_only(reply, otherwise):
    return lambda body: reply if "response_format" in body else otherwise


async def test_logprobs_become_probabilities_for_each_type_of_question(chat_rung, local):
    def reply(body):
        is_noul = "Yes or No" in body["messages"][-1]["content"]
        return first_token(**{"Yes": 0.6, " yes": 0.3, "No": 0.1} if is_noul else {"B": 0.9, "A": 0.1})

    local.reply = reply
    result = await (await chat_rung()).ask(leak=NOUL, who=CHOICE, when=SCORE)
    leak, who, when = result.json["answers"].values()
    assert (result.outcome, who["choice"]) == ("local", "plumber")
    assert [leak["noul"], who["probabilities"]["plumber"], when["score"]] == pytest.approx([0.9] * 3)
    assert result.json["usage"] == {"input_tokens": 60, "output_tokens": 6}


async def test_probability_that_went_to_other_words_counts_as_doubt(chat_rung, local):
    local.reply = first_token(Yes=0.55, Maybe=0.45)
    assert (await (await chat_rung()).ask()).verdict == ("escalated", "in_band")


@pytest.mark.parametrize("first_reply", [completion("Yes", None), Status(400)])
async def test_a_server_without_logprobs_is_asked_for_structured_output_from_then_on(chat_rung, local, first_reply):
    local.reply = structured_only(stated("no", 0.9), first_reply)
    proxy = await chat_rung()
    for _ in range(2):
        assert (await proxy.ask()).json["answers"]["leak"]["noul"] == pytest.approx(0.1)
    assert ["response_format" in one.body for one in local.received] == [False, True, True]


async def test_the_article_a_is_not_read_as_the_first_option(chat_rung, local):
    prose = first_token(A=0.99)
    prose["choices"][0]["message"]["content"] = "A plumber should"
    local.reply = structured_only(stated("plumber", 0.9), prose)
    assert (await (await chat_rung()).ask(who=CHOICE)).json["answers"]["who"]["choice"] == "plumber"


async def test_more_options_than_logprobs_go_straight_to_structured_output(chat_rung, local):
    local.reply = stated("o29", 0.95)
    result = await (await chat_rung()).ask(who=CHOICE | {"criteria": {f"o{at}": None for at in range(30)}})
    assert (result.json["answers"]["who"]["choice"], local.calls) == ("o29", 1)


async def test_an_unusable_structured_answer_escalates(chat_rung, local):
    proxy = await chat_rung()
    for local.reply in (stated("maybe", 0.9), stated("yes", 90), stated("yes", True), completion("Yes", None)):
        assert (await proxy.ask()).verdict == ("escalated", "invalid_answer")


async def test_params_replace_and_remove_what_the_adapter_sends(chat_rung, local):
    local.reply = first_token(Yes=0.99)
    await (await chat_rung(system="Pumps are wet.", params={"top_logprobs": 5, "temperature": None})).ask()
    assert (local.last.body["top_logprobs"], "temperature" in local.last.body) == (5, False)
    assert "Pumps are wet." in local.last.body["messages"][-1]["content"]


async def test_logprobs_can_be_switched_off(chat_rung, local):
    local.reply = stated("yes", 0.9)
    assert ((await (await chat_rung(params={"logprobs": None})).ask()).outcome, local.calls) == ("local", 1)


async def test_a_prompt_that_filled_the_window_escalates(chat_rung, local):
    local.reply = first_token(Yes=0.99) | {"usage": {"prompt_tokens": 700, "completion_tokens": 1}}
    assert (await (await chat_rung(context=700)).ask()).verdict == ("escalated", "truncated")


async def test_each_chat_call_is_billed(chat_rung, local):
    local.reply = first_token(Yes=0.99)
    proxy = await chat_rung(price={"call": 1})
    await proxy.ask(leak=NOUL, drip=NOUL)
    assert await proxy.metric("cascade_cost_usd_total", backend="local") == 2


async def test_max_concurrency_caps_chat_calls_across_requests(chat_rung, local):
    local.reply, local.delay = first_token(Yes=0.99), 0.02
    proxy = await chat_rung(max_concurrency=2)
    await asyncio.gather(*(proxy.ask(a=NOUL, b=NOUL, c=NOUL) for _ in range(2)))
    assert (local.calls, local.most_active) == (6, 2)


async def test_a_chat_flagship_gets_neither_the_callers_key_nor_their_other_fields(serve, local, flagship):
    local.reply, flagship.reply = answering(leak=noul(0.5)), first_token(No=0.95, Yes=0.05)
    proxy = await serve(two_rungs("systemone", local, flagship, {"band": [0.2, 0.8]}, flagship_options=CHAT))
    result = await proxy.post("/v1/systemone", question_request() | {"n": 50, "metadata": {}})
    assert (result.outcome, result.json["answers"]["leak"]["noul"]) == ("escalated", pytest.approx(0.05))
    assert not flagship.last.body.keys() & {"n", "metadata", "state"}
    assert KEY not in repr(flagship.last)


async def test_a_chat_flagships_error_is_relayed(serve, local, flagship):
    local.reply, flagship.reply = answering(leak=noul(0.5)), Status(429, headers={"retry-after": "3"})
    result = await (await serve(two_rungs("systemone", local, flagship, flagship_options=CHAT))).ask()
    assert (result.status, result.headers["retry-after"]) == (429, "3")


@pytest.mark.slow
async def test_an_embedded_model_answers_questions_as_a_rung_and_as_the_flagship(serve):
    backends = {
        size: {"api": "embedded", "model": f"HuggingFaceTB/SmolLM2-{size}-Instruct"} for size in ("135M", "360M")
    }
    gate = {"band": [0, 1], "min_confidence": 1}
    route = {"api": "systemone", "ladder": list(backends), "gate": gate, "deadline": 100}
    backends["135M"]["timeout"] = 50
    proxy = await serve({"backends": backends, "routes": {"main": route}})
    result = await proxy.ask(leak=NOUL, who=CHOICE)
    assert result.verdict == ("escalated", "in_band")
    assert 0 < result.json["answers"]["leak"]["noul"] < 1
    assert sum(result.json["answers"]["who"]["probabilities"].values()) == pytest.approx(1)
    assert result.json["usage"]["input_tokens"] > 100


@pytest.mark.parametrize("ending", ["error", "timeout"])
async def test_calls_made_before_a_failure_are_billed(chat_rung, local, ending):
    async def reply(body):
        if "Last?" not in body["messages"][-1]["content"]:
            return first_token(Yes=0.99)
        await asyncio.sleep(0.3 if ending == "error" else 60)
        return Status(500)

    local.reply = reply
    proxy = await chat_rung(price={"call": 1}, timeout=1)
    await proxy.ask(a=NOUL, b=NOUL, c=NOUL, leak=NOUL | {"instructions": "Last?"})
    # A call that was abandoned is charged for, and one that was refused is not.
    assert await proxy.metric("cascade_cost_usd_total", backend="local") == (3 if ending == "error" else 4)
    assert await proxy.metric("cascade_tokens_total", backend="local") >= 66


@pytest.mark.parametrize("field", ["assets", "images", "files"])
async def test_a_chat_flagship_does_not_answer_without_the_images(serve, local, flagship, field):
    flagship.reply = first_token(Yes=0.99)
    proxy = await serve(two_rungs("systemone", local, flagship, flagship_options=CHAT))
    result = await proxy.post("/v1/systemone", question_request() | {field: ["aGk="]})
    assert (result.status, result.reason, flagship.calls) == (400, "unsupported", 0)


async def test_markup_in_the_state_is_not_escaped_again_for_each_question(chat_rung, local):
    local.reply = first_token(Yes=0.99)
    proxy, began = await chat_rung(timeout=4), time.process_time()
    await proxy.ask("<b>" * 200_000, **{f"q{number}": NOUL for number in range(30)})
    assert (local.calls, "<" in local.last.body["messages"][-1]["content"]) == (30, False)
    assert time.process_time() - began < 2
