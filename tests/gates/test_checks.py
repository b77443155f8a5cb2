import asyncio
import json
import threading

import pytest

from cascadegate.errors import ConfigError
from cascadegate.gates.quotes.check import QuotesCheck
from tests.support.proxy import eventually
from tests.support.replies import (
    CHOICE,
    NOUL,
    answering,
    calling,
    choice,
    completion,
    noul,
    streamed_text,
    tool,
    tool_call,
)

DOCUMENT = "[a1] Total due: 120.50"
QUOTES = {"quotes": {"path": "$.quote", "value": "total", "id": "source"}}


def cited(quote="total due: 120.50", total=120.5, source="a1"):
    return json.dumps({"quote": quote, "total": total, "source": source})


def only(*checks):
    return {"checks": list(checks), "min_score": 0}


CASES = [
    ({"schema": {"type": "object", "required": ["a"]}}, '{"a": 1}', '{"b": 1}', "schema"),
    ({"schema": {}}, "{}", "```json\n{}\n```", "schema"),
    ({"regex": r"^\d+$"}, "42", "about 42", "regex"),
    ({"regex": {"must_match": "x", "must_not_match": "TODO"}}, "x = 1", "x = TODO", "regex"),
    ({"python": "tests.gates.hooks:echo"}, "true", "false", "python"),
    ({"python": "tests.gates.hooks:echo"}, "true", "not JSON", "gate_error"),
    (QUOTES, cited(), cited(quote="Amount: 120.50"), "quote"),
    (QUOTES, f"```json\n{cited()}\n```", cited(total=120), "quote_value"),
    (QUOTES, cited(), cited(source="a2"), "citation"),
]


@pytest.mark.parametrize(("check", "good", "bad", "reason"), CASES)
async def test_a_failed_check_escalates_and_is_named_in_header_log_and_metrics(
    chat_proxy, local, flagship, check, good, bad, reason
):
    proxy = await chat_proxy(only(check))
    local.reply = flagship.reply = completion(good)
    assert (await proxy.chat(DOCUMENT)).verdict == ("local", None)

    local.reply = completion(bad)
    result = await proxy.chat(DOCUMENT)
    assert (result.verdict, result.text) == (("escalated", reason), good)
    (line,) = await eventually(lambda: [line for line in proxy.log if line["request_id"] == result.id])
    assert line["escalations"] == [{"backend": "local", "reason": reason, "items": 1}]
    assert await proxy.metric("cascade_escalations_total", backend="local", reason=reason) == 1

    flagship.reply = completion(bad)
    for stream in (False, True):
        result = await proxy.chat(DOCUMENT, stream=stream)
        assert (result.status, result.verdict) == (422, ("not_answered", reason))
        assert result.json["error"]["code"] == "not_answered"
        assert f"local: {reason}; flagship: {reason}" in result.json["error"]["message"]


async def test_a_flagship_stream_that_passes_is_delivered_without_the_rejected_answer(chat_proxy):
    proxy = await chat_proxy(only({"regex": "flagship"}))
    result = await proxy.chat(stream=True)
    assert streamed_text(result.content) == "flagship answer"


async def test_a_failure_after_the_headers_have_gone_is_an_error_frame(chat_proxy, flagship, monkeypatch):
    monkeypatch.setattr("cascadegate.server.exchange.KEEP_ALIVE_SECONDS", 0.02)
    flagship.delay = 0.2
    result = await (await chat_proxy(only({"regex": "never"}))).chat(stream=True)
    assert (result.status, streamed_text(result.content)) == (200, "")
    assert b'"code":"not_answered"' in result.content


async def test_every_choice_must_pass(chat_proxy, local):
    local.reply = completion("good answer")
    local.reply["choices"].append(completion("bad answer")["choices"][0] | {"index": 1})
    proxy = await chat_proxy(only({"regex": {"must_not_match": "bad"}}))
    assert (await proxy.chat(n=2)).verdict == ("escalated", "regex")


async def test_barred_words_beside_a_tool_call_are_caught(chat_proxy, local):
    local.reply = completion("the password is", finish="tool_calls", tool_calls=[tool_call()])
    proxy = await chat_proxy(only({"regex": {"must_not_match": "password"}}))
    assert (await proxy.chat(tools=[tool()], tool_choice="required")).verdict == ("escalated", "regex")


