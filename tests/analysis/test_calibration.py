"""Calibration against stubs on real sockets. It has its own event loop, so it runs in a thread."""

import asyncio

import pytest
import yaml

from cascadegate.analysis.cases.fields import InputError
from cascadegate.errors import BackendError, ConfigError
from tests.analysis.support import PRICES, calibrated, leaks, reads_the_state, settings_of, unplugged, write_lines
from tests.support.proxy import two_rungs
from tests.support.replies import CHOICE, NOUL, SCORE, SURE, UNSURE, answering, choice, completion, noul, score
from tests.support.stub import Status


@pytest.fixture
def run(tmp_path):
    def run(config, rows, **options):
        path = rows and write_lines(tmp_path / "cases.jsonl", *rows)
        return asyncio.to_thread(calibrated, config, path, tmp_path, **options)

    return run


def only(findings):
    return findings.candidates[0].questions[0]


def row_of(question, value):
    return next(row for row in question.bars if row.bar.value == value)


async def test_failed_calls_are_never_right_and_alone_are_retried(run, local, flagship):
    config, rows = two_rungs("systemone", local, flagship), leaks(40)
    local.reply = lambda body: Status(500) if body["state"].endswith("0.99") else reads_the_state(body)
    failing = sum(row["state"].endswith("0.99") for row in rows[1:])
    first = await run(config, rows)
    assert first.failed_calls == failing > 0
    assert row_of(only(first), (0.5, 0.5)).local == 40 - failing
    local.reply = reads_the_state
    second = await run(config, rows)
    assert (second.failed_calls, local.calls, flagship.calls) == (0, 40 + failing, 0)
    assert only(second).accuracy == pytest.approx(only(first).accuracy + failing / 40)


async def test_the_checkpoint_follows_the_backend_and_not_labels_bars_or_prices(run, local, flagship, tmp_path):
    local.reply, rows = reads_the_state, leaks(10)
    await run(two_rungs("systemone", local, flagship), rows)
    rows[1]["leak"] = not rows[1]["leak"]
    await run(two_rungs("systemone", local, flagship, {"band": [0.1, 0.9]}, **PRICES), rows)
    assert local.calls == 10
    await run(two_rungs("systemone", local, flagship, local_options={"model": "other"}), rows)
    assert local.calls == 20
    await run(two_rungs("systemone", local, flagship), rows, fresh=True)
    assert local.calls == 30
    with pytest.raises(InputError, match="some other file"):
        await run(two_rungs("systemone", local, flagship), rows, checkpoint=tmp_path / "cases.jsonl", fresh=True)
    assert "secret" in (tmp_path / "cases.jsonl").read_text()


async def test_a_dead_rung_stops_the_run_and_the_spending(run, local, flagship):
    local.reply, flagship.reply = Status(500), answering(leak=noul(0.9))
    with pytest.raises(BackendError, match="'local' answered no case"):
        await run(two_rungs("systemone", local, flagship), leaks(200), ask_flagship=True)
    assert flagship.calls < 40


async def test_an_answer_whose_reference_failed_is_not_right(run, local, flagship):
    local.reply = answering(leak=noul(0.99))
    flagship.reply = lambda body: Status(500) if body["state"] == "0" else answering(leak=noul(0.9))(body)
    rows = [{"questions": {"leak": NOUL}}, *({"state": str(index)} for index in range(4))]
    found = await run(two_rungs("systemone", local, flagship), rows)
    assert (only(found).reference, only(found).accuracy, found.failed_calls) == ("the flagship", 0.75, 1)


async def test_a_missing_key_is_explained_before_any_call(run, local, flagship):
    config = two_rungs("systemone", local, flagship, flagship_options={"needs_key": True})
    with pytest.raises(ConfigError, match=r"TYPESAFE_API_KEY.*--flagship-key-env"):
        await run(config, leaks(3), ask_flagship=True)
    assert local.calls == flagship.calls == 0


async def test_choices_scores_tolerance_and_the_share_that_both_get_wrong(run, local, flagship):
    local.reply = answering(who=choice(fitter=0.9, plumber=0.1), when=score(0.0, 1.0, 0.0))
    flagship.reply = answering(who=choice(fitter=1.0, plumber=0.0), when=score(1.0, 0.0, 0.0))
    rows = [{"state": str(index), "who": "fitter" if index else "plumber", "when": 2} for index in range(4)]
    config = two_rungs("systemone", local, flagship, {"questions": {"when": {"tolerance": 1}}}, **PRICES)
    found = await run(config, [{"questions": {"who": CHOICE, "when": SCORE}}, *rows], ask_flagship=True)
    who, when = found.candidates[0].questions
    assert (row_of(who, 0.8).local, row_of(who, 0.85).local, who.both_wrong) == (4, 0, 0.25)
    assert who.calibration_error == pytest.approx(0.9 - 0.75)
    assert (when.accuracy, when.flagship_accuracy, when.both_wrong) == (1, 0, 0)
    assert found.candidates[0].break_even == pytest.approx(0.9)
    assert (found.yaml, "Too few cases" in when.advice, when.cases_needed > 4) == (None, True, True)


