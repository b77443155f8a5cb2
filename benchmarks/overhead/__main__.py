import argparse
import json
import os
import resource
import socket
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.overhead import load, report
from benchmarks.overhead.proxies import PROXIES, Launch
from benchmarks.overhead.scenarios import SCENARIOS, Scenario

_HEADERS = {"content-type": "application/json", "authorization": "Bearer benchmark"}
_WARM_UP = 10
"""Seconds before the first scenario, which Node needs in order to compile its hot code."""
_opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def _running(launch: Launch, url: str, folder: Path) -> Iterator[tuple[int, float]]:
    """The process id, and the seconds until it first answered over HTTP."""
    # No key of the developer's own may reach a peer, which could then call a hosted model.
    env = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ} | launch.env
    began = time.monotonic()
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen(launch.command, stdout=log, stderr=log, env=env)
    try:
        while not _answers(url):
            if process.poll() is not None or time.monotonic() - began > 180:
                raise SystemExit(f"{launch.command[0]} did not start:\n{(folder / 'log').read_text()[-2000:]}")
            time.sleep(0.01)
        yield process.pid, time.monotonic() - began
    finally:
        process.kill()
        process.wait()


def _answers(url: str) -> bool:
    try:
        _opener.open(url + "/healthz", timeout=60).close()
    except urllib.error.HTTPError:
        pass
    except OSError:
        return False
    return True


def _usual_outcome(scenario: Scenario, url: str) -> str:
    outcomes = Counter[str]()
    for _ in range(1 if scenario.paced else 9):
        request = urllib.request.Request(url + scenario.path, json.dumps(scenario.body).encode(), _HEADERS)
        with _opener.open(request) as response:
            outcomes[response.headers["x-cascade-outcome"]] += 1
    return outcomes.most_common(1)[0][0]


def _settle(pid: int) -> None:
    """Waits for a proxy to work off the requests that the last load left behind."""
    for _ in range(120):
        before = load.cpu_seconds(pid)
        time.sleep(0.25)
        if load.cpu_seconds(pid) - before < 0.03:
            return


def _benchmark(name: str, scenarios: list[Scenario], stub: str, seconds: int, folder: Path) -> report.Run:
    port = _free_port()
    launch, url = PROXIES[name](port, stub, folder), f"http://127.0.0.1:{port}"
    # The first start compiles bytecode and creates a store, so the second is the one that is timed.
    with _running(launch, url, folder):
        pass
    with _running(launch, url, folder) as (pid, start_seconds):
        _settle(pid)
        run = report.Run(start_seconds, load.resident_mb(pid))
        for scenario in scenarios:
            print(f"{name}: {scenario.name}", file=sys.stderr)
            for duration in (
                _WARM_UP if scenario is scenarios[0] else 1,
                seconds * (2 if scenario.paced or scenario.connections > 100 else 1),
            ):
                run.results[scenario.name] = load.measure(
                    scenario, url, pid, _HEADERS | launch.headers, duration, folder
                )
                _settle(pid)
            if name == report.OURS and (outcome := _usual_outcome(scenario, url)) != scenario.outcome:
                raise SystemExit(f"{scenario.name}: the outcome was {outcome}, not {scenario.outcome}")
    return run


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.overhead")
    parser.add_argument("--proxies", nargs="+", choices=PROXIES, default=list(PROXIES))
    parser.add_argument("--scenarios", nargs="+", choices=[one.name for one in SCENARIOS], metavar="NAME")
    parser.add_argument("--seconds", type=int, default=6, help="of load for each figure")
    options = parser.parse_args()
    resource.setrlimit(
        resource.RLIMIT_NOFILE, (min(16_384, limit := resource.getrlimit(resource.RLIMIT_NOFILE)[1]), limit)
    )
    chosen = [one for one in SCENARIOS if one.name in (options.scenarios or [one.name])]
    port, runs = _free_port(), {}
    stub, stub_url = (
        Launch([sys.executable, Path(__file__).with_name("stub.py"), str(port)]),
        f"http://127.0.0.1:{port}",
    )
    with tempfile.TemporaryDirectory() as stub_folder, _running(stub, stub_url, Path(stub_folder)):
        for name in options.proxies:
            with tempfile.TemporaryDirectory() as folder:
                scenarios = [one for one in chosen if name == report.OURS or name in one.peers]
                runs[name] = _benchmark(name, scenarios, stub_url, options.seconds, Path(folder))
    print(report.figures(runs), report.targets(runs), sep="\n")


main()
