"""The installed proxy and stand-in backends, as processes on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def proxy(config: dict[str, Any], folder: Path, port: int) -> Iterator[psutil.Process]:
    """One worker, with its store in `folder / "store.db"` and its warnings in `folder / "errors"`."""
    path = folder / "config.yaml"
    path.write_text(json.dumps(config | {"port": port, "store": {"url": f"sqlite:///{folder / 'store.db'}"}}))
    command = [str(Path(sys.executable).with_name("cascadegate")), "serve", "--config", str(path)]
    env = {name: value for name, value in os.environ.items() if not name.startswith("CASCADE_")}
    with (folder / "errors").open("wb") as errors:
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors, env=env)
    try:
        deadline = time.monotonic() + 120
        while not is_listening(port):
            if process.poll() is not None or time.monotonic() > deadline:
                raise SystemExit(f"The proxy did not start:\n{(folder / 'errors').read_text()}")
            time.sleep(0.1)
        yield psutil.Process(process.pid)
    finally:
        process.terminate()
        process.wait()
