"""One scenario against one running proxy, with wrk as the load."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from benchmarks.overhead.scenarios import Scenario
from benchmarks.overhead.stub import CHUNKS

_SCRIPT = """
wrk.method = "POST"
wrk.body = io.open(os.getenv("BODY"), "rb"):read("*a")
function done(summary, latency)
  local e = summary.errors
  print(string.format("\\n%d %d %d %d %d", summary.requests, summary.duration, latency:percentile(50),
    latency:percentile(99), e.connect + e.read + e.write + e.status + e.timeout))
end
"""


@dataclass
class Result:
    cpu_us: float
    """Per request, or per chunk of a paced stream."""
    per_second: float
    p50_ms: float
    p99_ms: float
    errors: int


def cpu_seconds(pid: int) -> float:
    """User and system time of all the process's threads."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def resident_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def measure(
    scenario: Scenario, url: str, pid: int, headers: dict[str, str], seconds: int, folder: Path
) -> Result | None:
    """Nothing if no request was answered."""
    (folder / "body.json").write_text(json.dumps(scenario.body))
    (folder / "load.lua").write_text(_SCRIPT)
    command = [
        "wrk",
        "-t1",
        f"-c{scenario.connections}",
        f"-d{seconds}s",
        "--timeout",
        "30s",
        "-s",
        folder / "load.lua",
    ]
    command += [part for name, value in headers.items() for part in ("-H", f"{name}: {value}")]
    before = cpu_seconds(pid)
    env = os.environ | {"BODY": str(folder / "body.json")}
    output = subprocess.run([*command, url + scenario.path], env=env, capture_output=True, text=True, check=True).stdout
    spent = cpu_seconds(pid) - before
    requests, duration, p50, p99, errors = map(int, output.splitlines()[-1].split())
    if requests <= errors:
        return None
    # The requests in flight at the end are half done on average, which matters for a slow proxy in a short run.
    units = (requests + min(scenario.connections, requests) / 2) * (CHUNKS if scenario.paced else 1)
    return Result(spent / units * 1e6, requests / duration * 1e6, p50 / 1000, p99 / 1000, errors)
