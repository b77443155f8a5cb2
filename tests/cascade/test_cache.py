import asyncio

import pytest

from tests.support.proxy import eventually
from tests.support.replies import (
    CHOICE,
    NOUL,
    UNSURE,
    answering,
    chat_request,
    choice,
    chunk,
    completion,
    event,
    noul,
    streamed_text,
)
from tests.support.stub import Events, Status

CACHE = {"ttl": 60}


@pytest.fixture(autouse=True)
def _escalating(local):
    local.reply = completion("local answer", UNSURE)


async def test_nothing_is_cached_unless_the_route_says_so(chat_proxy, flagship):
    proxy = await chat_proxy()
    assert [(await proxy.chat()).outcome for _ in range(2)] == ["escalated"] * 2


@pytest.mark.parametrize("first_streamed", [False, True])
async def test_a_repeat_is_served_from_the_cache_streamed_or_not(chat_proxy, local, flagship, first_streamed):
    proxy = await chat_proxy(cache=CACHE)
    await proxy.chat(stream=first_streamed)
    plain, streamed = await proxy.chat(), await proxy.chat(stream=True)
    assert (plain.text, streamed_text(streamed.content)) == ("flagship answer", "flagship answer")
    assert (plain.outcome, streamed.outcome, local.calls, flagship.calls) == ("cached", "cached", 1, 1)


async def test_another_key_or_another_request_misses(chat_proxy):
    proxy = await chat_proxy(cache=CACHE)
    await proxy.chat()
    others = [proxy.chat(key="other"), proxy.chat(key=None), proxy.chat(temperature=0.5), proxy.chat("Spain?")]
    assert {result.outcome for result in await asyncio.gather(*others)} == {"escalated"}


async def test_questions_are_cached_singly_and_option_order_counts(question_proxy, local):
    crew = choice(fitter=0.9, plumber=0.1)
    local.reply = answering(leak=noul(0.9), crew=crew, flipped=crew)
    proxy = await question_proxy(cache=CACHE)
    await proxy.ask(crew=CHOICE)
    flipped = CHOICE | {"criteria": dict(reversed(CHOICE["criteria"].items()))}
    result = await proxy.ask(leak=NOUL, crew=CHOICE, flipped=flipped)
    assert list(local.last.body["questions"]) == ["leak", "flipped"]
    assert list(result.json["answers"]) == ["leak", "crew", "flipped"]
    again = await proxy.ask(crew=CHOICE, leak=NOUL)
    assert (again.outcome, again.json["usage"]["input_tokens"], again.json["model"]) == ("cached", 0, "stub")


async def test_one_ids_looser_bar_does_not_answer_for_another_id(question_proxy, local, flagship):
    local.reply, flagship.reply = answering(lax=noul(0.85), strict=noul(0.85)), answering(strict=noul(0.01))
    proxy = await question_proxy({"band": [0.2, 0.8], "questions": {"strict": {"band": [0.05, 0.95]}}}, cache=CACHE)
    await proxy.ask(lax=NOUL)
    assert (await proxy.ask(strict=NOUL)).json["answers"]["strict"]["noul"] == 0.01


async def test_identical_requests_in_flight_are_merged(chat_proxy, flagship):
    flagship.delay = 0.3
    proxy = await chat_proxy(cache=CACHE)
    results = await asyncio.gather(*(proxy.chat() for _ in range(10)))
    assert ({result.text for result in results}, flagship.calls) == ({"flagship answer"}, 1)


async def test_followers_are_served_when_the_leader_leaves(chat_proxy, flagship):
    flagship.delay = 60
    proxy = await chat_proxy(cache=CACHE)
    leader = asyncio.create_task(proxy.chat())
    await eventually(lambda: flagship.active)
    follower = asyncio.create_task(proxy.chat())
    await eventually(lambda: proxy.cascade.in_flight == 2)
    flagship.delay = 0
    leader.cancel()
    assert (await follower).text == "flagship answer"


async def test_errors_and_fallbacks_are_not_cached(chat_proxy, flagship):
    proxy = await chat_proxy(cache=CACHE, on_flagship_error="local")
    flagship.reply = Status(500)
    assert (await proxy.chat()).text == "local answer"
    flagship.reply = completion("flagship answer")
    assert (await proxy.chat()).text == "flagship answer"


async def test_the_start_header_replaces_the_cached_answer(chat_proxy, local):
    local.reply = completion("local answer")
    proxy = await chat_proxy(cache=CACHE)
    await proxy.chat()
    assert (await proxy.chat(headers={"x-cascade-start": "flagship"})).text == "flagship answer"
    assert (await proxy.chat()).text == "flagship answer"


@pytest.mark.parametrize("cache", [{"ttl": 0.01}, {"ttl": 60, "max_bytes": 10}])
async def test_age_and_size_end_an_entry(chat_proxy, cache):
    proxy = await chat_proxy(cache=cache)
    await proxy.chat()
    await asyncio.sleep(0.02)
    assert (await proxy.chat()).outcome == "escalated"


async def test_hits_are_not_evidence(chat_proxy, local, flagship):
    local.reply = flagship.reply
    proxy = await chat_proxy({}, cache=CACHE)
    await proxy.cascade.recall((await proxy.chat()).id)
    for _ in range(5):
        await proxy.chat()
    (task,) = proxy.cascade.tasks
    assert task.summary.items == 1


@pytest.mark.parametrize("place", ["query", "api-key", "x-goog-api-key", "openai-project"])
async def test_a_key_counts_wherever_the_flagship_may_read_it(chat_proxy, place):
    """Some SDKs send a fixed bearer token, and the real key beside it."""
    proxy = await chat_proxy(cache=CACHE)

    async def outcome(key):
        options = {"params": {"key": key}} if place == "query" else {"headers": {place: key}}
        return (await proxy.post("/v1/chat/completions", chat_request(), key="unused", **options)).outcome

    assert [await outcome(key) for key in ("one", "two", "one")] == ["escalated", "escalated", "cached"]


async def test_a_follower_keeps_half_its_deadline_when_the_leader_hangs(chat_proxy, flagship):
    flagship.reply = Events([event(chunk({"content": "Hm"})), 0.5] * 20)
    proxy = await chat_proxy(cache=CACHE, deadline=2)
    leader = asyncio.create_task(proxy.chat(stream=True))
    await eventually(lambda: flagship.active)
    flagship.reply = completion("flagship answer")
    follower = await proxy.chat()
    leader.cancel()
    assert (follower.status, follower.text) == (200, "flagship answer")
