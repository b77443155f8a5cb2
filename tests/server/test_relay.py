import pytest
from aiohttp import FormData, web
from yarl import URL

from tests.support.proxy import KEY, eventually
from tests.support.replies import chat_request
from tests.support.stub import Events, Status


async def test_other_paths_go_to_the_flagship_on_the_callers_key(chat_proxy, local, flagship):
    flagship.reply = Status(201, {"id": "file-1"}, {"x-request-id": "upstream"})
    result = await (await chat_proxy()).request("DELETE", "/v1/files/file-1?purge=a%20b")
    assert (result.status, result.json, result.headers["x-request-id"]) == (201, {"id": "file-1"}, "upstream")
    assert (flagship.last.method, URL(flagship.last.path)) == ("DELETE", URL("/v1/files/file-1?purge=a+b"))
    assert (flagship.last.headers["authorization"], local.calls) == (f"Bearer {KEY}", 0)


async def test_an_upload_is_not_held_to_the_body_limit(chat_proxy, flagship):
    form = FormData()
    form.add_field("file", b"\x00\xff" * 100_000, filename="audio.wav")
    proxy = await chat_proxy(top={"limits": {"body_bytes": 1000}})
    assert (await proxy.request("POST", "/v1/audio/transcriptions", data=form)).status == 200
    assert b"\x00\xff" * 100_000 in flagship.last.content


async def test_on_the_proxys_key_only_stateless_paths_are_relayed(chat_proxy, flagship, monkeypatch):
    monkeypatch.setenv("FLAGSHIP_KEY", "own-secret")
    proxy = await chat_proxy(flagship_options={"api_key_env": "FLAGSHIP_KEY"})
    for path in ("/v1/files", "/v1/organization/admin_api_keys", "/v1/responses/resp_1", "/v1/chat/completions"):
        assert (await proxy.get(path)).status == 403
    async with proxy.http.get(URL(f"{proxy.url}/v1/models/%2e%2e/files", encoded=True)) as sneaky:
        assert sneaky.status == 400
    assert flagship.calls == 0
    assert (await proxy.post("/v1/embeddings", {"model": "small", "input": "x"})).status == 200
    assert flagship.last.headers["authorization"] == "Bearer own-secret"


async def test_a_key_goes_only_to_the_provider_that_the_request_is_for(serve, stub):
    first, second, typesafe = [await stub({}) for _ in range(3)]
    backends = {
        "first": {"api": "openai", "url": first.url},
        "second": {"api": "openai", "url": second.url},
        "typesafe": {"api": "systemone", "url": typesafe.url},
    }
    routes = {
        "questions": {"api": "systemone", "ladder": ["typesafe"]},
        "first": {"api": "chat", "models": ["a-*"], "ladder": ["first"]},
        "second": {"api": "chat", "models": ["b-*"], "ladder": ["second"]},
    }
    proxy = await serve({"backends": backends, "routes": routes})
    await proxy.post("/v1/embeddings", {"model": "b-embed"})
    await proxy.get("/v1/usage", headers={"x-typesafe-sdk": "python"})
    assert (await proxy.get("/v1/files")).status == 404
    assert (first.calls, second.calls, typesafe.calls) == (0, 1, 1)


@pytest.mark.parametrize("path", ["/v1/embeddings", "/v1/chat/completions"])
async def test_a_compressed_reply_arrives_with_no_stale_header(chat_proxy, flagship, path):
    flagship.reply = web.json_response({"data": "x" * 5000})
    flagship.reply.enable_compression(web.ContentCoding.gzip)
    body = {"model": "m", "messages": [{"role": "user", "content": "x"}]}
    result = await (await chat_proxy()).post(path, body, headers={"x-cascade-start": "flagship"})
    assert (result.json, result.headers.get("content-encoding")) == ({"data": "x" * 5000}, None)


async def test_a_relayed_stream_is_live(chat_proxy, flagship):
    flagship.reply = Events([b"data: first\n\n", 60])
    proxy = await chat_proxy()
    async with proxy.http.post(proxy.url + "/v1/audio/speech", json={}) as response:
        assert await response.content.readline() == b"data: first\n"


async def test_a_flagship_that_is_down_gives_502(chat_proxy, flagship):
    proxy = await chat_proxy()
    await flagship.stop()
    assert (await proxy.get("/v1/files")).status == 502


async def test_a_relayed_request_is_logged_without_its_path(chat_proxy):
    proxy = await chat_proxy()
    await proxy.get("/v1/files/private-name")
    (line,) = await eventually(lambda: proxy.log)
    assert (line["event"], line["status"], "private-name" in proxy.output) == ("relayed", 200, False)


@pytest.mark.parametrize("path", ["/v1/chat/completions", "/v1/embeddings"])
async def test_a_redirect_does_not_show_the_key_in_the_flagships_url(chat_proxy, flagship, path):
    flagship.reply = lambda _: Status(308, {"to": flagship.last.path}, {"location": flagship.last.path})
    proxy = await chat_proxy(flagship_options={"url": f"{flagship.url}/v1?key=hush%2Bhush"})
    options = {"headers": {"x-cascade-start": "flagship"}, "allow_redirects": False}
    result = await proxy.post(path, chat_request(), **options)
    assert (result.status, result.headers["location"]) == (308, f"{path}?key=[redacted]")
    assert b"hush" not in result.content


async def test_a_relay_that_gets_no_answer_says_why(chat_proxy, flagship):
    proxy = await chat_proxy()
    await flagship.stop()
    result = await proxy.get("/v1/files")
    assert (result.status, "ClientConnectorError" in result.json["error"]["message"]) == (502, True)
