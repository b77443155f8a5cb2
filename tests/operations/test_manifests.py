"""The compose file and the Kubernetes manifests, by their own tools, and the configs in them, by the proxy's loader."""

import json
import os
from pathlib import Path
from typing import Any

import pytest
import yaml

from cascadegate.config.settings import Settings
from cascadegate.config.source import ConfigSource
from cascadegate.network import is_loopback
from cascadegate.server.health import PATHS
from tests.operations.tools import ROOT, program, run
from tests.support.proxy import COMMAND, as_command, free_port

pytestmark = pytest.mark.integration

DOCKER = ROOT / "docker"
SECRETS = {
    "OPENAI_API_KEY": "flagship-key",
    "CASCADE_API_KEYS": "caller-key",
    "CASCADE_ADMIN_KEY": "admin-key",
    "CASCADE_STORE__URL": "postgresql://test@127.0.0.1/unused",
}


def loaded(path: Path, **overrides: object) -> Settings:
    settings = ConfigSource(path, overrides=overrides).load()
    settings.check_keys()
    settings.check_exposure()
    return settings


def proxy_in(manifest: str) -> tuple[dict[str, Any], str]:
    """The proxy's container, and the text of the config that it is pointed at."""
    config_map, workload, *_ = yaml.safe_load_all((DOCKER / "kubernetes" / manifest).read_text())
    pod = workload["spec"]["template"]["spec"]
    container = next(one for one in pod.get("initContainers", []) + pod["containers"] if one["name"] == "cascadegate")
    path = Path(next(one["value"] for one in container["env"] if one["name"] == "CASCADE_CONFIG"))
    mount = next(one["name"] for one in container["volumeMounts"] if one["mountPath"] == str(path.parent))
    assert {"name": mount, "configMap": {"name": config_map["metadata"]["name"]}} in pod["volumes"]
    return container, config_map["data"][path.name]


def test_compose_accepts_the_file_and_its_parts_fit() -> None:
    command = (program("docker-compose"), "--file", DOCKER / "compose.yaml", "config", "--format", "json")
    services = json.loads(run(*command, env=os.environ | SECRETS))["services"]
    mounts = [mount for service in services.values() for mount in service.get("volumes", [])]
    files = {mount["target"]: Path(mount["source"]) for mount in mounts if mount["type"] == "bind"}
    assert all(path.exists() for path in files.values())
    assert all(is_loopback(port["host_ip"]) for service in services.values() for port in service.get("ports", []))

    settings = loaded(files[services["cascadegate"]["environment"]["CASCADE_CONFIG"]], host="0.0.0.0")
    assert services["ollama-pull"]["command"] == ["pull", settings.backends["ollama"].model]
    dashboard = Path(services["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])
    provider = yaml.safe_load((DOCKER / "grafana/provider.yaml").read_text())["providers"][0]
    assert provider["options"]["path"] == str(dashboard.parent)
    assert json.loads(files[str(dashboard)].read_text())["panels"]


def test_the_manifests_meet_the_kubernetes_schemas() -> None:
    manifests = sorted((DOCKER / "kubernetes").glob("*.yaml"))
    output = run(Path(COMMAND).with_name("kubernetes-validate"), "--strict", *manifests)
    assert output.count("passed for resource") == sum(
        len(list(yaml.safe_load_all(path.read_text()))) for path in manifests
    )


@pytest.mark.parametrize("manifest", ["sidecar.yaml", "replicated.yaml"])
def test_a_manifests_config_loads_with_its_variables(
    manifest: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    container, config = proxy_in(manifest)
    for name in {variable["name"] for variable in container["env"]} & SECRETS.keys():
        monkeypatch.setenv(name, SECRETS[name])
    (path := tmp_path / "config.yaml").write_text(config)
    settings = loaded(path, host=container["args"][container["args"].index("--host") + 1])

    assert settings.store.url.startswith("sqlite" if is_loopback(settings.host) else "postgresql")
    assert {container[f"{kind}Probe"]["httpGet"]["path"] for kind in ("startup", "readiness", "liveness")} <= {*PATHS}


async def test_the_sidecar_shows_only_metrics_and_health_to_the_cluster(tmp_path: Path) -> None:
    container, config = proxy_in("sidecar.yaml")
    port = free_port()
    given = container["args"][container["args"].index("--metrics-host") :]
    arguments = [{"$(POD_IP)": "127.0.0.1", "9400": str(port)}.get(one, one) for one in given]
    async with as_command(yaml.safe_load(config), tmp_path, *arguments, env={"OPENAI_API_KEY": "unused"}) as proxy:
        proxy.url, as_kubelet = f"http://127.0.0.1:{port}", {"host": "pod.example:9400"}
        statuses = [(await proxy.get(path, headers=as_kubelet)).status for path in (*PATHS, "/", "/v1/models")]
    assert statuses == [200, 200, 200, 404, 404]
