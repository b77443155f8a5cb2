"""The README's requests, against the package as a user installs it."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.proxy import as_command

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]


def readme_requests():
    found = re.findall(
        r"curl \S* ?http://127.0.0.1:8400(\S+).*?-d '(.*?)'", (ROOT / "README.md").read_text(), re.DOTALL
    )
    return [(path, json.loads(body)) for path, body in found]


@pytest.fixture(params=["wheel", "git"])
def command(request, tmp_path):
    if request.param == "wheel":
        subprocess.run([sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT], check=True)
    source = next(tmp_path.glob("*.whl")) if request.param == "wheel" else f"git+{ROOT.as_uri()}"
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    install = [tmp_path / "venv/bin/pip", "install", "--quiet", "--constraint", ROOT / "constraints.txt", source]
    subprocess.run(install, check=True)
    return str(tmp_path / "venv/bin/cascadegate")


async def test_the_readmes_requests_are_answered_with_no_key_and_one_escalates(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "is in" in subprocess.run([command, "pull"], capture_output=True, text=True, check=True).stdout
    async with as_command(None, tmp_path / "run", command=command) as proxy:
        results = [await proxy.post(path, body, key=None) for path, body in readme_requests()]
        assert [(result.status, result.outcome) for result in results] == [
            (200, "local"),
            (200, "escalated"),
            (200, "local"),
        ]
        assert await proxy.metric("cascade_escalations_total", backend="smollm2-135m", reason="low_score") == 1
        assert b"offline-chat" in (await proxy.get("/")).content
