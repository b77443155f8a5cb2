import asyncio
import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cascadegate.protocols import sse
from cascadegate.protocols.chat.chunks import ChunkAssembler, as_events
from cascadegate.protocols.stream import Stream
from cascadegate.server import exchange
from tests.support.proxy import eventually
from tests.support.replies import (
    SURE,
    UNSURE,
    as_stream,
    calling,
    chat_request,
    chunk,
    completion,
    event,
    events_in,
    streamed_text,
    tool,
    tool_call,
)
from tests.support.stub import Events, Status

DONE = event("[DONE]")
AWKWARD = "a\u2028b\u2029 é 漢字 🙂 data: [DONE]\n\n"


@pytest.fixture
def escalating(local):
    local.reply = completion("local answer", UNSURE)


def cut(content, places):
    return [content[start:end] for start, end in itertools.pairwise([0, *places, None])]


def assembled(content):
    assembler = ChunkAssembler()
    for one in sse.events_in(content)[:-1]:
        assembler.add(json.loads(sse.data_of(one)))
    return assembler.result()


@given(st.lists(st.text(), min_size=1, max_size=6), st.sampled_from([b"\n", b"\r\n", b"\r"]), st.data())
def test_a_stream_cut_at_any_bytes_gives_the_same_events(texts, newline, data):
    content = b"".join(b": comment\n\n" + event({"text": text}) for text in texts).replace(b"\n", newline)
    cuts = sorted(data.draw(st.lists(st.integers(0, len(content)))))
    events = [one for run in map(sse.EventBuffer().feed, cut(content, cuts)) for one in sse.events_in(run)]
    assert [json.loads(found)["text"] for one in events if (found := sse.data_of(one))] == texts


@given(st.lists(st.sampled_from([AWKWARD, '"usage": {', "word"]), min_size=1, max_size=150), st.data())
def test_a_relayed_stream_is_assembled_whole_and_loses_only_the_usage_that_was_hidden(texts, data):
    usage = {"prompt_tokens": 3, "completion_tokens": len(texts)}
    shown = [*(event(chunk({"content": text}) | {"usage": None}) for text in texts), event(chunk({}, "stop"))]
    content = b"".join([*shown, event({"choices": [], "usage": usage}), DONE])
    ends = list(itertools.accumulate(map(len, shown)))
    parts = iter(filter(None, cut(content, sorted(ends + data.draw(st.lists(st.integers(0, len(content))))))))

    async def read():
        return next(parts)

    async def relay():
        relayed = b""
        while events := await stream.read():
            relayed += events
        return relayed

    stream = Stream(read, lambda: None, ChunkAssembler(hide_usage=True))
    assert asyncio.run(relay()) == b"".join([*shown, DONE])
    reply = stream.assembler.result()
    assert (reply["choices"][0]["message"]["content"], reply["usage"]) == ("".join(texts), usage)


@given(st.text(min_size=1), st.text(min_size=1), st.lists(st.text(min_size=1), max_size=3), st.booleans())
def test_streamed_and_unstreamed_replies_agree(text, reasoning, arguments, ours):
    calls = {"tool_calls": [tool_call(arguments=one, id=f"c{at}") for at, one in enumerate(arguments)]}
    reply = completion(text, reasoning=reasoning, **(calls if arguments else {})) | {"x_unknown": [1]}
    content = as_events(reply, usage=True) if ours else b"".join(as_stream(reply, usage=True))
    assert assembled(content) == reply


async def test_a_streaming_caller_sees_no_byte_of_a_rejected_answer(chat_proxy, local):
    local.reply = Events([event(chunk({"content": "secret"}, logprob=SURE)), event(chunk({}, "length")), DONE])
    result = await (await chat_proxy()).chat(stream=True)
    assert (streamed_text(result.content), result.reason) == ("flagship answer", "cut_off")
    assert b"secret" not in result.content


async def test_an_accepted_answer_is_streamed_with_its_unknown_fields_and_no_logprobs(chat_proxy, local):
    local.reply = completion(AWKWARD, reasoning="Let me see") | {"x_unknown": 1}
    result = await (await chat_proxy()).chat(stream=True)
    first = events_in(result.content)[0]
    assert (streamed_text(result.content), result.headers["content-type"]) == (AWKWARD, "text/event-stream")
    assert (first["x_unknown"], first["choices"][0]["delta"]["reasoning"]) == (1, "Let me see")
    assert first["choices"][0]["logprobs"] is None
    assert result.content.endswith(DONE)


