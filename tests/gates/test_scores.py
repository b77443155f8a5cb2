"""Several scores together, and scores and judges under the error budget."""

import asyncio
import itertools
import random

import pytest

from tests.gates.judges import believing, judged
from tests.support.replies import SURE, UNSURE, completion
from tests.support.stub import Status

BOTH = [{"verifier": "judge"}, "logprobs"]


async def outcomes(proxy, prompts):
    results = []
    for prompt in prompts:
        results.append(await proxy.chat(prompt))
        await asyncio.sleep(0.002)  # Comparisons in shadow end after the reply.
    return results


@pytest.fixture(autouse=True)
def _seeded_audits():
    random.seed(0)


@pytest.mark.parametrize(
    ("logprob", "belief", "reason", "judge_calls"),
    [(SURE, 0.9, None, 1), (SURE, 0.5, "low_score", 1), (UNSURE, 0.9, "low_score", 0), (None, 0.9, "no_score", 0)],
)
async def test_every_score_must_reach_a_fixed_bar_and_the_cheap_one_goes_first(
    serve, local, flagship, stub, logprob, belief, reason, judge_calls
):
    local.reply, judge = completion("Paris", logprob), await stub(believing(belief))
    proxy = await serve(judged(local, flagship, judge, {"score": BOTH, "min_score": 0.8}))
    assert ((await proxy.chat()).reason, judge.calls) == (reason, judge_calls)


@pytest.mark.parametrize("gate", [{"min_score": 0}, {"min_score": 0.8, "checks": [{"regex": "flagship"}]}])
async def test_no_score_is_paid_for_when_it_could_not_change_the_ruling(serve, local, flagship, stub, gate):
    judge = await stub(believing(0.9))
    proxy = await serve(judged(local, flagship, judge, {"score": BOTH} | gate))
    assert ((await proxy.chat()).status, judge.calls) == (200, 0)


async def test_under_the_budget_the_score_that_predicts_agreement_decides(serve, local, flagship, stub):
    coin = random.Random(1)
    flagship.reply = completion("right")
    # The model's own confidence is noise, and mostly lower than the judge's.
    local.reply = lambda body: completion(body["messages"][0]["content"], -1 - 2 * coin.random())
    judge = await stub(believing(lambda body: 0.95 if body["state"]["answer"] == "right" else 0.5))
    proxy = await serve(judged(local, flagship, judge, {"score": BOTH, "max_error": 0.1}))
    results = await outcomes(proxy, itertools.islice(itertools.cycle(["right", "wrong"]), 400))
    assert results[0].outcome == "shadow"
    assert sum(result.text == "wrong" for result in results) <= 0.1 * len(results)
    assert sum(result.outcome == "local" for result in results[-100::2]) >= 25


@pytest.mark.parametrize(("verdict", "earns"), [(believing(0.9), True), (believing(0.1), False), (Status(400), False)])
async def test_prose_earns_a_bar_only_if_the_judge_finds_it_the_same(serve, local, flagship, stub, verdict, earns):
    judge = await stub(verdict)
    gate = {"max_error": 0.2, "agree": {"judge": "judge"}}
    proxy = await serve(judged(local, flagship, judge, gate, price={"call": 1}))
    results = await outcomes(proxy, ["Hello"] * 60)
    assert any(result.outcome == "local" for result in results) == earns
    state = judge.last.body["state"]
    assert (state["first"], state["second"]) == ("local answer", "flagship answer")
    assert not earns or await proxy.metric("cascade_cost_usd_total", backend="judge", purpose="gate") >= 1


async def test_the_caller_does_not_wait_for_the_judge_of_a_comparison(serve, local, flagship, stub):
    replied = asyncio.Event()

    async def verdict(body):
        await replied.wait()
        return believing(0.9)(body)

    proxy = await serve(judged(local, flagship, await stub(verdict), {"agree": {"judge": "judge"}}))
    assert (await asyncio.wait_for(proxy.chat(), 10)).outcome == "shadow"
    replied.set()
