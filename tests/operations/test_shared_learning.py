import asyncio
import random
import time

import pytest

from tests.operations.conftest import Start
from tests.operations.traffic import BUDGET, local_share
from tests.support.proxy import Proxy, Result
from tests.support.replies import answering, choice
from tests.support.stub import Stub

pytestmark = pytest.mark.integration


async def test_a_new_replica_answers_with_what_another_has_learned(start: Start, flagship: Stub, database: str) -> None:
    """The desks' names say nothing of their subjects, so only a model that has learned can tell them apart."""
    subjects = {
        "north": ("my invoice", "the refund", "a double charge", "the payment"),
        "east": ("my parcel", "the delivery", "the courier", "a lost package"),
        "west": ("my password", "the login page", "a locked account", "the sign-in code"),
    }
    question = {"type": "choice", "instructions": "Which desk takes this?", "criteria": dict.fromkeys(subjects)}
    dice = random.Random(0)

    def desk_for(state: str) -> str:
        return next(desk for desk, topics in subjects.items() if any(topic in state for topic in topics))

    async def ask(replica: Proxy, requests: int) -> list[Result]:
        opening = ("Please look into", "I need help with", "There is trouble with", "Any news on")
        topics = [topic for some in subjects.values() for topic in some]
        states = [
            f"{dice.choice(opening)} {dice.choice(topics)}, case {dice.randrange(9999)}." for _ in range(requests)
        ]
        results = [await replica.ask(state, desk=question) for state in states]
        wrong.extend(
            one.json["answers"]["desk"]["choice"] != desk_for(state) for one, state in zip(results, states, strict=True)
        )
        return results

    wrong: list[bool] = []
    flagship.reply = lambda body: answering(
        desk=choice(**{desk: float(desk == desk_for(body["state"])) for desk in subjects})
    )(body)
    config = {
        "store": {"url": database},
        "backends": {"mini": {"api": "encoder", "learn": True}, "top": {"api": "systemone", "url": flagship.url}},
        "routes": {"main": {"api": "systemone", "ladder": ["mini", "top"], "gate": {"max_error": BUDGET}}},
    }
    (teacher,) = await start(config)
    while local_share(await ask(teacher, 100)) < 0.5:
        assert len(wrong) < 4000, "no bar was earned"
    teacher.process.terminate()
    await teacher.process.wait()

    (newcomer,) = await start(config)
    ready, calls = time.monotonic(), flagship.calls
    while not local_share(await ask(newcomer, 1)):
        await asyncio.sleep(0.5)
        assert time.monotonic() - ready < 10
    print(f"local after {time.monotonic() - ready:.1f} s and {flagship.calls - calls} flagship calls")
    assert local_share(await ask(newcomer, 60)) > 0.3
    assert sum(wrong[-60:]) <= 6
    assert sum(wrong) <= BUDGET * len(wrong)