async def test_the_flagships_events_come_out_as_they_went_in(chat_proxy, escalating, flagship):
    events = as_stream(completion(AWKWARD, None, reasoning_content="hm"))
    content = b"".join(events).replace(b"\n", b"\r\n")
    flagship.reply = Events([part for at in range(0, len(content), 37) for part in (content[at : at + 37], 0.001)])
    assert (await (await chat_proxy()).chat(stream=True)).content == b"".join(events)


async def test_the_flagship_streams_live(chat_proxy, escalating, flagship):
    flagship.reply = Events([event(chunk({"content": "first"})), 60])
    proxy = await chat_proxy()
    async with proxy.http.post(proxy.url + "/v1/chat/completions", json=chat_request(stream=True)) as response:
        assert b"first" in await response.content.readline()
        assert response.headers["x-cascade-outcome"] == "escalated"
    await eventually(lambda: flagship.cancelled)


UNFINISHED = [
    Events([event(chunk({"content": "Par"}, logprob=SURE))]),
    Events([event(chunk({"content": "Par"}, logprob=SURE)), DONE]),
    Events([event(chunk({"content": "Par"}, logprob=SURE)), b'data: {"choi', 0.05], abort=True),
]


@pytest.mark.parametrize(
    "reply",
    [
        *UNFINISHED,
        Events([event(chunk({"content": "Par"}, logprob=SURE)), event({"error": {"message": "oom"}}), DONE]),
        Events([event(chunk({"content": "Par"}, logprob=SURE)), event("{broken"), event(chunk({}, "stop")), DONE]),
    ],
)
async def test_a_local_stream_that_breaks_off_escalates(chat_proxy, local, reply):
    local.reply = reply
    assert streamed_text((await (await chat_proxy()).chat(stream=True)).content) == "flagship answer"


@pytest.mark.parametrize("reply", UNFINISHED)
async def test_a_flagship_stream_that_breaks_off_ends_in_an_error_frame(chat_proxy, escalating, flagship, reply):
    flagship.reply = reply
    proxy = await chat_proxy()
    result = await proxy.chat(stream=True)
    assert "broke off" in events_in(result.content)[-1]["error"]["message"]
    assert b'"stop"' not in result.content
    assert DONE not in result.content
    assert await proxy.metric("cascade_requests_total", outcome="not_answered") == 1


async def test_a_flagship_stream_that_stalls_ends_in_an_error_frame(chat_proxy, escalating, flagship):
    flagship.reply = Events([event(chunk({"content": "Par"})), 60])
    proxy = await chat_proxy(deadline=1)
    result = await proxy.chat(stream=True)
    assert events_in(result.content)[-1]["error"]["code"] == "timeout"
    await eventually(lambda: flagship.cancelled)
    assert (await eventually(lambda: proxy.log))[0]["reason"] == "timeout"


async def test_parallel_calls_that_all_have_index_zero_are_told_apart_by_id(chat_proxy, local):
    calls = [tool_call(id="a"), tool_call(id="b", arguments='{"city": "Rome"}')]
    pieces = [event(chunk({"tool_calls": [{"index": 0, **call}]})) for call in calls]
    local.reply = Events([*pieces, event(chunk({}, "tool_calls")), DONE])
    result = await (await chat_proxy({"min_score": 0, "local_tools": ["lookup"]})).chat(stream=True, tools=[tool()])
    served = events_in(result.content)[0]["choices"][0]["delta"]["tool_calls"]
    assert served == [call | {"index": index} for index, call in enumerate(calls)]


async def test_the_proxy_never_asks_for_logprobs_with_tools_in_a_stream(chat_proxy, local):
    local.reply = lambda body: Status(400) if body.get("stream") and body.get("logprobs") else calling(tool_call())
    result = await (await chat_proxy()).chat(stream=True, tools=[tool()], tool_choice="required")
    assert result.outcome == "local"


