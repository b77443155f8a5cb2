"""How each proxy is configured and started: one worker, its defaults, and nothing that calls out."""

import json
import secrets
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.overhead.scenarios import SCENARIOS

PEERS = Path(__file__).parents[2] / ".tools" / "peers"
_MODELS = sorted({scenario.body["model"] for scenario in SCENARIOS if scenario.peers})
_LITELLM_BUNDLED = ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES")


@dataclass
class Launch:
    command: list[str | Path]
    env: dict[str, str] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)
    warm_up: int = 0
    """Seconds of load before every figure. Node is slow until it has compiled its hot code, and again after a rest."""


def _write(path: Path, content: str | dict) -> Path:
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def cascadegate(port: int, stub: str, folder: Path) -> Launch:
    backends, routes = {}, {}
    for api, kind, fixed, earned in [
        ("chat", "openai", {"min_score": 0.9}, {}),
        # The stub's nouls all say yes, and a noul earns no bar until it has seen both sides.
        ("systemone", "systemone", {"band": [0.2, 0.8], "min_confidence": 0.6}, {"band": [0.2, 0.8]}),
    ]:
        ladder = [f"{kind}-local", f"{kind}-flagship"]
        backends[ladder[0]] = {"api": kind, "url": f"{stub}/local/v1"}
        backends[ladder[1]] = {"api": kind, "url": f"{stub}/flagship/v1", "price": {"input": 2.5, "output": 10}}
        route = {"api": api, "ladder": ladder, "gate": fixed}
        routes[api] = route | {"models": ["*sure", "slow"]}
        routes[f"{api}-budget"] = route | {"models": ["budget"], "gate": earned}
    for number in range(len(routes) + 1, 101):
        routes[f"route-{number}"] = routes["chat"] | {"models": [f"route-{number}"]}
    config = {"store": {"url": f"sqlite:///{folder}/store.db"}, "backends": backends, "routes": routes}
    program = Path(sys.executable).with_name("cascadegate")
    return Launch([program, "serve", "--port", str(port), "--config", _write(folder / "cascadegate.yaml", config)])


def portkey(port: int, stub: str, folder: Path) -> Launch:
    # It has no option for its address, and must not listen beyond loopback.
    loopback = """
        const { Server } = require("node:net");
        const original = Server.prototype.listen;
        Server.prototype.listen = function (port, ...rest) {
          const callback = rest.find((one) => one instanceof Function);
          return original.call(this, { port, host: "127.0.0.1", backlog: 4096 }, callback);
        };
    """
    server = PEERS / "node_modules/@portkey-ai/gateway/build/start-server.js"
    command = ["node", "--require", _write(folder / "listen.cjs", loopback), server, f"--port={port}", "--headless"]
    headers = {"x-portkey-provider": "openai", "x-portkey-custom-host": f"{stub}/local/v1"}
    return Launch(command, headers=headers, warm_up=8)


def litellm(port: int, stub: str, folder: Path) -> Launch:
    shared = {"api_base": f"{stub}/local/v1", "api_key": "none"}
    models = [{"model_name": name, "litellm_params": {"model": f"openai/{name}", **shared}} for name in _MODELS]
    config = _write(folder / "litellm.yaml", {"model_list": models})
    env = {f"LITELLM_LOCAL_{name}": "True" for name in _LITELLM_BUNDLED} | {"LITELLM_TELEMETRY_DISABLED": "true"}
    key = f"sk-{secrets.token_hex(32)}"  # It does not start without a strong master key.
    command = [PEERS / "venv/bin/litellm", "--config", config, "--host", "127.0.0.1", "--port", str(port)]
    return Launch(command, env | {"LITELLM_MASTER_KEY": key}, {"authorization": f"Bearer {key}"})


def cascadeflow(port: int, stub: str, folder: Path) -> Launch:
    models = [
        {"name": "small", "provider": "vllm", "base_url": f"{stub}/local/v1", "cost": 0.0001},
        {"name": "large", "provider": "vllm", "base_url": f"{stub}/flagship/v1", "cost": 0.01},
    ]
    config = _write(folder / "cascadeflow.json", {"models": models})
    program = PEERS / "venv/bin/cascadeflow-gateway"
    return Launch([program, "--mode", "agent", "--config", config, "--host", "127.0.0.1", "--port", str(port)])


def nginx(port: int, stub: str, folder: Path) -> Launch:
    temporary = "".join(f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    config = f"""
        daemon off; master_process off; pid {folder}/nginx.pid; events {{ worker_connections 8192; }}
        http {{
          {temporary} access_log {folder}/access.log; client_max_body_size 32m; client_body_buffer_size 2m;
          keepalive_requests 1000000;
          upstream stub {{ server {stub.removeprefix("http://")}; keepalive 1024; keepalive_requests 1000000; }}
          server {{
            listen 127.0.0.1:{port} backlog=4096;
            proxy_http_version 1.1; proxy_set_header Connection ""; proxy_buffering off;
            location / {{ proxy_pass http://stub; }}
          }}
        }}
    """
    return Launch(["nginx", "-e", "stderr", "-c", _write(folder / "nginx.conf", config)])


PROXIES: dict[str, Callable[[int, str, Path], Launch]] = {
    launch.__name__: launch for launch in (cascadegate, portkey, litellm, cascadeflow, nginx)
}
