"""A learning rung as a caller sees it, with the real encoder. Only learning can tell these desks apart by name."""

import asyncio
import json
import random
from typing import Any

import pytest

from tests.cli.test_serve import run
from tests.support.proxy import Proxy, Result, eventually, two_rungs
from tests.support.replies import answering, calling, choice, completion, json_format, tool, tool_call

pytestmark = pytest.mark.slow

TOPICS = {
    "north": ("my invoice", "the refund", "a double charge"),
    "east": ("my parcel", "the delivery", "the courier"),
    "west": ("my password", "the login page", "a locked account"),
}
FIELD = {"enum": list(TOPICS)}
QUESTION = {"type": "choice", "instructions": "Which desk takes this?", "criteria": dict.fromkeys(TOPICS)}


def desk_in(text: str) -> str:
    return next(desk for desk, topics in TOPICS.items() if any(topic in text for topic in topics))


def knowing(body: dict[str, Any]) -> Any:
    desk = desk_in(json.dumps(body))
    if "questions" in body:
        return answering(desk=choice(**{name: float(name == desk) for name in TOPICS}))(body)
    filled = json.dumps({"desk": desk})
    return calling(tool_call("send", filled)) if "tools" in body else completion(filled)


async def send(proxy: Proxy, form: str, desk: str) -> tuple[Result, str]:
    """The reply to a ticket for this desk, and the desk that it names."""
    text = f"Please look into {random.choice(TOPICS[desk])}, case {random.randrange(9999)}."
    if form == "question":
        result = await proxy.ask(text, desk=QUESTION)
        return result, result.json["answers"]["desk"]["choice"]
    if form == "schema":
        result = await proxy.chat(text, response_format=json_format(desk=FIELD))
        return result, json.loads(result.text)["desk"]
    result = await proxy.chat(text, tools=[tool("send", desk=FIELD)], tool_choice="required")
    return result, json.loads(result.json["choices"][0]["message"]["tool_calls"][0]["function"]["arguments"])["desk"]


async def has_learned(proxy: Proxy, form: str, *, label: bool = False) -> bool:
    """Whether the encoder answers a round of tickets, all of them rightly."""
    right = True
    for desk in [*TOPICS] * 3:
        result, named = await send(proxy, form, desk)
        right &= (result.outcome, named) == ("local", desk)
        if label:
            given = {"request_id": result.id, "label": desk if form == "question" else {"desk": desk}}
            assert (await proxy.post("/v1/feedback", given)).json["correct"] is (named == desk)
    return right


@pytest.fixture
def learner(serve: Any, flagship: Any) -> Any:
    async def start(form: str, learn: bool | str, gate: dict[str, float]) -> Proxy:
        config = two_rungs("systemone" if form == "question" else "chat", flagship, flagship, gate)
        config["backends"]["local"] = {"api": "encoder", "learn": learn}
        proxy: Proxy = await serve(config)
        await proxy.cascade.router.backends["local"].loader.wait()
        return proxy

    random.seed(1)
    flagship.reply = knowing
    return start


@pytest.mark.parametrize("form", ["schema", "tool"])
async def test_enum_fields_are_learned_from_the_flagship_and_earn_a_bar(learner: Any, form: str) -> None:
    proxy = await learner(form, True, {"max_error": 0.2})
    await eventually(lambda: has_learned(proxy, form), 60)


@pytest.mark.parametrize("form", ["question", "schema", "tool"])
async def test_learn_feedback_learns_from_labels_and_not_from_the_flagship(learner: Any, form: str) -> None:
    proxy = await learner(form, "feedback", {"min_score": 0.8})
    for _ in range(10):
        assert not await has_learned(proxy, form)
        await asyncio.sleep(0.2)
    await eventually(lambda: has_learned(proxy, form, label=True), 60)


@pytest.mark.parametrize("form", ["question", "schema"])
async def test_forget_undoes_what_a_running_proxy_has_learned(learner: Any, form: str) -> None:
    proxy = await learner(form, "feedback", {"min_score": 0.8})
    await eventually(lambda: has_learned(proxy, form, label=True), 60)
    name = "desk" if form == "question" else "completion"
    assert (await run("forget", name, "--config", proxy.folder / "config.yaml"))[0] == 0

    async def nothing_is_local() -> bool:
        return {(await send(proxy, form, desk))[0].outcome for desk in [*TOPICS] * 3} == {"escalated"}

    await eventually(nothing_is_local, 20)
    await asyncio.sleep(3)
    assert await nothing_is_local()
