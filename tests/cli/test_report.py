from contextlib import closing

import pytest

from cascadegate.analysis.report import build_report
from cascadegate.config.source import ConfigSource
from cascadegate.store.store import Store
from tests.analysis.support import PRICES, command
from tests.support.proxy import in_process, two_rungs
from tests.support.replies import CHOICE, answering, choice, completion


def report_in(folder):
    settings = ConfigSource(folder / "config.yaml").load()
    with closing(Store(settings.store)) as store:
        return build_report(store, settings.routes)


async def test_a_fixed_bar_shows_savings_and_feedback_and_admits_that_its_error_is_unknown(tmp_path, local, flagship):
    name = "[bold]who\x1b[2J"
    local.reply = answering(**{name: choice(fitter=0.9, plumber=0.1)})
    async with in_process(
        two_rungs("systemone", local, flagship, {"min_confidence": 0.6}, **PRICES), tmp_path
    ) as proxy:
        results = [await proxy.ask(**{name: CHOICE}) for _ in range(4)]
        await proxy.post("/v1/feedback", {"request_id": results[0].id, "correct": False})
    (task,) = (await command(tmp_path, "report", "-c", "config.yaml", "--json")).json["tasks"]
    assert (task["state"], task["bar"], task["local_share"]) == ("fixed", "min_confidence: 0.6", 1)
    assert (task["error_rate"], task["error_bound"], task["feedback"]["local_wrong"]) == (None, None, 1)
    assert task["savings"] == pytest.approx(0.036)
    assert "audit_rate" in task["explanation"]
    text = (await command(tmp_path, "report", "-c", "config.yaml")).out
    assert "[bold]who\\x1b[2J" in text
    assert "$0.0360 of $0.0400" in text


async def test_it_says_why_nothing_is_local(tmp_path, local, flagship):
    local.reply = lambda _: completion("Some prose", finish="length" if local.calls % 2 else "stop")
    async with in_process(two_rungs("chat", local, flagship), tmp_path) as proxy:
        for _ in range(20):
            await proxy.chat()
    (task,) = report_in(tmp_path).tasks
    assert (task.state, task.bar, task.local) == ("shadow", "none earned", 0)
    assert "50.0% of items went up as `cut_off`" in task.explanation
    assert "prose needs `agree: " in task.explanation


@pytest.mark.parametrize(("keep_text", "name"), [(True, "plumber"), (False, "option 2")])
async def test_options_are_named_when_the_question_was_kept(tmp_path, local, flagship, keep_text, name):
    local.reply = answering(who=choice(fitter=1.0, plumber=0.0))
    flagship.reply = answering(who=choice(fitter=0.0, plumber=1.0))
    gate = {"min_confidence": 0.6, "mode": "shadow"}
    config = two_rungs("systemone", local, flagship, gate, top={"store": {"keep_text": keep_text}})
    async with in_process(config, tmp_path) as proxy:
        await proxy.ask(who=CHOICE)
    (task,) = report_in(tmp_path).tasks
    assert list(task.missed) == [name]
    assert "would have accepted 100.0%" in task.explanation
