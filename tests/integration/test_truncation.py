"""Prompts that do not fit. Ollama cuts them and answers 200."""

import pytest

from tests.integration.conftest import WINDOW
from tests.support import replies

pytestmark = pytest.mark.integration

SHORT = {"temperature": 0, "response_format": replies.json_format(fruit={"enum": ["apple"]}), "max_tokens": 30}
TRUNCATED = ("escalated", "truncated")
with_and_without_context = pytest.mark.parametrize(
    "backend", [{}, {"context": WINDOW}, {"context": 8192}], ids=["no context", "true context", "too large a context"]
)


def tokens(count):
    """Digits are one token and one byte each, so no estimate from the size of the text can see that they overflow."""
    return "7" * count


def conversation(*sizes):
    return [{"role": ("user", "assistant")[turn % 2], "content": tokens(size)} for turn, size in enumerate(sizes)]


def tokens_read(ollama, messages):
    return ollama.chat(messages, max_tokens=1)["usage"]["prompt_tokens"]


@with_and_without_context
@pytest.mark.parametrize("stream", [False, True])
async def test_one_long_message(ollama, in_front_of, backend, stream):
    messages = conversation(WINDOW + 20)
    assert tokens_read(ollama, messages) == WINDOW
    proxy = await in_front_of(ollama, {"min_score": 1e-30}, **backend)
    assert (await proxy.chat(messages=messages, stream=stream, **SHORT)).verdict == TRUNCATED


@with_and_without_context
@pytest.mark.parametrize("sizes", [(WINDOW, 1, 1), (90, 1, 150, 1, 150)], ids=["most is dropped", "little is dropped"])
async def test_old_messages_that_are_dropped(ollama, in_front_of, backend, sizes):
    messages = conversation(*sizes)
    assert tokens_read(ollama, messages) == tokens_read(ollama, messages[1:]) < WINDOW - 30
    proxy = await in_front_of(ollama, **backend)
    assert (await proxy.chat(messages=messages, **SHORT)).verdict == TRUNCATED


async def test_a_dropped_part_of_the_only_message(ollama, in_front_of):
    messages = [{"role": "user", "content": [{"type": "text", "text": tokens(size)} for size in (WINDOW, 5)]}]
    assert tokens_read(ollama, messages) < 30
    assert (await (await in_front_of(ollama)).chat(messages=messages, **SHORT)).verdict == TRUNCATED


@with_and_without_context
async def test_a_conversation_that_just_fits_stays_local_even_from_the_prompt_cache(ollama, in_front_of, backend):
    proxy = await in_front_of(ollama, **backend)
    messages = [{"role": "system", "content": "Be brief."}, *conversation(10, 1, 150, 1, 150)]
    results = [await proxy.chat(messages=messages, **SHORT) for _ in range(2)]
    assert [result.outcome for result in results] == ["local", "local"]
    assert results[0].json["usage"]["prompt_tokens"] == results[1].json["usage"]["prompt_tokens"] > WINDOW - 70


async def test_an_answer_that_pushes_the_prompt_out(ollama, in_front_of):
    messages = conversation(WINDOW - 12)
    assert tokens_read(ollama, messages) < WINDOW
    assert (await (await in_front_of(ollama)).chat(messages=messages, **SHORT)).verdict == TRUNCATED


async def test_a_long_text_completion(ollama, in_front_of):
    body = {"model": "big", "prompt": tokens(WINDOW + 20), "max_tokens": 2}
    assert (await (await in_front_of(ollama)).post("/v1/completions", body)).verdict == TRUNCATED


async def test_a_long_system_one_state(ollama, in_front_of, flagship):
    flagship.reply = replies.answering(leak=replies.noul(1.0))
    proxy = await in_front_of(ollama, {"band": [0.5, 0.5]}, api="systemone", params={"max_tokens": 2})
    assert (await proxy.ask(tokens(WINDOW))).verdict == TRUNCATED


async def test_llama_server_refuses_what_does_not_fit(llama_server, in_front_of):
    result = await (await in_front_of(llama_server)).chat(tokens(600))
    assert result.verdict == ("escalated", "backend_refused")
