"""Short runs of the benchmarks that hold the proxy to its promises under faults and abuse."""

import json
import sys

import pytest

from tests.integration.tools import run

pytestmark = pytest.mark.integration


async def test_a_short_soak_passes_every_check():
    report = json.loads(await run(sys.executable, "benchmarks/soak.py", "--requests", 8000))
    assert all(report["checks"].values())
    assert report["counted"] == report["sent"] >= 8000
    assert report["cancelled"] and report["refused"]


async def test_bombs_and_deep_bodies_are_refused_under_the_memory_cap():
    report = json.loads(await run(sys.executable, "benchmarks/refusals.py", "--repeats", 1))
    assert {refusal["status"] for refusal in report["refusals"].values()} == {400, 413}
    assert report["peak_mb"] < 512
