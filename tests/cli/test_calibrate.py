import asyncio
import signal
from pathlib import Path

import pytest
import yaml
from huggingface_hub.constants import HF_HOME

from cascadegate.config.source import ConfigSource
from tests.analysis.support import PRICES, command, leaks, reads_the_state, start, write_lines
from tests.support.proxy import eventually, two_rungs, write_config
from tests.support.replies import NOUL, answering, noul

SAMPLE = Path(__file__).parents[2] / "config" / "cases"


async def test_a_stopped_run_resumes_and_its_band_does_in_the_proxy_what_it_says(tmp_path, local, flagship, serve):
    config, rows = two_rungs("systemone", local, flagship, {"max_error": 0.05}), leaks(200)
    checkpoint = tmp_path / "checkpoint.jsonl"
    arguments = ["calibrate", write_lines(tmp_path / "cases.jsonl", *rows), "--checkpoint", checkpoint, "--json"]
    arguments += ["--config", write_config(config, tmp_path)]
    local.reply = lambda body: asyncio.Event().wait() if local.calls == 51 else reads_the_state(body)
    process = await start(tmp_path, *arguments)
    await eventually(lambda: local.calls == 51, 60)
    process.send_signal(signal.SIGINT)
    _, said = await process.communicate()
    assert (process.returncode, b"resume" in said) == (130, True)
    checkpoint.write_bytes(checkpoint.read_bytes()[:-20])

    found = (await command(tmp_path, *arguments)).json
    assert (local.calls, flagship.calls) == (202, 0)
    kept = checkpoint.read_text()
    assert (len(kept.splitlines()), "secret" in kept) == (202, False)
    best = found["candidates"][0]["questions"][0]["recommended"]
    assert best["bar"] == {"key": "band", "value": [0.5, 0.9]}

    flagship.reply = answering(leak=noul(0.01))
    proxy = await serve(config | yaml.safe_load(found["yaml"]))
    outcomes = [(await proxy.ask(row["state"])).outcome for row in rows[1:]]
    assert outcomes.count("local") == best["local"]


async def test_nothing_is_spent_without_a_yes_and_text_stays_text(tmp_path, local, flagship):
    name = "[red]<script>alert(1)</script>\x1b[2J"
    local.reply = flagship.reply = answering(**{name: noul(0.9)})
    cases = write_lines(tmp_path / "cases.jsonl", {"questions": {name: NOUL}}, {"state": "one"}, {"state": "two"})
    config = write_config(two_rungs("systemone", local, flagship, **PRICES), tmp_path)
    arguments = ["calibrate", cases, "--config", config, "--flagship-key-env", "MY_KEY"]
    refused = await command(tmp_path, *arguments, env={"MY_KEY": "sesame"})
    assert (refused.code, local.calls, flagship.calls) == (2, 0, 0)
    assert "flagship: 2 calls" in refused.err
    assert "$0.0200" in refused.err
    assert "--yes" in refused.err

    ran = await command(tmp_path, *arguments, "--yes", env={"MY_KEY": "sesame"})
    assert ran.code == 0, ran.err
    assert flagship.last.headers["authorization"] == "Bearer sesame"
    assert "authorization" not in local.last.headers
    assert "[red]<script>" in ran.out
    assert "\x1b" not in ran.out + ran.err
    page = (tmp_path / "calibration.html").read_text()
    assert ("<script" in page, "&lt;script&gt;" in page, page.count("<svg"), "://" in page) == (False, True, 2, False)


@pytest.mark.slow
async def test_the_sample_runs_on_the_built_in_route_and_gives_a_whole_config(tmp_path):
    arguments = [SAMPLE / "tickets.csv", "--questions", SAMPLE / "questions.yaml", "--route", "offline-systemone"]
    arguments += ["--max-error", "0.2", "--json"]
    hub = {"HF_HOME": HF_HOME}
    found = (await command(tmp_path, "calibrate", *arguments, env=hub)).json
    assert found["candidates"][0]["accuracy"] > 0.7
    (tmp_path / "pasted.yaml").write_text(found["yaml"])
    route = ConfigSource(tmp_path / "pasted.yaml").load().routes["offline-systemone"]
    assert route.gate.questions["team"].min_confidence is not None
