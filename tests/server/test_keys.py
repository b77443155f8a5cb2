import pytest

from tests.support.proxy import KEY, eventually, two_rungs
from tests.support.replies import UNSURE, answering, completion, noul
from tests.support.stub import Status

OWN_KEY = {"api_key_env": "FLAGSHIP_KEY"}
ACCOUNT = {"openai-organization": "org-1", "api-key": KEY, "cookie": "session=1", "openai-beta": "x"}


@pytest.fixture(autouse=True)
def _escalating(local, monkeypatch):
    local.reply = completion("local answer", UNSURE)
    monkeypatch.setenv("FLAGSHIP_KEY", "own-secret")


async def test_the_callers_key_goes_to_the_flagship_only(chat_proxy, local, flagship):
    await (await chat_proxy()).chat(headers=ACCOUNT)
    assert flagship.last.headers["authorization"] == f"Bearer {KEY}"
    assert flagship.last.headers["openai-organization"] == "org-1"
    assert "cookie" not in flagship.last.headers
    assert not {"authorization", *ACCOUNT} & local.last.headers.keys()


async def test_a_backend_with_its_own_key_gets_none_of_the_callers_account(chat_proxy, flagship):
    await (await chat_proxy(flagship_options=OWN_KEY)).chat(headers=ACCOUNT)
    assert flagship.last.headers["authorization"] == "Bearer own-secret"
    assert ACCOUNT.keys() & flagship.last.headers.keys() == {"openai-beta"}


async def test_a_flagship_of_another_api_never_gets_the_callers_key(serve, local, flagship):
    local.reply = answering(leak=noul(0.5))
    config = two_rungs("systemone", local, flagship, {"band": [0.2, 0.8]}, flagship_options={"api": "openai"})
    await (await serve(config)).ask()
    assert "authorization" not in flagship.last.headers


async def test_with_keys_of_its_own_the_proxy_checks_callers_and_keeps_their_keys(chat_proxy, flagship, monkeypatch):
    monkeypatch.setenv("CASCADE_API_KEYS", "first, second")
    proxy = await chat_proxy()
    assert [(await proxy.chat(key=key)).status for key in (None, "wrong", "first", "second")] == [401, 401, 200, 200]
    assert (await proxy.get("/v1/models")).status == 401
    assert (await proxy.get("/metrics", key=None)).status == 200
    assert "authorization" not in flagship.last.headers


async def test_a_flagship_that_needs_a_key_refuses_a_caller_with_none_and_says_what_to_do(chat_proxy, local):
    proxy = await chat_proxy(flagship_options={"needs_key": True})
    result = await proxy.chat(key=None)
    assert (result.status, local.calls) == (401, 0)
    assert "Authorization: Bearer" in result.json["error"]["message"]
    assert (await proxy.chat()).status == 200


async def test_a_cookie_from_upstream_reaches_no_caller_and_no_later_request(chat_proxy, flagship):
    flagship.reply = Status(200, completion(), {"set-cookie": "tenant=1", "x-ratelimit-remaining-tokens": "9"})
    proxy = await chat_proxy(flagship_options={"url": f"http://localhost:{flagship.port}/v1"})
    first, _ = await proxy.chat(), await proxy.chat(key="other")
    assert ("set-cookie" in first.headers, "cookie" in flagship.last.headers) == (False, False)
    assert first.headers["x-ratelimit-remaining-tokens"] == "9"


async def test_keys_and_request_text_are_in_no_reply_log_metric_page_or_store(chat_proxy, local, flagship, caplog):
    flagship.reply = Status(401, {"error": {"message": "Incorrect API key: own-secret"}})
    local_url = {"url": f"{local.url}/v1?key=url-secret"}
    proxy = await chat_proxy(flagship_options=OWN_KEY, local_options=local_url)
    refused = await proxy.chat("private text")
    assert local.last.path == "/v1/chat/completions?key=url-secret"
    await local.stop()
    await flagship.stop()
    unreachable = await proxy.chat("private text")
    decisions = [await proxy.cascade.recall(result.id) for result in (refused, unreachable)]
    await eventually(lambda: len(proxy.log) == 2)
    pages = [(await proxy.get(path)).content for path in ("/metrics", "/")]
    files = [path.read_bytes() for path in proxy.folder.iterdir() if path.name != "config.yaml"]
    everything = b"".join([refused.content, unreachable.content, *pages, *files, f"{decisions}{caplog.text}".encode()])
    for secret in ("own-secret", "url-secret", KEY, "private text"):
        assert secret.encode() not in everything


async def test_a_foreign_web_page_is_refused(chat_proxy, local):
    proxy = await chat_proxy(top={"allowed_hosts": ["proxy.internal"]})
    for headers in ({"origin": "https://elsewhere.example"}, {"origin": "null"}, {"host": "rebound.example"}):
        assert (await proxy.chat(headers=headers)).status == 403
        assert (await proxy.get("/metrics", headers=headers)).status == 403
    assert local.calls == 0
    for headers in ({"origin": proxy.url}, {"host": f"localhost:{proxy.port}"}, {"host": "proxy.internal"}):
        assert (await proxy.chat(headers=headers)).status == 200
