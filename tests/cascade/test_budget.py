"""The error budget as a caller sees it. The controller's own guarantees are tested in tests/budget."""

import asyncio
import random

import pytest

from tests.support.proxy import eventually, in_process, two_rungs
from tests.support.replies import CHOICE, NOUL, UNSURE, answering, choice, chunk, completion, event, noul, streamed_text
from tests.support.stub import Events, Status

BUDGET = {"max_error": 0.2}


@pytest.fixture(autouse=True)
def _seeded():
    random.seed(1)


@pytest.fixture
def agreeing(local, flagship):
    local.reply, flagship.reply = completion("Paris", model="small"), completion(" paris.", model="large")


async def until(outcome, send, most=400):
    for count in range(1, most + 1):
        if (await send()).outcome == outcome:
            return count
    raise AssertionError(f"no reply was {outcome}")


def system(text):
    return [{"role": "system", "content": text}, {"role": "user", "content": "Capital of France?"}]


async def test_a_new_task_gets_the_flagships_answer_and_never_waits_for_the_local_one(chat_proxy, local):
    local.delay = 60
    result = await (await chat_proxy({})).chat()
    assert (result.text, result.verdict) == ("flagship answer", ("shadow", "shadow"))
    await eventually(lambda: local.active)
    await local.stop()


async def test_a_good_rung_earns_its_first_saved_call_within_300_requests_by_default(chat_proxy, agreeing):
    assert 100 < await until("local", (await chat_proxy({})).chat) <= 300


async def test_streamed_answers_are_evidence_too(chat_proxy, agreeing):
    proxy = await chat_proxy(BUDGET)
    await until("local", lambda: proxy.chat(stream=True))
    assert streamed_text((await proxy.chat(stream=True)).content).strip().lower().startswith("paris")


async def test_a_rung_that_is_confident_and_wrong_never_ships_and_is_soon_only_sampled(chat_proxy, local):
    proxy = await chat_proxy(BUDGET)
    results = [await proxy.chat() for _ in range(400)]
    assert {result.text for result in results} == {"flagship answer"}
    assert ("bypassed", "hopeless") in {result.verdict for result in results}


async def test_trust_belongs_to_one_system_prompt_and_one_requested_model(chat_proxy, agreeing):
    proxy = await chat_proxy(BUDGET)
    await until("local", lambda: proxy.chat(messages=system("Be brief.")))
    assert (await proxy.chat(messages=system("Be thorough."))).outcome == "shadow"
    assert (await proxy.chat(messages=system("Be brief."), model="bigger")).outcome == "shadow"


async def test_task_route_pools_prompts_that_vary(chat_proxy, agreeing):
    proxy, numbers = await chat_proxy(BUDGET | {"task": "route"}), iter(range(1000))
    assert await until("local", lambda: proxy.chat(messages=system(f"Customer {next(numbers)}"))) < 100


@pytest.mark.parametrize("rung", ["local", "flagship"])
async def test_a_new_model_name_sends_the_task_back_to_shadow(chat_proxy, agreeing, local, flagship, rung):
    proxy = await chat_proxy(BUDGET)
    await until("local", proxy.chat)
    {"local": local, "flagship": flagship}[rung].reply = completion("Paris", model="upgraded")
    assert await until("shadow", proxy.chat) < 100


async def test_an_audited_caller_gets_the_flagships_answer_or_if_it_fails_the_local_one(chat_proxy, flagship):
    proxy = await chat_proxy({"min_score": 0.9, "audit_rate": 1}, flagship_options={"price": {"call": 1}})
    result = await proxy.chat()
    assert (result.text, result.verdict) == ("flagship answer", ("audited", "audit"))
    assert await proxy.metric("cascade_cost_usd_total", purpose="audit") == 1
    flagship.reply = Status(500)
    result = await proxy.chat()
    assert (result.text, result.verdict) == ("local answer", ("local", None))


async def test_an_audit_whose_stream_breaks_off_leaves_the_caller_the_local_answer(chat_proxy, flagship):
    flagship.reply = Events([event(chunk({"content": "flag"}))])
    result = await (await chat_proxy({"min_score": 0.9, "audit_rate": 1})).chat(stream=True)
    assert (streamed_text(result.content), result.outcome) == ("local answer", "local")


async def test_audit_rate_measures_a_fixed_bar(chat_proxy, flagship):
    proxy = await chat_proxy({"min_score": 0.9, "audit_rate": 0.3})
    for _ in range(200):
        await proxy.chat()
    assert 40 < flagship.calls < 80
    assert await proxy.metric("cascade_error_rate") == pytest.approx(0.7, abs=0.2)


async def test_one_coin_audits_all_of_a_requests_budgeted_questions_and_none_with_a_fixed_bar(
    question_proxy, local, flagship
):
    crew = choice(fitter=0.99, plumber=0.01)
    local.reply = flagship.reply = answering(leak=noul(0.99), crew=crew, backup=crew)
    proxy = await question_proxy(BUDGET | {"band": [0.2, 0.8]})

    def send():
        return proxy.ask(leak=NOUL, crew=CHOICE, backup=CHOICE | {"instructions": "And then?"})

    await until("local", send)
    await until("audited", send)
    assert {tuple(call.body["questions"]) for call in flagship.received} == {("crew", "backup")}


