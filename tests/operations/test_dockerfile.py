"""The Dockerfile's own steps, with no Docker engine: as a user other than root, in a folder that stands for `/`."""

import json
import os
import re
import shlex
import shutil
import subprocess
import time
import urllib.request
from pathlib import Path

import pytest

from tests.operations.tools import ROOT, run, unprivileged, unprivileged_folder
from tests.support.proxy import free_port

pytestmark = pytest.mark.integration


def instructions(root: Path, port: int) -> list[tuple[str, str]]:
    text = (ROOT / "Dockerfile").read_text().replace("\\\n", "")
    text = re.sub(r"(?<=[ =])/(src|opt|data)\b", lambda found: f"{root}{found[0]}", text)
    text = text.replace("0.0.0.0", "127.0.0.1").replace("8400", str(port))
    return re.findall(r"^([A-Z]+) (.*)$", text, re.MULTILINE)


def build(steps: list[tuple[str, str]], env: dict[str, str]) -> None:
    allowed = re.findall(r"^!(.*)$", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    folder = Path(env["HOME"])
    for verb, argument in steps:
        if verb == "WORKDIR":
            run("mkdir", "-p", folder := Path(argument), **unprivileged())
        elif verb == "COPY" and not argument.startswith("--from"):
            *sources, target = argument.split()
            for source in sources:
                assert source in allowed
                if (ROOT / source).is_dir():
                    shutil.copytree(ROOT / source, folder / target, ignore=shutil.ignore_patterns("__pycache__"))
                else:
                    shutil.copy(ROOT / source, folder / target)
        elif verb == "RUN" and not argument.startswith("useradd"):
            run("/bin/sh", "-c", argument, cwd=folder, env=env, **unprivileged())
        elif verb == "ENV":
            env.update(pair.replace("$PATH", env["PATH"]).split("=", 1) for pair in shlex.split(argument))


def test_the_image_installs_starts_and_stops() -> None:
    with unprivileged_folder() as root:
        (root / "bin").mkdir()
        (root / "bin/python").symlink_to("/usr/bin/python3")
        env = {name: value for name, value in os.environ.items() if name.startswith(("PIP_", "SSL_"))}
        # Compiling every dependency is most of the time of an install, and proves nothing here.
        env |= {"PATH": f"{root}/bin:/usr/bin:/bin", "HOME": str(root), "PIP_COMPILE": "0"}
        steps = instructions(root, port := free_port())
        build(steps, env)
        shutil.rmtree(root / "src")

        last = dict(steps)
        assert int(last["USER"].partition(":")[0]) > 0
        options = {"cwd": last["WORKDIR"], "env": env, **unprivileged()}
        health_check = json.loads(last["HEALTHCHECK"].partition("CMD")[2])
        assert subprocess.call(health_check, stderr=subprocess.DEVNULL, **options) != 0
        run("python", "-c", "import mistralrs, onnxruntime, psycopg", **options)
        with subprocess.Popen(json.loads(last["ENTRYPOINT"]) + json.loads(last["CMD"]), **options) as server:
            try:
                deadline = time.monotonic() + 120
                while subprocess.call(health_check, stderr=subprocess.DEVNULL, **options):
                    assert server.poll() is None
                    assert time.monotonic() < deadline
                    time.sleep(0.5)
                with urllib.request.urlopen(f"http://127.0.0.1:{port}/", timeout=30) as page:
                    assert b"No requests yet" in page.read()
            finally:
                server.terminate()
        assert server.returncode == 0
        assert list(Path(last["VOLUME"]).rglob("cascade.db"))
