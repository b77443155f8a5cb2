"""How quickly the proxy refuses a decompression bomb or a deeply nested body, with its memory capped at 512 MB.

    python benchmarks/refusals.py [--repeats 9]

The cap is Linux's RLIMIT_DATA, which counts all writable private memory, touched or not. The limits are the defaults.
"""

import argparse
import gzip
import http.client
import json
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import Any

import loopback
import psutil

from cascadegate.compression import zstd

CAP = 512_000_000
_MEGABYTE = b" " * (1 << 20)


def bodies() -> dict[str, tuple[bytes, str]]:
    """Each with its content encoding. Both formats allow one compressed part after another."""
    wide = b'{"messages":[' + b"0," * (8 << 20)
    return {
        "gzip bomb, 1 GiB": (gzip.compress(_MEGABYTE * 16) * 64, "gzip"),
        "zstd bomb, 1 GiB": (zstd.compress(_MEGABYTE * 16) * 64, "zstd"),
        "arrays 100 deep": (b'{"messages":' + b"[" * 100 + b"]" * 100 + b"}", "identity"),
        "arrays 100,000 deep": (b"[" * 100_000 + b"]" * 100_000, "identity"),
        "objects 100,000 deep": (b'{"a":' * 100_000 + b"0" + b"}" * 100_000, "identity"),
        "arrays 16,000,000 deep, in zstd": (zstd.compress(b"[" * 16_000_000 + b"]" * 16_000_000), "zstd"),
        "100 deep after 16 MiB of numbers, in zstd": (zstd.compress(wide + b"[" * 100 + b"]" * 101 + b"}"), "zstd"),
    }


def measure(proxy: psutil.Process, port: int, content: bytes, encoding: str, repeats: int) -> dict[str, Any]:
    headers = {"content-type": "application/json", "content-encoding": encoding}
    seconds, cpu_before = [], sum(proxy.cpu_times()[:2])
    for _ in range(repeats):
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
            started = time.perf_counter()
            connection.request("POST", "/v1/chat/completions", content, headers)
            response = connection.getresponse()
            error = json.load(response)["error"]
            seconds.append(time.perf_counter() - started)
    return {
        "bytes_sent": len(content),
        "status": response.status,
        "code": error["code"],
        "median_ms": round(statistics.median(seconds) * 1000, 1),
        "slowest_ms": round(max(seconds) * 1000, 1),
        "proxy_cpu_ms": round((sum(proxy.cpu_times()[:2]) - cpu_before) * 1000 / repeats),
    }


def peak_megabytes(process: psutil.Process) -> int:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return round(int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--repeats", type=int, default=9)
    repeats, port = parser.parse_args().repeats, loopback.free_port()
    config = {
        "backends": {"never-called": {"api": "openai", "url": f"http://127.0.0.1:{port}/nowhere"}},
        "routes": {"main": {"api": "chat", "ladder": ["never-called"]}},
    }
    with tempfile.TemporaryDirectory() as folder, loopback.proxy(config, Path(folder), port) as proxy:
        proxy.rlimit(psutil.RLIMIT_DATA, (CAP, CAP))
        measure(proxy, port, b"", "identity", 1)  # The port opens before the proxy has finished starting.
        found = {name: measure(proxy, port, *body, repeats) for name, body in bodies().items()}
        print(json.dumps({"refusals": found, "peak_mb": peak_megabytes(proxy)}, indent=2))
    sys.exit(0 if all(one["code"].startswith("body_too_") for one in found.values()) else 1)


if __name__ == "__main__":
    main()
