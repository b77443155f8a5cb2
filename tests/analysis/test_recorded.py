import time

import pytest

from cascadegate.analysis.cases.fields import InputError
from cascadegate.analysis.cases.file import CaseFile, Layout
from cascadegate.analysis.replay.recorded import replay_recorded
from cascadegate.errors import ConfigError
from tests.analysis.support import calibrated, exam, settings_of, unplugged, write_lines
from tests.support.replies import NOUL, noul


@pytest.fixture
def play(tmp_path):
    def play(config, *rows, seed=0):
        file = CaseFile(write_lines(tmp_path / "recorded.jsonl", *rows), Layout())
        return replay_recorded(settings_of(config, tmp_path), "main", file, seed=seed, shuffle=False)

    return play


def timed(logprob, local_ms, content="B"):
    local = {"content": content, "logprobs": [logprob], "latency_ms": local_ms}
    return {"prompt": "Which?", "local": local, "flagship": {"content": "A", "latency_ms": 400}, "gold": "A"}


@pytest.mark.parametrize(
    ("logprob", "local_ms", "hedge_after", "seconds", "calls", "differs"),
    [
        (-0.01, 300, None, 0.3, 0, 1),
        (-2, 300, None, 0.7, 1, 0),
        (-0.01, 50, 0.1, 0.05, 0, 1),
        (-0.01, 300, 0.1, 0.3, 1, 1),
        (-2, 300, 0.1, 0.5, 1, 0),
        (-0.01, 900, 0.1, 0.5, 1, 0),
        (-0.01, 100_000, None, 60.4, 1, 0),
    ],
)
def test_hedges_and_timeouts_run_on_recorded_time(play, logprob, local_ms, hedge_after, seconds, calls, differs):
    clock = time.monotonic
    found = play(unplugged("chat", {"min_score": 0.9}, hedge_after=hedge_after), timed(logprob, local_ms))
    assert (found.latency.mean, found.flagship_calls, found.disagreement) == (pytest.approx(seconds), calls, differs)
    assert (found.cost, found.flagship_cost) == pytest.approx((0.001 + 0.01 * calls, 0.01))
    assert time.monotonic is clock


@pytest.mark.parametrize("hedge_after", [None, 0.3])
def test_calibrates_arithmetic_matches_the_real_ladder(play, tmp_path, hedge_after):
    config = unplugged("chat", {"min_score": 0.7}, hedge_after=hedge_after)
    played = play(config, *exam(150))
    found = calibrated(config, tmp_path / "recorded.jsonl", tmp_path, recorded=True)
    (row,) = (row for row in found.candidates[0].questions[0].bars if row.current)
    assert (row.running.latency.mean, row.running.latency.p90) == pytest.approx(
        (played.latency.mean, played.latency.p90)
    )
    assert (row.running.flagship_calls, row.running.cost * 0.15) == pytest.approx((played.flagship_calls, played.cost))
    assert row.error_rate == played.disagreement if hedge_after is None else row.error_rate > played.disagreement


def test_the_budget_starts_in_shadow_and_a_seed_repeats(play):
    config, rows = unplugged("chat", {"max_error": 0.1}), list(exam(400))
    found = play(config, *rows)
    assert found.reasons["shadow"] > 20
    assert found.reasons["audit"] > 0
    assert found.flagship_calls < 0.8
    assert found.disagreement <= 0.1
    assert play(config, *rows) == found != play(config, *rows, seed=1)


def test_questions_escalate_singly_and_labels_stand_in_for_the_flagship(play):
    row = {"state": "Wet", "local": {"a": noul(0.9), "b": noul(0.5)}, "gold": {"a": False, "b": True}}
    found = play(unplugged("systemone", {"band": [0.2, 0.8]}), {"questions": {"a": NOUL, "b": NOUL}}, row)
    assert (found.flagship_calls, found.local_share, found.disagreement, found.accuracy) == (1, 0.5, 0.5, 0.5)
    assert (found.reasons, found.latency) == ({"in_band": 1}, None)


def test_samples_are_drawn_in_order_and_never_twice(play):
    def config(count):
        return unplugged("chat", {"score": {"samples": {"count": count}}, "min_score": 1})

    row = {"prompt": "Which?", "local": {"content": "So, A", "samples": ["So, A", "So, A", "B"]}, "flagship": "A"}
    agreeing = play(config(2), {"extract": "[AB]"}, row)
    assert (agreeing.local_share, agreeing.disagreement) == (1, 0)
    assert play(config(3), row).local_share == 0
    row["local"]["samples"] = ["A", "A"]
    with pytest.raises(InputError, match=r"line 1: .*more `samples`"):
        play(config(3), row)


def test_what_cannot_be_played_is_refused(play):
    config = unplugged("chat", {"min_score": 0.9})
    with pytest.raises(InputError, match="line 2: has no recorded `local`"):
        play(config, timed(-1, 1), {"prompt": "Which?", "flagship": "A"})
    with pytest.raises(InputError, match=r"line 1: `local` needs `latency_ms`"):
        play(config, timed(-1, "slow"))
    with pytest.raises(ConfigError, match="no model calls"):
        play(unplugged("chat", {"score": {"verifier": "large"}}), timed(-1, 1))
