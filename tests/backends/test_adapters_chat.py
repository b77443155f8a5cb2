"""A System One model that fills in a chat request's enum and boolean fields."""

import json

import pytest

from tests.support.replies import answering, choice, json_format, noul, streamed_text, tool
from tests.support.stub import Status

FIELDS = {"spam": {"type": "boolean", "description": "Is it spam?"}, "team": {"enum": ["sales", "support"]}}
FORMAT = json_format(**FIELDS)
FILLED = {"spam": False, "team": "support"}


@pytest.fixture
def question_rung(chat_proxy, local):
    local.reply = answering(spam=noul(0.1), team=choice(sales=0.1, support=0.9))
    return lambda min_score=0.8, **options: chat_proxy(
        {"min_score": min_score}, local_options={"api": "systemone"} | options
    )


async def test_each_field_becomes_a_question_about_the_users_text(question_rung, local):
    proxy = await question_rung(model="jev-small", system="We sell pumps.", params={"strict": True})
    result = await proxy.chat("My pump leaks", response_format=FORMAT)
    assert (result.outcome, json.loads(result.text)) == ("local", FILLED)
    assert local.last.body == {
        "model": "jev-small",
        "state": "My pump leaks",
        "questions": {
            "spam": {"type": "noul", "instructions": "We sell pumps.\nIs it spam?"},
            "team": {
                "type": "choice",
                "instructions": "We sell pumps.\nteam",
                "criteria": {"sales": None, "support": None},
            },
        },
        "strict": True,
    }


async def test_the_score_is_the_chance_that_every_field_is_right(question_rung):
    assert (await (await question_rung(0.82)).chat(response_format=FORMAT)).verdict == ("escalated", "low_score")


async def test_the_answer_can_be_streamed(question_rung):
    result = await (await question_rung()).chat(response_format=FORMAT, stream=True)
    assert json.loads(streamed_text(result.content)) == FILLED


async def test_a_forced_tool_is_called(question_rung):
    forced = {"type": "function", "function": {"name": "route"}}
    result = await (await question_rung()).chat(tools=[tool("route", **FIELDS), tool()], tool_choice=forced)
    (call,) = result.json["choices"][0]["message"]["tool_calls"]
    assert (call["function"]["name"], json.loads(call["function"]["arguments"])) == ("route", FILLED)
    assert call["id"]


async def test_references_nulls_and_numbers_keep_their_json_values(question_rung, local):
    local.reply = answering(level=choice(**{"1": 0.0, "2": 1.0, "None": 0.0}))
    wanted = json_format(level={"anyOf": [{"$ref": "#/$defs/Level"}, {"type": "null"}]})
    wanted["json_schema"]["schema"]["$defs"] = {"Level": {"enum": [1, 2]}}
    assert json.loads((await (await question_rung()).chat(response_format=wanted)).text) == {"level": 2}


async def test_any_other_request_passes_the_rung_by(question_rung, local):
    proxy = await question_rung()
    for fields in (
        {},
        {"response_format": {"type": "json_object"}},
        {"response_format": json_format(**FIELDS, note={"type": "string"})},
        {"response_format": json_format(code={"enum": [1, "1"]})},
        {"response_format": FORMAT, "n": 2},
        {"tools": [tool("route", **FIELDS)]},
    ):
        assert ((await proxy.chat(**fields)).reason, local.calls) == ("unsupported", 0)


async def test_a_missing_answer_a_cut_state_or_an_error_escalates(question_rung, local):
    proxy = await question_rung()
    cut = answering(usage={"truncated": True}, spam=noul(0.0), team=choice(sales=0.0, support=1.0))
    for local.reply, reason in [
        (answering(spam=noul(0.0)), "invalid_answer"),
        (cut, "truncated"),
        (Status(500), "backend_error"),
    ]:
        assert (await proxy.chat(response_format=FORMAT)).verdict == ("escalated", reason)


@pytest.mark.parametrize("repeated", ["system", "reference"])
async def test_text_that_every_field_would_repeat_is_not_multiplied(question_rung, local, repeated):
    text = "x" * 100_000
    wanted = json_format(**{f"f{number}": {"$ref": "#/$defs/Kind"} for number in range(200)})
    wanted["json_schema"]["schema"]["$defs"] = {"Kind": {"enum": ["a", text if repeated == "reference" else "b"]}}
    messages = [{"role": "system", "content": text if repeated == "system" else ""}, {"role": "user", "content": "Hi"}]
    result = await (await question_rung()).chat(messages=messages, response_format=wanted)
    assert (result.text, result.reason, local.calls) == ("flagship answer", "truncated", 0)
