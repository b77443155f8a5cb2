import itertools

import pytest

from tests.gates.judges import believing, judged
from tests.support.proxy import two_rungs
from tests.support.replies import answering, completion, json_format, noul
from tests.support.stub import Status


def sampling(*texts, n="honoured"):
    """A server that gives these answers in turn. `n` may also be ignored, capped, or refused with a status."""
    turns = itertools.cycle(texts)

    def reply(body):
        count = body.get("n", 1)
        if count > 1 and isinstance(n, int):
            return Status(n)
        count = {"ignored": 1, "capped": min(count, 2)}.get(n, count)
        return completion() | {
            "choices": [completion(next(turns))["choices"][0] | {"index": at} for at in range(count)]
        }

    return reply


def samples(count, min_score=1, agree="exact", **options):
    return {"score": {"samples": {"count": count, **options}}, "min_score": min_score, "agree": agree}


@pytest.mark.parametrize(("n", "calls"), [("honoured", 2), ("ignored", 5), ("capped", 4), (400, 6), (500, 6)])
async def test_every_sample_is_drawn_whatever_the_server_does_with_n(chat_proxy, local, n, calls):
    proxy = await chat_proxy(samples(5))
    local.reply = sampling("Paris", "paris.", n=n)
    result = await proxy.chat()
    assert (result.outcome, len(result.json["choices"]), local.calls) == ("local", 1, calls)
    local.reply = sampling(*["Paris"] * 4, "Lyon", n=n)
    assert (await proxy.chat()).verdict == ("escalated", "low_score")


async def test_a_server_that_refused_n_is_not_sent_it_again(chat_proxy, local):
    local.reply = sampling("Paris", n=400)
    proxy = await chat_proxy(samples(3))
    await proxy.chat(), await proxy.chat()
    assert sum("n" in one.body for one in local.received) == 1


async def test_failed_samples_escalate_and_are_not_taken_for_a_refusal_of_n(chat_proxy, local):
    local.reply = lambda body: Status(500) if "temperature" in body else completion()
    proxy = await chat_proxy(samples(3))
    assert (await proxy.chat()).verdict == ("escalated", "gate_error")
    local.reply = sampling("Paris")
    assert ((await proxy.chat()).outcome, local.last.body["n"]) == ("local", 2)


@pytest.mark.parametrize(("min_score", "outcome"), [(0.75, "local"), (0.76, "escalated")])
async def test_the_score_is_the_share_that_agrees_with_the_served_answer(chat_proxy, local, min_score, outcome):
    local.reply = sampling("Paris", "Lyon", "Paris", "Paris")
    assert (await (await chat_proxy(samples(4, min_score))).chat()).outcome == outcome


async def test_samples_are_never_greedy_or_seeded(chat_proxy, local):
    local.reply = sampling("Paris")
    proxy = await chat_proxy(samples(3, temperature=0.9))
    await proxy.chat(temperature=0, seed=1, top_p=0.01, top_k=1, stream=True)
    served, extra = (one.body for one in local.received)
    assert (served["temperature"], served["seed"], extra["temperature"]) == (0, 1, 0.9)
    assert not extra.keys() & {"seed", "top_p", "top_k", "stream"}
    await proxy.chat(temperature=1.2)
    assert local.last.body["temperature"] == 1.2


async def test_extract_compares_only_the_final_answer(chat_proxy, local):
    proxy = await chat_proxy(samples(2, agree={"extract": r"= (\d+)"}))
    local.reply = sampling("x = 1, so y = 4", "Plainly y = 4!")
    assert (await proxy.chat()).outcome == "local"
    local.reply = sampling("y = 4", "y = 4, no: y = 5")
    assert (await proxy.chat()).reason == "low_score"


async def test_a_judge_is_asked_once_for_each_other_wording(serve, local, flagship, stub):
    judge = await stub(believing(lambda body: 0.9 if "Paris" in body["state"]["second"] else 0.1))
    proxy = await serve(judged(local, flagship, judge, samples(4, agree={"judge": "judge"})))
    local.reply = sampling("Paris", "It is Paris", "It is Paris", "paris")
    assert ((await proxy.chat()).outcome, judge.calls) == ("local", 1)
    local.reply = sampling("Paris", "It is Paris", "Lyon", "Paris")
    assert (await proxy.chat()).reason == "low_score"


async def test_samples_queue_under_max_concurrency(chat_proxy, local):
    local.reply, local.delay = sampling("Paris", n="ignored"), 0.02
    proxy = await chat_proxy(samples(8), local_options={"max_concurrency": 2})
    assert ((await proxy.chat()).outcome, local.calls, local.most_active) == ("local", 8, 2)


async def test_samples_are_billed_to_the_gate(chat_proxy, local):
    local.reply = sampling("Paris", n="ignored")
    proxy = await chat_proxy(samples(4), local_options={"price": {"call": 0.5}})
    await proxy.chat()
    costs = [await proxy.metric("cascade_cost_usd_total", purpose=purpose) for purpose in ("serve", "gate")]
    assert costs == [0.5, 1.5]


async def test_a_rung_that_cannot_sample_does_not_pass_by_agreeing_with_itself(serve, local, flagship):
    local.reply = answering(spam=noul(0.6))
    proxy = await serve(two_rungs("chat", local, flagship, samples(2), local_options={"api": "systemone"}))
    assert (await proxy.chat(response_format=json_format(spam={"type": "boolean"}))).reason == "gate_error"
