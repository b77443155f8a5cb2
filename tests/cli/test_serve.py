"""The installed command, as a process."""

import asyncio
import signal
import socket
import subprocess

import aiohttp
import pytest

from tests.cascade.test_budget import until
from tests.support.proxy import COMMAND, as_command, eventually, free_port, two_rungs, write_config
from tests.support.replies import answering, completion, noul
from tests.support.stub import Status

FIXED = {"min_score": 0.9}


async def run(*arguments):
    process = await asyncio.create_subprocess_exec(
        COMMAND, *arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    output = (await asyncio.wait_for(process.communicate(), 60))[0].decode()
    return process.returncode, output


async def test_a_mistake_is_one_line_and_a_failing_exit(tmp_path, local, flagship):
    path = write_config(two_rungs("chat", local, flagship, {"min_scor": 1}), tmp_path)
    assert await run("serve", "--config", path) == (2, "error: routes.main.gate.min_scor: unknown key\n")


async def test_a_port_in_use_is_named(tmp_path, local, flagship):
    path = write_config(two_rungs("chat", local, flagship), tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        code, output = await run("serve", "--config", path, "--port", str(taken.getsockname()[1]))
    assert (code, output.split(":")[:2]) == (2, ["error", " port"])


async def test_two_urls_make_a_budgeted_route_for_each_api(tmp_path, local, flagship):
    urls = ("--local", local.url, "--local-model", "tiny", "--flagship", flagship.url + "/v1")
    async with as_command(None, tmp_path, *urls) as proxy:
        assert (await proxy.chat()).verdict == ("shadow", "shadow")
        await eventually(lambda: local.calls)
        flagship.reply = answering(leak=noul(0.9))
        assert (await proxy.ask()).json["answers"] == {"leak": noul(0.9)}
    assert (local.received[0].body["model"], flagship.received[0].body["model"]) == ("tiny", "big")
    assert proxy.output.count("error budget: max_error 0.02") == 2


async def test_the_built_in_routes_skip_a_model_that_is_not_there_and_ask_for_a_key(tmp_path, flagship):
    env = {"CASCADE_BACKENDS__OPENAI__URL": flagship.url, "CASCADE_BACKENDS__SMOLLM2_360M__MODEL": str(tmp_path)}
    async with as_command(None, tmp_path, env=env | {"CASCADE_BACKENDS__TYPESAFE__URL": flagship.url}) as proxy:
        assert "built-in routes" in proxy.output
        assert (await proxy.chat()).text == "flagship answer"
        for refused in (await proxy.chat(key=None), await proxy.ask(key=None)):
            assert (refused.status, b"offline" in refused.content) == (401, True)
    assert flagship.calls == 1


async def test_shutdown_finishes_requests_in_flight(tmp_path, local, flagship):
    local.delay = 1
    async with as_command(two_rungs("chat", local, flagship, FIXED), tmp_path) as proxy:
        request = asyncio.create_task(proxy.chat())
        await eventually(lambda: local.active)
        proxy.process.terminate()
        assert (await request).text == "local answer"
        assert await proxy.process.wait() == 0
    assert [line["outcome"] for line in proxy.log] == ["local"]


async def test_shutdown_gives_up_after_its_grace(tmp_path, local, flagship):
    local.delay = 60
    async with as_command(two_rungs("chat", local, flagship, FIXED, top={"shutdown_grace": 1}), tmp_path) as proxy:
        request = asyncio.create_task(proxy.chat())
        await eventually(lambda: local.active)
        proxy.process.terminate()
        assert await asyncio.wait_for(proxy.process.wait(), 20) == 0
        assert (await request).status >= 500


async def test_a_reload_applies_a_good_config_and_keeps_the_old_for_a_bad_one(tmp_path, local, flagship):
    async def reload(gate, result, count, **options):
        write_config(two_rungs("chat", local, flagship, gate, **options), tmp_path)
        proxy.process.send_signal(signal.SIGHUP)

        async def counted():
            return await proxy.metric("cascade_reloads_total", result=result) == count

        await eventually(counted)
        return (await proxy.chat()).outcome

    async with as_command(two_rungs("chat", local, flagship, FIXED), tmp_path) as proxy:
        assert await reload({"min_score": 7}, "refused", 1) == "local"
        assert await reload({"checks": [{"python": "missing:function"}]}, "refused", 2) == "local"
        assert await reload({"min_score": 1}, "refused", 3, top={"workers": 2}) == "local"
        assert await reload({"min_score": 1}, "applied", 1) == "escalated"
    assert "routes.main.gate.min_score" in proxy.output


async def test_evidence_survives_kill_9(tmp_path, local, flagship):
    local.reply = flagship.reply = completion()
    config = two_rungs("chat", local, flagship, {"max_error": 0.2})
    async with as_command(config, tmp_path) as proxy:
        await until("local", proxy.chat)
        await proxy.post("/v1/feedback", {"request_id": (await proxy.chat()).id, "correct": True})
        proxy.process.kill()
        await proxy.process.wait()
    async with as_command(config, tmp_path) as proxy:
        assert (await proxy.chat()).outcome in ("local", "audited")
        assert (await run("forget", "completion", "--config", tmp_path / "config.yaml"))[0] == 0

        async def in_shadow():
            return (await proxy.chat()).outcome == "shadow"

        await eventually(in_shadow)


async def test_the_second_listener_has_only_metrics_and_health(tmp_path, local, flagship):
    port = free_port()
    async with (
        as_command(two_rungs("chat", local, flagship), tmp_path, "--metrics-port", str(port)),
        aiohttp.ClientSession(f"http://127.0.0.1:{port}", headers={"host": "10.0.0.7:9400"}) as http,
    ):
        statuses = []
        for path in ("/metrics", "/healthz", "/readyz", "/", "/v1/models", "/v1/chat/completions"):
            async with http.get(path) as response:
                statuses.append(response.status)
        assert statuses == [200] * 3 + [404] * 3


@pytest.mark.parametrize(("reply", "code", "finding"), [({"data": []}, 0, "ok"), (Status(404), 1, "FAILED")])
async def test_check_probes_each_backend_and_asks_no_model(tmp_path, local, flagship, reply, code, finding):
    local.reply, flagship.reply = reply, Status(401)
    status, output = await run("check", "--config", write_config(two_rungs("chat", local, flagship), tmp_path))
    assert (status, f"local: {finding}" in output, "flagship: ok" in output) == (code, True, True)
    assert [(call.method, call.path) for call in local.received] == [("GET", "/v1/models")]
