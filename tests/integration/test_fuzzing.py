"""Generated input: no 5xx and no crash."""

import sys

import pytest

from tests.integration.tools import installed, run
from tests.support import replies
from tests.support.proxy import KEY, two_rungs

pytestmark = pytest.mark.integration

RUNS = {"requests": 6000, "backend_replies": 4000, "streams": 2000, "event_splitter": 15_000, "multipart": 20_000}


@pytest.mark.parametrize("target", RUNS)
async def test_atheris_finds_no_crash(target, tmp_path):
    options = [f"-runs={RUNS[target]}", "-seed=1", "-max_len=96", "-len_control=0", f"-artifact_prefix={tmp_path}/"]
    await run(sys.executable, "-m", "tests.integration.fuzz", target, *options, env={"PYTHONHASHSEED": "0"})
    assert not list(tmp_path.iterdir())


def any_api(body):
    if "questions" in (body or {}) and "state" in body:
        return replies.answering(**dict.fromkeys(body["questions"], replies.noul(0.9)))(body)
    return replies.response() if "input" in (body or {}) else replies.completion()


async def test_schemathesis_finds_no_server_error(serve, local, flagship, tmp_path):
    local.reply = flagship.reply = any_api
    config = two_rungs("chat", local, flagship, {"min_score": 0.9}, cache={"ttl": 60})
    questions = two_rungs("systemone", local, flagship, {"max_error": 0.05})
    config["backends"] |= {f"{name}-questions": backend for name, backend in questions["backends"].items()}
    config["routes"]["questions"] = questions["routes"]["main"] | {"ladder": ["local-questions", "flagship-questions"]}
    proxy = await serve(config)
    options = "--checks not_a_server_error --max-examples 40 --seed 1 --workers 1 --phases coverage,fuzzing --no-color"
    command = [installed("schemathesis/bin/schemathesis"), "run", f"{proxy.url}/openapi.json", *options.split()]
    await run(*command, "--header", f"Authorization: Bearer {KEY}", cwd=tmp_path)
    assert {one.path for one in flagship.received} >= {"/v1/chat/completions", "/v1/responses", "/v1/systemone"}