@pytest.mark.parametrize("rung", ["local", "flagship"])
@pytest.mark.parametrize("asked", [False, True])
async def test_the_usage_chunk_comes_only_when_asked_and_tokens_are_counted_either_way(chat_proxy, local, rung, asked):
    local.reply = completion("local answer", SURE if rung == "local" else UNSURE)
    proxy = await chat_proxy(flagship_options={"price": {"input": 1}})
    result = await proxy.chat(stream=True, **({"stream_options": {"include_usage": True}} if asked else {}))
    assert [one["usage"]["total_tokens"] for one in events_in(result.content) if not one["choices"]] == [22] * asked
    assert await proxy.metric("cascade_tokens_total", backend=rung) == 22


async def test_usage_is_read_from_any_chunk(chat_proxy, escalating, flagship):
    usage = {"prompt_tokens": 70, "completion_tokens": 7}
    flagship.reply = Events([event(chunk({"content": "x"}, usage=usage)), event(chunk({}, "stop", usage=None)), DONE])
    proxy = await chat_proxy()
    await proxy.chat(stream=True)
    assert await proxy.metric("cascade_tokens_total", backend="flagship") == 77


async def test_a_flagship_that_refuses_the_added_usage_option_is_asked_without_it(chat_proxy, escalating, flagship):
    refusal = Status(400, {"error": {"message": "Unknown parameter: stream_options"}})
    flagship.reply = lambda body: refusal if "stream_options" in body else completion("flagship answer")
    proxy = await chat_proxy(flagship_options={"price": {"input": 1}})
    assert streamed_text((await proxy.chat(stream=True)).content) == "flagship answer"


async def test_a_local_generation_is_stopped_once_the_gate_is_sure_to_reject_it(chat_proxy, local):
    local.reply = Events([event(chunk({"content": "Hm"}, logprob=UNSURE)), 60])
    result = await (await chat_proxy()).chat(stream=True)
    assert (streamed_text(result.content), result.reason) == ("flagship answer", "low_score")
    await eventually(lambda: local.cancelled)


async def test_a_slow_local_rung_is_stopped_early_for_callers_who_do_not_stream(chat_proxy, local):
    proxy = await chat_proxy()
    local.delay = 0.3
    await proxy.chat()
    local.delay, local.reply = 0, Events([event(chunk({"content": "Hm"}, logprob=UNSURE)), 60])
    result = await proxy.chat()
    assert (local.last.body["stream"], result.text) == (True, "flagship answer")


@pytest.mark.parametrize("fails", [False, True])
async def test_a_long_wait_sends_headers_and_comments_and_a_failure_is_then_an_error_frame(
    chat_proxy, local, flagship, monkeypatch, fails
):
    monkeypatch.setattr(exchange, "KEEP_ALIVE_SECONDS", 0.05)
    local.delay, local.reply = 0.5, completion("local answer", UNSURE if fails else SURE)
    flagship.reply = Status(429, {"error": {"message": "Slow down"}})
    result = await (await chat_proxy()).chat(stream=True)
    assert (result.status, result.outcome, result.headers["x-cascade-route"]) == (200, None, "main")
    assert result.content.startswith(sse.KEEP_ALIVE * 2)
    if fails:
        assert events_in(result.content) == [{"error": {"message": "Slow down"}}]
    else:
        assert streamed_text(result.content) == "local answer"


async def test_streams_in_parallel_each_get_their_own_answer(chat_proxy, local, flagship):
    local.reply = lambda body: completion(text := body["messages"][0]["content"], SURE if int(text) % 2 else UNSURE)
    flagship.reply = lambda body: completion(body["messages"][0]["content"])
    proxy = await chat_proxy()
    results = await asyncio.gather(*(proxy.chat(str(number), stream=True) for number in range(1000, 1060)))
    assert [streamed_text(result.content) for result in results] == [str(number) for number in range(1000, 1060)]


async def test_a_caller_who_stops_reading_does_not_keep_the_flagships_slot(chat_proxy, local, flagship, monkeypatch):
    monkeypatch.setattr(exchange, "KEEP_ALIVE_SECONDS", 0.2)
    local.reply = completion("local answer", UNSURE)
    flagship.reply = Events([event(chunk({"content": "x" * 100_000}))] * 300)
    proxy = await chat_proxy(deadline=2, flagship_options={"max_concurrency": 1})
    async with proxy.http.post(f"{proxy.url}/v1/chat/completions", json=chat_request(stream=True)):
        await eventually(lambda: not proxy.cascade.in_flight)
        flagship.reply = completion("flagship answer")
        assert (await proxy.chat()).text == "flagship answer"
