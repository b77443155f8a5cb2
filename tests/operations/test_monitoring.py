"""Prometheus, its rules and the dashboard's queries, against a running proxy."""

import asyncio
import json
import re
import shutil
import subprocess
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import aiohttp
import pytest
import yaml

from tests.operations.tools import ROOT, program, run
from tests.operations.traffic import Traffic
from tests.support.proxy import Proxy, as_command, eventually, free_port
from tests.support.stub import Stub

pytestmark = pytest.mark.integration

SHIPPED = ROOT / "docker/prometheus"
VARIABLES = {"$route": ".*", "$__rate_interval": "5m", "$__range": "5m"}


@asynccontextmanager
async def prometheus(target_port: int, folder: Path) -> AsyncIterator[str]:
    """Runs the shipped config, with only its target and its pace changed. Gives the URL of the API."""
    config = yaml.safe_load((shutil.copytree(SHIPPED, folder) / "prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["scrape_configs"][0]["static_configs"][0]["targets"] = [f"127.0.0.1:{target_port}"]
    (folder / "prometheus.yml").write_text(json.dumps(config))
    address = f"127.0.0.1:{free_port()}"
    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address={address}"]
    server = await asyncio.create_subprocess_exec(program("prometheus"), *flags, cwd=folder, stderr=subprocess.DEVNULL)
    try:
        yield f"http://{address}/api/v1"
    finally:
        server.terminate()
        await server.wait()


async def values(proxy: Proxy, api: str, query: str) -> list[float]:
    """Those that are numbers. Empty while Prometheus starts."""
    with suppress(aiohttp.ClientError):
        async with proxy.http.get(f"{api}/query", params={"query": query}) as response:
            reply = await response.json()
        assert reply["status"] == "success", reply
        return [float(one["value"][1]) for one in reply["data"]["result"] if one["value"][1] != "NaN"]
    return []


def dashboard_queries() -> list[str]:
    text = (ROOT / "docker/grafana/dashboard.json").read_text()
    for variable, value in VARIABLES.items():
        text = text.replace(variable, value)
    return [target["expr"] for panel in json.loads(text)["panels"] for target in panel["targets"]]


def test_promtool_accepts_the_config_and_the_alerts_pass_their_tests() -> None:
    run(program("promtool"), "check", "config", SHIPPED / "prometheus.yml")
    run(program("promtool"), "test", "rules", SHIPPED / "alerts_test.yml")
    alerts = re.findall(r"alert: (\w+)", (SHIPPED / "alerts.yml").read_text())
    assert set(alerts) == set(re.findall(r"alertname: (\w+)", (SHIPPED / "alerts_test.yml").read_text()))


@pytest.mark.parametrize("workers", ["1", "2"])
async def test_prometheus_scrapes_the_proxy_and_every_query_has_data(
    local: Stub, flagship: Stub, tmp_path: Path, workers: str
) -> None:
    traffic, port = Traffic(local, flagship), free_port()
    arguments = ("--workers", workers, "--metrics-port", str(port))
    async with (
        prometheus(port, tmp_path / "prometheus") as api,
        as_command(traffic.config(), tmp_path, *arguments) as proxy,
    ):

        async def holds(query: str) -> Any:
            return await eventually(lambda: values(proxy, api, query), 60)

        await holds('up{job="cascadegate"} == 1')
        for _ in range(2):
            await traffic.earn_a_bar([proxy])
            await holds(f"sum(cascade_requests_total) == {len(traffic.results)}")
        for query in dashboard_queries():
            print(query, await holds(query))
        for name in set(re.findall(r"cascade_\w+", (SHIPPED / "alerts.yml").read_text())):
            assert await holds(name)
        run(program("promtool"), "check", "metrics", input=(await proxy.get("/metrics")).content.decode())

        traffic.local_model = "another"
        await traffic.send([proxy], 60)
        await holds('ALERTS{alertname="CascadeDrift", alertstate="firing", cause="model"}')
