import asyncio
import datetime
import ipaddress
import json
import ssl

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from cascadegate.backends.transport import Origin
from tests.support.proxy import eventually
from tests.support.replies import UNSURE, answering, completion, noul
from tests.support.stub import Status, Stub

FLAGSHIP_ONLY = {"x-cascade-start": "flagship"}


async def served_locally(proxy):
    return (await proxy.chat()).outcome == "local"


async def test_a_rung_that_is_down_is_skipped_and_recovers_by_itself(chat_proxy, local):
    proxy = await chat_proxy()
    await local.stop()
    reasons = [(await proxy.chat()).reason for _ in range(4)]
    assert reasons == ["unreachable"] * 3 + ["circuit_open"]
    assert await proxy.metric("cascade_backend_up", backend="local") == 0
    await local.start()
    await eventually(lambda: served_locally(proxy))
    assert await proxy.metric("cascade_backend_up", backend="local") == 1


async def test_no_caller_waits_for_a_rung_that_is_known_to_hang(chat_proxy, local):
    local.delay = 60
    proxy = await chat_proxy(local_options={"timeout": 0.3})
    assert {result.reason for result in await asyncio.gather(*(proxy.chat() for _ in range(3)))} == {"timeout"}
    while local.calls < 4:
        assert (await proxy.chat()).reason == "circuit_open"
    local.delay = 0
    await eventually(lambda: served_locally(proxy))


async def test_a_hang_is_noticed_before_the_first_call_times_out(chat_proxy, local):
    proxy = await chat_proxy()
    await proxy.chat()
    local.delay = 60
    stuck = [asyncio.create_task(proxy.chat()) for _ in range(3)]
    await eventually(lambda: local.active == 3)
    await asyncio.sleep(max(1.1, 11 * proxy.cascade.router.backends["local"].health.typical_seconds))
    assert (await proxy.chat()).reason == "circuit_open"
    for request in stuck:
        request.cancel()


async def test_refusals_of_single_requests_do_not_open_the_circuit(chat_proxy, local):
    local.reply = Status(400)
    proxy = await chat_proxy()
    assert {(await proxy.chat()).reason for _ in range(6)} == {"backend_refused"}


async def test_the_flagship_is_always_asked_however_often_it_has_failed(chat_proxy, flagship):
    proxy, good, flagship.reply = await chat_proxy(), flagship.reply, Status(500)
    for _ in range(6):
        await proxy.chat(headers=FLAGSHIP_ONLY)
    flagship.reply = good
    assert (await proxy.chat(headers=FLAGSHIP_ONLY)).status == 200


async def test_a_full_lower_rung_is_skipped_and_a_full_flagship_queues(chat_proxy, local, flagship):
    local.delay, flagship.delay = 1, 0.01
    proxy = await chat_proxy(local_options={"max_concurrency": 2}, flagship_options={"max_concurrency": 1})
    results = await asyncio.gather(*(proxy.chat(stream=True) for _ in range(8)))
    assert sorted(str(result.reason) for result in results) == ["None"] * 2 + ["busy"] * 6
    assert (local.most_active, flagship.most_active, {result.status for result in results}) == (2, 1, {200})


async def test_cancellations_while_the_backend_is_full_leak_no_slot(chat_proxy, flagship):
    flagship.delay = 60
    proxy = await chat_proxy(flagship_options={"max_concurrency": 3})
    for _ in range(10):
        requests = [asyncio.create_task(proxy.chat(headers=FLAGSHIP_ONLY, stream=at % 2 == 0)) for at in range(100)]
        await eventually(lambda: proxy.cascade.in_flight == 100)
        for request in requests:
            request.cancel()
        await eventually(lambda: proxy.cascade.in_flight == flagship.active == 0)
    requests = [asyncio.create_task(proxy.chat(headers=FLAGSHIP_ONLY)) for _ in range(3)]
    await eventually(lambda: flagship.active == 3)
    for request in requests:
        request.cancel()


@pytest.mark.parametrize(("answers_per_connection", "statuses", "requests"), [(1, [200] * 3, 4), (0, [502] * 3, 3)])
async def test_only_a_reused_connection_that_closes_is_tried_again(
    chat_proxy, stack, answers_per_connection, statuses, requests
):
    content, seen = json.dumps(completion()).encode(), []

    async def closes_on_a_request(reader, writer):
        for served in range(answers_per_connection + 1):
            if not (data := await reader.read(65536)):
                break
            seen.append(data)
            if served < answers_per_connection:
                writer.write(b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%s" % (len(content), content))
        writer.close()

    server = await stack.enter_async_context(await asyncio.start_server(closes_on_a_request, "127.0.0.1"))
    proxy = await chat_proxy(flagship_options={"url": f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"})
    assert [(await proxy.chat(headers=FLAGSHIP_ONLY)).status for _ in range(3)] == statuses
    assert len(seen) == requests


async def test_a_redirect_is_not_followed(chat_proxy, local, stub):
    elsewhere = await stub(completion())
    local.reply = Status(307, headers={"location": elsewhere.url})
    assert ((await (await chat_proxy()).chat()).reason, elsewhere.calls) == ("backend_refused", 0)


@pytest.mark.parametrize("suffix", ["", "/", "/v1", "/v1/", "/v1/v1"])
async def test_a_backends_url_works_with_or_without_v1(chat_proxy, question_proxy, local, suffix):
    await (await chat_proxy(local_options={"url": local.url + suffix})).chat()
    local.reply = answering(leak=noul(0.9))
    await (await question_proxy(local_options={"url": local.url + suffix})).ask()
    assert [call.path for call in local.received] == ["/v1/chat/completions", "/v1/systemone"]


async def test_a_hosted_backend_goes_through_the_proxy_variable_and_loopback_does_not(
    chat_proxy, local, stub, monkeypatch
):
    forward_proxy = await stub(completion("through the proxy"))
    local.reply = completion("local answer", UNSURE)
    monkeypatch.setenv("http_proxy", forward_proxy.url)
    monkeypatch.setenv("no_proxy", "direct.invalid")
    result = await (await chat_proxy(flagship_options={"url": "http://hosted.invalid/v1"})).chat()
    assert (result.text, forward_proxy.calls, local.calls) == ("through the proxy", 1, 1)
    assert forward_proxy.last.headers["host"] == "hosted.invalid"
    assert Origin("http://direct.invalid/v1").proxy is None


@pytest.mark.parametrize("variable", [None, "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"])
async def test_a_private_certificate_is_trusted_only_through_a_bundle_variable(
    chat_proxy, stack, tmp_path, monkeypatch, variable
):
    for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(bundle := _self_signed(tmp_path / "private.pem"))
    secure = await Stub(completion()).start(context)
    stack.push_async_callback(secure.stop)
    if variable:
        monkeypatch.setenv(variable, str(bundle))
    proxy = await chat_proxy(flagship_options={"url": f"https://127.0.0.1:{secure.port}/v1"})
    assert (await proxy.chat(headers=FLAGSHIP_ONLY)).status == (200 if variable else 502)


def _self_signed(path):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), now - day, now + day)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    certificate = builder.add_extension(address, critical=False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(certificate.public_bytes(pem) + private)
    return path