@pytest.mark.parametrize("where", ["gate", "route"])
async def test_mode_shadow_serves_the_flagship_and_records_what_the_gate_would_have_done(chat_proxy, local, where):
    shadow = {"mode": "shadow"}
    proxy = await (chat_proxy({"min_score": 0.9} | shadow) if where == "gate" else chat_proxy(**shadow))
    for logprob in (-0.01, UNSURE):
        local.reply = completion("local answer", logprob)
        result = await proxy.chat()
        assert (result.text, result.outcome) == ("flagship answer", "shadow")
        await proxy.cascade.recall(result.id)
    (task,) = proxy.cascade.tasks
    assert (task.summary.items, task.summary.accepted, task.summary.local) == (2, 1, 0)


async def test_a_lower_rung_in_shadow_still_earns_its_place_below_one_that_serves(serve, stub):
    first, second, top = [await stub(completion("Paris")) for _ in range(3)]
    first.reply = Status(400)
    backends = {name: {"api": "openai", "url": one.url} for name, one in zip("abc", (first, second, top), strict=True)}
    route = {"api": "chat", "ladder": ["a", "b", "c"], "gate": {"max_error": 0.4}}
    proxy = await serve({"backends": backends, "routes": {"main": route}})
    await until("local", proxy.chat)
    first.reply = completion("Paris", model="first")
    await eventually(lambda: _served_by(proxy, "first"), 30)
    assert {task.info.terms.max_error for task in proxy.cascade.tasks} == {0.2}


async def _served_by(proxy, model):
    return (await proxy.chat()).json["model"] == model


@pytest.mark.parametrize(
    ("gate", "ours", "theirs", "agree"),
    [
        ({}, 0.6, 0.95, True),
        ({"thresholds": [0.5, 0.9]}, 0.6, 0.95, False),
        ({}, 0.49, 0.5, False),
    ],
)
async def test_nouls_agree_on_the_same_side_of_every_threshold(
    question_proxy, local, flagship, gate, ours, theirs, agree
):
    local.reply, flagship.reply = answering(leak=noul(ours)), answering(leak=noul(theirs))
    proxy = await question_proxy(gate)
    decision = await proxy.cascade.recall((await proxy.ask()).id)
    assert decision.items[0].steps[0].comparison == ("agrees" if agree else "differs")


async def test_evidence_survives_a_restart_but_not_a_change_of_gate(tmp_path, local, flagship, agreeing):
    async with in_process(two_rungs("chat", local, flagship, BUDGET), tmp_path) as proxy:
        await until("local", proxy.chat)
    async with in_process(two_rungs("chat", local, flagship, BUDGET), tmp_path) as proxy:
        assert (await proxy.chat()).outcome in ("local", "audited")
    async with in_process(two_rungs("chat", local, flagship, BUDGET | {"agree": {"extract": "."}}), tmp_path) as proxy:
        assert (await proxy.chat()).outcome == "shadow"


async def test_a_route_that_loses_money_is_bypassed_sampled_and_comes_back(chat_proxy, local, flagship):
    local.reply, flagship.reply = completion("Paris", tokens=(200, 0)), completion("Paris", tokens=(20, 0))
    prices = {"local_options": {"price": {"input": 1}}, "flagship_options": {"price": {"call": 0.0001}}}
    proxy = await chat_proxy(BUDGET, **prices)
    results = [await proxy.chat() for _ in range(200)]
    late = [result.reason for result in results[100:]]
    assert 75 < late.count("losing_money") < 100
    assert await proxy.metric("cascade_break_even_rate") < 0
    local.reply = completion("Paris", tokens=(1, 0))

    async def recovered():
        return all([(await proxy.chat()).reason != "losing_money" for _ in range(20)])

    await eventually(recovered, 60)


async def test_a_route_past_max_added_latency_is_bypassed(chat_proxy, local):
    local.delay = 0.3
    proxy = await chat_proxy(max_added_latency=0.1)
    assert {result.outcome for result in await asyncio.gather(*(proxy.chat() for _ in range(40)))} == {"local"}
    assert ("bypassed", "too_slow") in [(await proxy.chat()).verdict for _ in range(3)]


async def test_endless_new_models_and_questions_leave_tasks_and_metrics_bounded(question_proxy, local, flagship):
    local.reply = flagship.reply = lambda body: answering(**dict.fromkeys(body["questions"], noul(0.9)))(body)
    proxy = await question_proxy({}, top={"store": {"max_tasks": 20}})

    async def lines_after(numbers):
        for number in numbers:
            await proxy.ask(model=f"model-{number}", **{f"q{number}": NOUL | {"instructions": str(number)}})
        return len((await proxy.get("/metrics")).content.splitlines())

    assert await lines_after(range(30)) == await lines_after(range(30, 120))
    assert len(list(proxy.cascade.tasks)) == 20


async def test_callers_with_bad_keys_do_not_keep_a_task_in_shadow(chat_proxy, agreeing, flagship):
    good = flagship.reply
    flagship.reply = lambda body: good if flagship.last.headers["authorization"].endswith("good") else Status(401)
    proxy = await chat_proxy(BUDGET)

    async def one_of_each():
        await proxy.chat(key="bad")
        return await proxy.chat(key="good")

    assert await until("local", one_of_each) < 100
