"""Real SDKs, given nothing but the proxy's base URL."""

import json
import shutil
from pathlib import Path

import pytest
import typesafe_sdk

from tests.integration.strict_flagship import StrictFlagship, as_completion
from tests.integration.tools import installed, run
from tests.support import replies
from tests.support.proxy import KEY

pytestmark = pytest.mark.integration


@pytest.fixture
def node(tmp_path):
    async def run_script(name, *arguments, **env):
        (tmp_path / "node_modules").symlink_to(installed("node/node_modules"))
        script = shutil.copy(Path(__file__).with_name("node") / name, tmp_path)
        return json.loads(await run(installed("programs/bin/node"), script, *arguments, env=env))

    return run_script


def speaking_as(name):
    def decide(body, results):
        if body.get("tools") and not results:
            return replies.tool_call(arguments=json.dumps({"city": name}))
        return json.dumps({"city": name}) if body.get("response_format") else name

    return decide


@pytest.mark.parametrize(
    ("prompt", "outcome", "text"), [("easy", "local", "small\u2028é"), ("hard", "escalated", "large\u2028é")]
)
async def test_openai_for_node(node, chat_proxy, local, flagship, prompt, outcome, text):
    def small(body):
        results = [message for message in body["messages"] if message["role"] == "tool"]
        logprob = replies.SURE if body["messages"][0]["content"] == "easy" else replies.UNSURE
        return as_completion(speaking_as("small\u2028é")(body, results), logprob)

    local.reply, flagship.reply = small, StrictFlagship(speaking_as("large\u2028é"))
    proxy = await chat_proxy({"min_score": 0.9, "local_tools": ["lookup"]})
    seen = await node("openai.mjs", prompt, OPENAI_BASE_URL=f"{proxy.url}/v1", OPENAI_API_KEY=KEY)
    assert seen == {
        **dict.fromkeys(("chat", "deltas", "streamed", "toolResult", "response", "responseDeltas"), text),
        "outcome": outcome,
        "streamedTokens": 22,
        "parsed": {"city": text},
        "responseStatus": "completed",
        "error": "BadRequestError",
    }
    assert (flagship.calls == 0) == (outcome == "local")


@pytest.fixture
async def splitting_proxy(question_proxy, local, flagship):
    """The local rung is sure of `leak` and `when`, and not of `who`."""
    unsure = replies.choice(fitter=0.55, plumber=0.45)
    local.reply = replies.answering(leak=replies.noul(0.95), who=unsure, when=replies.score(0, 0.05, 0.95))
    answers = {"leak": replies.noul(0.1), "who": replies.choice(fitter=0.1, plumber=0.9)}
    flagship.reply = lambda body: replies.answering(**answers)(body or {"questions": ["leak"]})
    return await question_proxy()


async def test_typesafe_for_node(node, splitting_proxy, flagship):
    seen = await node("typesafe.mjs", TYPESAFE_BASE_URL=splitting_proxy.url, TYPESAFE_API_KEY=KEY)
    answers = seen["answers"]
    assert seen["encoding"] == "zstd"
    assert (answers["leak"]["noul"], answers["who"]["choice"], answers["when"]["score"]) == (0.95, "plumber", 1.95)
    assert list(flagship.received[0].body["questions"]) == ["who"]
    assert seen["pictured"]["leak"]["noul"] == 0.1
    assert flagship.last.headers["typesafe-danger-zone-images"] == "true"
    assert b"\x89PNG" in flagship.last.content


async def test_typesafe_for_python_with_zstd(splitting_proxy, monkeypatch):
    monkeypatch.setenv("TYPESAFE_BASE_URL", splitting_proxy.url)
    async with typesafe_sdk.AsyncTypeSafeClient(api_key=KEY) as client:
        result = await client.system_one(
            state="The floor under pump 4 is wet. " * 60, questions={"leak": replies.NOUL, "who": replies.CHOICE}
        )
    assert result.raw_http_response.request.headers["content-encoding"] == "zstd"
    assert (result.answers["leak"].noul, result.answers["who"].choice) == (0.95, "plumber")
