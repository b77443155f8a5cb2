"""The programs that `.ci/install-integration-tools` installs, and how to run them."""

import asyncio
import json
import os
import signal
import subprocess
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

ROOT = Path(__file__).parents[2]
_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def installed(name):
    path = ROOT / ".tools" / name
    assert path.exists(), f"{path} is missing: run .ci/install-integration-tools"
    return path


def call(url, body=None):
    request = urllib.request.Request(url, body and json.dumps(body).encode(), {"content-type": "application/json"})
    with _direct.open(request, timeout=120) as response:
        return json.load(response)


@contextmanager
def server(command, health_url, log, env=None):
    """Runs in a process group of its own, which takes Ollama's model runners down with it."""
    with log.open("wb") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, env=env, start_new_session=True)
    try:
        deadline = time.monotonic() + 120
        while not _answers(health_url):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _answers(url):
    try:
        call(url)
    except urllib.error.HTTPError as error:
        error.close()
    except OSError:
        pass
    else:
        return True
    return False


async def run(*command, cwd=ROOT, env=None, seconds=240):
    """The standard output of a command that must succeed. The test's own servers keep answering meanwhile."""
    process = await asyncio.create_subprocess_exec(
        *map(str, command), cwd=cwd, env=os.environ | (env or {}), stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    try:
        output, errors = await asyncio.wait_for(process.communicate(), seconds)
    finally:
        if process.returncode is None:
            process.terminate()
            await process.wait()
    assert process.returncode == 0, (output[-6000:] + errors[-6000:]).decode(errors="replace")
    return output.decode()
