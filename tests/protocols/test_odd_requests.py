"""Requests that break the API's schema in ways that a flagship may forgive."""

import codecs
import json

import pytest

from tests.support.replies import chat_request, response

JSON = {"content-type": "application/json"}


@pytest.mark.parametrize(
    "odd", [{"n": 1.0}, {"stream_options": []}, {"tools": {}}, {"tools": 1}, {"response_format": "json"}], ids=str
)
async def test_an_optional_field_of_an_odd_type_goes_to_the_flagship(chat_proxy, flagship, odd):
    result = await (await chat_proxy()).chat(**odd)
    assert (result.status, result.reason) == (200, "unsupported")
    assert flagship.last.body == chat_request(**odd)


async def test_an_odd_text_format_goes_to_the_flagship(chat_proxy, flagship):
    flagship.reply = response()
    result = await (await chat_proxy()).post(
        "/v1/responses", {"model": "big", "input": "a", "text": {"format": "json"}}
    )
    assert (result.status, result.reason) == (200, "unsupported")


async def test_half_an_emoji_reads_as_a_replacement_character(chat_proxy, local, flagship):
    proxy, text = await chat_proxy(), "\ude00 😀 \\ud83d \ud83d"
    assert (await proxy.chat(text)).outcome == "local"
    assert local.last.body["messages"][0]["content"] == "\ufffd 😀 \\ud83d \ufffd"
    await proxy.chat(text, headers={"x-cascade-start": "flagship"})
    assert flagship.last.body == chat_request(text)


async def test_a_byte_order_mark_is_skipped(chat_proxy):
    content = codecs.BOM_UTF8 + json.dumps(chat_request()).encode()
    result = await (await chat_proxy()).request("POST", "/v1/chat/completions", data=content, headers=JSON)
    assert result.outcome == "local"


async def test_a_garbled_multipart_header_is_refused(question_proxy):
    headers = {"content-type": "multipart/form-data; boundary*=a; boundary*0*=b"}
    result = await (await question_proxy()).request("POST", "/v1/systemone", data=b"--a", headers=headers)
    assert result.status == 400
