"""When the proxy asks Ollama about its window. The integration tests show what the real server answers."""

import pytest

from tests.support.replies import completion

LONG_TALK = [{"role": role, "content": "x" * 900} for role in ("user", "assistant", "user")]


def ollama(read, window=None, read_with_marker=0):
    def reply(body):
        if body is None:
            return {"models": [{"name": "small:latest", "context_length": window}]} if window else {}
        count = read_with_marker if body.get("_debug_render_only") else read
        return completion(model="small", tokens=(count, 2)) | {"system_fingerprint": "fp_ollama"}

    return reply


async def test_another_server_gets_no_extra_request(chat_proxy, local):
    local.reply = completion(tokens=(700, 2))
    assert (await (await chat_proxy()).chat(messages=LONG_TALK)).outcome == "local"
    assert local.calls == 1


async def test_a_small_prompt_costs_no_extra_request(chat_proxy, local):
    local.reply = ollama(20)
    assert (await (await chat_proxy()).chat("word " * 5000)).outcome == "local"
    assert local.calls == 1


async def test_a_conversation_far_inside_the_window_costs_one_look_at_the_window(chat_proxy, local):
    local.reply = ollama(700, window=4096)
    proxy = await chat_proxy()
    assert [(await proxy.chat(messages=LONG_TALK)).outcome for _ in range(2)] == ["local", "local"]
    assert [one.path for one in local.received] == ["/v1/chat/completions", "/api/ps", "/v1/chat/completions"]


@pytest.mark.parametrize(("read_with_marker", "reason"), [(700, "truncated"), (715, None)])
async def test_a_version_that_tells_neither_window_nor_prompt_is_judged_by_its_count(
    chat_proxy, local, read_with_marker, reason
):
    local.reply = ollama(700, read_with_marker=read_with_marker)
    assert (await (await chat_proxy()).chat(messages=LONG_TALK)).reason == reason