async def test_chat_candidates_are_ranked_under_the_routes_checks_and_agree(run, stub, local, flagship, tmp_path):
    def good(body):
        number = int(body["messages"][-1]["content"])
        if number % 10 == 0:
            return completion("Sorry, 7", SURE)
        return completion(f"It is {number}.", SURE) if number % 2 else completion("It is 0.", UNSURE)

    local.reply, better = completion("It is 0.", SURE), await stub(good)
    gate = {"max_error": 0.1, "agree": {"extract": r"\d+"}, "checks": [{"regex": {"must_not_match": "Sorry"}}]}
    config = two_rungs("chat", local, flagship, gate, models=["big"], **PRICES)
    config["backends"]["better"] = {"api": "openai", "url": better.url + "/v1"}
    rows = [{"prompt": str(number), "label": number} for number in range(1, 101)]
    found = await run(config, rows, candidates=["local", "better"])
    assert [(one.backend, one.local_share) for one in found.candidates] == [("better", 0.5), ("local", 0)]
    assert only(found).rejected == {"regex": 10}
    assert found.candidates[0].running.cost == pytest.approx(5)
    route = settings_of(config | yaml.safe_load(found.yaml), tmp_path).routes["main"]
    assert (route.ladder, route.gate.min_score) == (["better", "flagship"], 0.2)
    assert route.gate.checks == settings_of(config, tmp_path).routes["main"].gate.checks


async def test_a_judges_verdict_is_kept_without_the_text(run, stub, local, flagship, tmp_path):
    judge = await stub(answering(verdict=noul(0.9)))
    config = two_rungs("chat", local, flagship, {"agree": {"judge": "judge"}}, models=["big"])
    config["backends"]["judge"] = {"api": "systemone", "url": judge.url}
    rows = [{"prompt": "one"}, {"prompt": "two"}]
    assert only(await run(config, rows)).accuracy == only(await run(config, rows)).accuracy == 1
    assert local.calls == flagship.calls == judge.calls == 2
    assert "answer" not in (tmp_path / "checkpoint").read_text()


async def test_feedback_can_rule_a_band_out_and_never_in(run, serve, local, flagship):
    local.reply, flagship.reply = reads_the_state, answering(leak=noul(0.01))
    config = two_rungs("systemone", local, flagship, {"band": [0.1, 0.8], "max_miss": 0.5})
    proxy = await serve(config)
    said = [("0.02", False)] * 25 + [("0.99", True)] * 25 + [("0.85", False)] * 25 + [("0.35", False)] * 5
    results = await asyncio.gather(*(proxy.ask(f"state {level}") for level, _ in said))
    for result, (_, label) in zip(results, said, strict=True):
        assert (await proxy.post("/v1/feedback", {"request_id": result.id, "label": label})).status == 200
    rows = [{"questions": {"leak": NOUL}}]
    rows += [{"state": f"{index} {level}", "leak": level > 0.5} for index in range(20) for level in (0.02, 0.85, 0.99)]
    assert only(await run(config, rows, max_error=0.25)).recommended.bar.value == (0.5, 0.5)
    both = only(await run(config, rows, max_error=0.25, feedback=True))
    assert both.recommended.bar.value == (0.5, 0.9)
    assert row_of(both, (0.5, 0.5)).feedback_wrong == 25
    alone = await run(config, None, max_error=0.25, feedback=True)
    assert only(alone).recommended.bar.value == (0.1, 0.9)
    assert "no random sample" in alone.notes[0]


def test_a_question_with_no_bar_is_left_to_the_budget(tmp_path):
    config = unplugged("systemone", {"band": [0.2, 0.8], "min_confidence": 0.5})
    answers = {"leak": noul(0.99), "who": choice(fitter=1.0, plumber=0.0)}
    rows = [{"state": str(index), "local": answers, "leak": index % 2, "who": "fitter"} for index in range(80)]
    path = write_lines(tmp_path / "cases.jsonl", {"questions": {"leak": NOUL, "who": CHOICE}}, *rows)
    found = calibrated(config, path, tmp_path, recorded=True, max_error=0.1)
    gate = settings_of(config | yaml.safe_load(found.yaml), tmp_path).routes["main"].gate
    leak, who = (gate.bars_for(gate.questions[name]) for name in ("leak", "who"))
    assert (leak.band, leak.max_error, who.min_confidence) == (None, 0.1, 0)


async def test_blank_labels_are_left_out_and_named(run, local, flagship):
    local.reply, rows = reads_the_state, leaks(5)
    rows[3]["leak"] = ""
    found = await run(two_rungs("systemone", local, flagship), rows)
    assert (only(found).cases, local.calls, flagship.calls) == (4, 4, 0)
    assert "line 4" in found.notes[0]
