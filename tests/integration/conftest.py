import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.integration.tools import call, installed, server
from tests.support.proxy import free_port, two_rungs

WINDOW = 400
"""Tokens. It is small so that filling it is quick, and odd so that it cannot be guessed."""

# SmolLM2 has no tool format of its own, and Ollama refuses tools unless the template mentions them.
MODELFILE = '''FROM {folder}
PARAMETER num_thread 1
PARAMETER num_ctx {window}
PARAMETER stop <|im_end|>
TEMPLATE """{{{{ if .Tools }}}}<|im_start|>system
Tools: {{{{ range .Tools }}}}{{{{ .Function.Name }}}} {{{{ end }}}}<|im_end|>
{{{{ end }}}}{{{{ range .Messages }}}}<|im_start|>{{{{ .Role }}}}
{{{{ .Content }}}}{{{{ range .ToolCalls }}}}{{"name": "{{{{ .Function.Name }}}}", "arguments": \
{{{{ .Function.Arguments }}}}}}{{{{ end }}}}<|im_end|>
{{{{ end }}}}<|im_start|>assistant
"""
'''


@dataclass
class ModelServer:
    name: str
    url: str
    weights: Path
    model = "smol"

    def chat(self, messages, **fields):
        """Asks the server itself, with no proxy in between."""
        return call(f"{self.url}/v1/chat/completions", {"model": self.model, "messages": messages, **fields})


@pytest.fixture(scope="session")
def ollama(tmp_path_factory):
    home, address = tmp_path_factory.mktemp("ollama"), f"127.0.0.1:{free_port()}"
    program = installed("ollama/bin/ollama")
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "OLLAMA_HOST": address, "OLLAMA_NO_CLOUD": "1"}
    (home / "Modelfile").write_text(MODELFILE.format(folder=installed("model"), window=WINDOW))
    with server([program, "serve"], f"http://{address}/api/version", home / "log", env):
        subprocess.run([program, "create", "smol"], cwd=home, env=env, check=True, capture_output=True, timeout=180)
        weights = max((home / ".ollama/models/blobs").iterdir(), key=lambda blob: blob.stat().st_size)
        yield ModelServer("ollama", f"http://{address}", weights)
    weights.unlink()


@pytest.fixture(scope="session")
def llama_server(ollama, tmp_path_factory):
    port = free_port()
    options = f"--host 127.0.0.1 --port {port} --alias smol --threads 1 --parallel 1 --ctx-size 512 --offline"
    command = [installed("programs/bin/llama-server"), "--model", ollama.weights, *options.split()]
    env = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "HOME": str(home := tmp_path_factory.mktemp("llama"))}
    with server(command, f"http://127.0.0.1:{port}/health", home / "log", env):
        yield ModelServer("llama_server", f"http://127.0.0.1:{port}", ollama.weights)


@pytest.fixture(params=["ollama", "llama_server"])
def model_server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def in_front_of(serve, flagship):
    """Starts a route from a real server to the stub `flagship`. The usual gate trusts the checks alone."""

    def start(real, gate=None, api="chat", **backend):
        config = two_rungs(api, real, flagship, gate or {"min_score": 0}, deadline=240)
        config["backends"]["local"] = {"api": "openai", "url": f"{real.url}/v1", "model": real.model, "timeout": 100}
        config["backends"]["local"] |= backend
        return serve(config)

    return start
