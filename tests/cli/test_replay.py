import pytest

from tests.analysis.support import PRICES, command, exam, unplugged, write_lines
from tests.support.proxy import in_process, two_rungs, write_config
from tests.support.replies import SURE, UNSURE, completion


async def test_a_recording_under_a_gate_and_hedge_from_the_command_line(tmp_path):
    recording = write_lines(tmp_path / "recorded.jsonl", *exam(40))
    config = write_config(unplugged("chat", {"max_error": 0.05}), tmp_path)
    ran = await command(tmp_path, "replay", recording, "-c", config, "--gate", "{min_score: 0.9}", "--hedge-after", 0)
    rows = {line[:27].strip(): line[27:].split() for line in ran.out.splitlines()}
    assert rows["Flagship calls per request"] == ["1.000", "1.000"], ran.err
    assert rows["Cost"] == ["$0.440", "$0.400"]
    assert "hedged" in ran.out


async def test_the_store_replays_to_what_the_proxy_did(tmp_path, local, flagship):
    config = two_rungs("chat", local, flagship, {"min_score": 0.9}, **PRICES)
    async with in_process(config, tmp_path) as proxy:
        for logprob in (SURE, SURE, SURE, UNSURE):
            local.reply = completion("local answer", logprob)
            await proxy.chat()
    found = (await command(tmp_path, "replay", "-c", tmp_path / "config.yaml", "--json")).json
    assert (found["flagship_calls"], found["disagreement"], found["never_compared"]) == (0.25, None, 0.75)
    assert (found["cost"], found["flagship_cost"]) == pytest.approx((0.014, 0.04))
    assert (local.calls, flagship.calls) == (4, 1)