async def test_quotes_in_tool_arguments_are_checked(chat_proxy, local, flagship):
    local.reply = flagship.reply = calling(tool_call("save", cited()))
    request = {"tools": [tool("save", quote={"type": "string"})], "tool_choice": "required"}
    proxy = await chat_proxy(only(QUOTES))
    assert (await proxy.chat(DOCUMENT, **request)).outcome == "local"
    local.reply = calling(tool_call("save", cited()), tool_call("save", cited(total=7), id="call_2"))
    assert (await proxy.chat(DOCUMENT, **request)).verdict == ("escalated", "quote_value")


async def test_only_user_and_tool_messages_can_be_quoted(chat_proxy, local, flagship):
    local.reply = flagship.reply = completion(cited())
    proxy = await chat_proxy(only(QUOTES))
    statuses = {}
    for role in ("system", "assistant", "user", "tool"):
        messages = [{"role": role, "content": [{"type": "text", "text": DOCUMENT}]}, {"role": "user", "content": "Go"}]
        statuses[role] = (await proxy.chat(messages=messages)).status
    assert statuses == {"system": 422, "assistant": 422, "user": 200, "tool": 200}


async def test_quotes_are_checked_on_the_completions_and_responses_apis(chat_proxy, local):
    proxy = await chat_proxy(only(QUOTES))
    local.reply = completion(cited())
    assert (await proxy.post("/v1/responses", {"model": "big", "input": DOCUMENT, "store": False})).outcome == "local"
    local.reply = {"model": "small", "choices": [{"index": 0, "text": cited(), "finish_reason": "stop"}]}
    assert (await proxy.post("/v1/completions", {"model": "big", "prompt": DOCUMENT})).outcome == "local"


async def test_other_requests_are_served_while_a_long_document_is_searched(chat_proxy, local, monkeypatch):
    entered, leave, search = threading.Event(), threading.Event(), QuotesCheck.failure

    def held_up(*arguments):
        entered.set()
        assert leave.wait(10)
        return search(*arguments)

    monkeypatch.setattr(QuotesCheck, "failure", held_up)
    local.reply = completion(cited())
    proxy = await chat_proxy(only(QUOTES))
    slow = asyncio.create_task(proxy.chat("word " * 20_000 + DOCUMENT))
    await eventually(entered.is_set)
    assert (await proxy.get("/healthz")).status == 200
    leave.set()
    assert (await slow).outcome == "local"


async def test_checks_hold_each_question_apart(question_proxy, local, flagship):
    local.reply = answering(leak=noul(0.99), who=choice(fitter=1.0, plumber=0.0))
    flagship.reply = answering(who=choice(fitter=0.0, plumber=1.0))
    proxy = await question_proxy(only({"schema": {"properties": {"choice": {"const": "plumber"}}}}))
    result = await proxy.ask(leak=NOUL, who=CHOICE)
    assert result.verdict == ("partial", "schema")
    assert list(flagship.last.body["questions"]) == ["who"]


async def test_cheap_checks_run_first_whatever_their_order_in_the_config(chat_proxy, local, flagship, stub):
    webhook = await stub({"pass": True})
    local.reply, flagship.reply = completion("prose"), completion(cited())
    proxy = await chat_proxy(only({"webhook": webhook.url}, QUOTES, {"regex": "total"}))
    assert (await proxy.chat(DOCUMENT)).reason == "regex"
    assert [one.body["text"] for one in webhook.received] == [cited()]


@pytest.mark.parametrize(
    ("check", "message"),
    [
        ({"quotes": "$.fields[*"}, "quotes.path: is not a valid JSONPath"),
        ({"quotes": "fields"}, "quotes.path: is not a valid JSONPath"),
        ({"quotes": {"path": "$.q", "value": "$.v"}}, "quotes.value: must be the name of a key"),
        ({"quotes": {"path": "$.q", "id_pattern": "x"}}, "quotes: id_pattern has no effect without id"),
        ({"schema": {"type": "thing"}}, "schema: is not a valid JSON Schema"),
        ({"regex": "("}, "regex.must_match: is not a valid regular expression"),
        ({"regex": {}}, "regex: needs must_match or must_not_match"),
        ({"python": "tests.gates.hooks:absent"}, "python: cannot import"),
        ({"python": "tests.gates.hooks:seen"}, "python: tests.gates.hooks:seen is not a function"),
        ({"webhook": {"url": "http://127.0.0.1:1", "api_key_env": "CASCADE_UNSET"}}, "webhook: the variable"),
    ],
)
async def test_a_bad_check_is_a_config_error_with_its_path(chat_proxy, check, message):
    with pytest.raises(ConfigError) as raised:
        await chat_proxy(only({"regex": "x"}, check))
    assert str(raised.value).startswith(f"routes.main.gate.checks.1.{message}")
