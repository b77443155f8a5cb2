import asyncio
import gzip
import json

import pytest

from cascadegate.compression import zstd
from tests.support.proxy import eventually, two_rungs
from tests.support.replies import CHOICE, NOUL, SCORE, answering, chat_request, completion, noul, question_request

CHAT, QUESTIONS = "/v1/chat/completions", "/v1/systemone"


@pytest.fixture
def start(serve, local, flagship):
    def start(**limits):
        config = two_rungs("chat", local, flagship, {"min_score": 0.9}, models=["big"], top={"limits": limits})
        config["backends"]["judge"] = {"api": "systemone", "url": local.url}
        config["routes"]["questions"] = {"api": "systemone", "models": ["jev-*"], "ladder": ["judge"]}
        return serve(config)

    return start


def raw(proxy, path, content, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return proxy.request("POST", path, data=content, headers={"content-type": "application/json", **headers})


async def test_a_bad_chat_request_gets_openais_error_shape_and_reaches_no_backend(start, local, flagship):
    proxy = await start()
    for content, status, cause in [
        (b'{"model": "big", ', 400, "not valid JSON"),
        (b"\xff\xfe", 400, "not valid JSON"),
        (b"", 400, "not valid JSON"),
        (b"[]", 400, "must be an object"),
        ({"model": "big"}, 400, "messages: is required"),
        ({"messages": chat_request()["messages"]}, 400, "model: is required"),
        (chat_request(messages=[]), 400, "must not be empty"),
        (chat_request(messages=["hi"]), 400, "messages.0: must be an object"),
        (chat_request(messages=[{"content": "hi"}]), 400, "messages.0.role: is required"),
        (chat_request(stream="yes"), 400, "stream: must be true or false"),
        (chat_request(model="m" * 1000), 400, "at most 256"),
        (chat_request(model="unknown"), 404, "Models: big"),
    ]:
        result = await raw(proxy, CHAT, content if isinstance(content, bytes) else json.dumps(content))
        assert (result.status, set(result.json["error"])) == (status, {"message", "type", "param", "code"})
        assert cause in result.json["error"]["message"]
    assert local.calls + flagship.calls == 0
    assert await proxy.metric("cascade_refused_total") == 12


async def test_a_bad_question_gets_typesafes_error_shape_and_reaches_no_backend(start, local):
    proxy = await start()
    for body, location in [
        ({"model": "jev-latest", "questions": {"leak": NOUL}}, ["state"]),
        (question_request(None), ["state"]),
        (question_request() | {"questions": {}}, ["questions"]),
        (question_request(leak={"instructions": "?"}), ["questions", "leak", "type"]),
        (question_request(leak={"type": "boolean"}), ["questions", "leak", "type"]),
        (question_request(crew=CHOICE | {"criteria": {}}), ["questions", "crew", "criteria"]),
        (question_request(risk=SCORE | {"criteria": {"0": "low"}}), ["questions", "risk", "criteria"]),
        (question_request(risk=SCORE | {"criteria": ["low", None]}), ["questions", "risk", "criteria", 1]),
    ]:
        result = await proxy.post(QUESTIONS, body)
        assert (result.status, result.json["detail"][0]["loc"]) == (422, ["body", *location])
    unknown = await proxy.ask(model="other")
    assert (unknown.status, unknown.json["detail"]["error_type"]) == (404, "model_not_found")
    assert unknown.headers["x-typesafe-request-id"]
    assert local.calls == 0


@pytest.mark.parametrize(("encoding", "compress"), [("gzip", gzip.compress), ("zstd", zstd.compress)])
async def test_a_compressed_body_is_decoded_and_limited_after_decoding_too(start, local, encoding, compress):
    local.reply = answering(leak=noul(0.9))
    proxy = await start(body_bytes=1_000_000)
    for size, status in [(2000, 200), (900_000, 200), (1_000_001, 413)]:
        content = compress(json.dumps(question_request("x" * size)).encode())
        assert (await raw(proxy, QUESTIONS, content, content_encoding=encoding)).status == status
    assert (local.calls, len(local.last.body["state"])) == (2, 900_000)
    assert "content-encoding" not in local.last.headers
    assert (await raw(proxy, QUESTIONS, compress(b"{}" * 50)[:-6], content_encoding=encoding)).status == 400
    garbled = compress(b"{}" * 50)[:10] + b"\xff" * 100
    assert (await raw(proxy, QUESTIONS, garbled, content_encoding=encoding)).status == 400
    assert (await raw(proxy, QUESTIONS, b"{}", content_encoding=f"{encoding}, {encoding}")).status == 415


async def test_a_body_over_the_limit_is_refused_whether_or_not_it_states_its_length(start, local):
    async def chunks():
        for _ in range(20):
            yield b" " * 100

    proxy = await start(body_bytes=1000)
    assert (await proxy.chat("x" * 1000)).json["error"]["code"] == "body_too_large"
    assert (await raw(proxy, CHAT, chunks())).status == 413
    assert local.calls == 0


async def test_nesting_is_limited_and_brackets_in_text_do_not_count(start):
    def nested(depth):
        return json.dumps(chat_request())[:-1] + f', "x": {"[" * (depth - 1)}{"]" * (depth - 1)}}}'

    proxy = await start(json_depth=10)
    assert [(await raw(proxy, CHAT, nested(depth))).status for depth in (10, 11, 100_000)] == [200, 400, 400]
    assert (await proxy.chat("[" * 1000)).status == 200


async def test_the_number_of_questions_is_limited(start):
    result = await (await start(questions=2)).ask(a=NOUL, b=NOUL, c=NOUL)
    assert (result.status, result.json["detail"]["error_type"]) == (413, "too_many_questions")


async def test_a_reply_over_the_limit_escalates(start, local):
    local.reply = completion("x" * 5000)
    proxy = await start(reply_bytes=4000)
    assert [(await proxy.chat(stream=stream)).reason for stream in (False, True)] == ["bad_reply"] * 2


async def test_requests_past_the_limit_in_flight_are_refused_at_once(start, local):
    local.delay = 60
    proxy = await start(in_flight=2)
    held = [asyncio.create_task(proxy.chat()) for _ in range(2)]
    await eventually(lambda: local.active == 2)
    result = await proxy.chat()
    assert (result.status, result.headers["retry-after"]) == (503, "1")
    assert (await proxy.get("/healthz")).status == 200
    for request in held:
        request.cancel()
    await eventually(lambda: proxy.cascade.in_flight == 0)


async def test_a_base_url_with_v1_twice_or_not_at_all_works(start):
    proxy = await start()
    for path in ("/v1/v1/chat/completions", "/chat/completions", "/v1//chat/completions/"):
        assert (await proxy.post(path, chat_request())).text == "local answer"
    assert (await proxy.get("/v1/v1/models")).json["data"]
    assert (await proxy.get(QUESTIONS)).status == 405
    assert (await proxy.get("/nowhere")).json["error"]["code"] == "not_found"
