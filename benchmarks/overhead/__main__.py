import argparse
import itertools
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
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmarks.overhead import load, report
from benchmarks.overhead.proxies import PROXIES, Launch
from benchmarks.overhead.scenarios import SCENARIOS, Scenario

_HEADERS = {"content-type": "application/json", "authorization": "Bearer benchmark"}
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


class _Contender:
    """One proxy, which runs from the first round to the last."""

    def __init__(self, name: str, stub: str, stack: ExitStack) -> None:
        self.name, port = name, _free_port()
        self._folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self._launch, self._url = PROXIES[name](port, stub, self._folder), f"http://127.0.0.1:{port}"
        # The first start compiles bytecode and creates a store, so the second is the one that is timed.
        with _running(self._launch, self._url, self._folder):
            pass
        self._pid, start_seconds = stack.enter_context(_running(self._launch, self._url, self._folder))
        _settle(self._pid)
        self.run = report.Run(start_seconds, load.resident_mb(self._pid))

    def measure(self, scenario: Scenario, seconds: int) -> None:
        if warm_up := self._launch.warm_up or int(scenario.name not in self.run.rounds):
            self._load(scenario, warm_up)
        if self.name == report.OURS and (outcome := _usual_outcome(scenario, self._url)) != scenario.outcome:
            raise SystemExit(f"{scenario.name}: the outcome was {outcome}, not {scenario.outcome}")
        slow = scenario.paced or scenario.connections > 100
        self.run.rounds.setdefault(scenario.name, []).append(self._load(scenario, seconds * (2 if slow else 1)))

    def _load(self, scenario: Scenario, seconds: int) -> load.Result | None:
        result = load.measure(scenario, self._url, self._pid, _HEADERS | self._launch.headers, seconds, self._folder)
        _settle(self._pid)
        return result


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.overhead")
    parser.add_argument("--proxies", nargs="+", choices=PROXIES, default=list(PROXIES))
    parser.add_argument("--scenarios", nargs="+", choices=[one.name for one in SCENARIOS], metavar="NAME")
    parser.add_argument("--seconds", type=int, default=3, help="of load in each round")
    parser.add_argument("--rounds", type=int, default=3, help="of which the median counts")
    options = parser.parse_args()
    resource.setrlimit(
        resource.RLIMIT_NOFILE, (min(16_384, limit := resource.getrlimit(resource.RLIMIT_NOFILE)[1]), limit)
    )
    chosen = [one for one in SCENARIOS if one.name in (options.scenarios or [one.name])]
    port = _free_port()
    stub, url = Launch([sys.executable, Path(__file__).with_name("stub.py"), str(port)]), f"http://127.0.0.1:{port}"
    with ExitStack() as stack:
        stack.enter_context(_running(stub, url, Path(stack.enter_context(tempfile.TemporaryDirectory()))))
        contenders = [_Contender(name, url, stack) for name in options.proxies]
        # A shared machine's speed drifts, so the figures of one ratio are taken close together, and several times.
        for number, scenario, contender in itertools.product(range(options.rounds), chosen, contenders):
            if contender.name in (report.OURS, *scenario.peers):
                print(f"Round {number + 1}, {scenario.name}: {contender.name}", file=sys.stderr)
                contender.measure(scenario, options.seconds)
    runs = {contender.name: contender.run for contender in contenders}
    print(report.figures(runs), report.targets(runs), sep="\n")


main()
