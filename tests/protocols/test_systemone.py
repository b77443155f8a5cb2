import base64
import json

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from cascadegate.protocols.base import Served, Target, Wishes
from cascadegate.protocols.messages import Reply
from cascadegate.protocols.systemone.answers import confidence
from cascadegate.protocols.systemone.call import SystemOneCall
from tests.support.replies import CHOICE, NOUL, SCORE, answering, choice, noul, question_request, score
from tests.support.stub import Status

FLAGSHIP = {"leak": noul(0.99), "crew": choice(fitter=0.0, plumber=1.0), "risk": score(0.0, 0.0, 1.0)}


@pytest.fixture(autouse=True)
def _answers(local, flagship):
    local.reply = answering("small", leak=noul(0.9), crew=choice(fitter=0.9, plumber=0.1), risk=score(0.9, 0.1, 0.0))
    flagship.reply = answering("large", {"input_tokens": 371, "output_tokens": 40}, **FLAGSHIP)


def backends_in(result):
    return {name: one["backend"] for name, one in result.json["x_cascade"]["answers"].items()}


def test_confidence_is_typesafes_formula():
    assert confidence("choice", [0.8, 0.15, 0.05]) == pytest.approx(0.7)
    assert confidence("score", [0.1, 0.7, 0.2]) == pytest.approx(0.55)
    assert confidence("score", [0.5, 0, 0, 0.5]) == 0
    assert confidence("choice", [1.0]) == 1


async def test_the_band_has_three_parts_and_includes_its_ends(question_proxy, local):
    proxy = await question_proxy({"band": [0.1, 0.7]})
    outcomes = []
    for probability in (0.0, 0.1, 0.11, 0.69, 0.7, 1):
        local.reply = answering(leak=noul(probability))
        outcomes.append((await proxy.ask()).outcome)
    assert outcomes == ["local", "local", "escalated", "escalated", "local", "local"]


async def test_only_questions_in_band_go_up_in_one_call_and_the_answers_are_merged(question_proxy, local, flagship):
    local.reply = answering("small", leak=noul(0.5), crew=choice(fitter=0.9, plumber=0.1), risk=score(0.4, 0.2, 0.4))
    result = await (await question_proxy()).ask(risk=SCORE, crew=CHOICE, leak=NOUL)
    assert (flagship.calls, flagship.last.body["questions"]) == (1, {"risk": SCORE, "leak": NOUL})
    assert list(backends_in(result).items()) == [("risk", "flagship"), ("crew", "local"), ("leak", "flagship")]
    assert (result.json["model"], result.json["usage"]) == ("large", {"input_tokens": 371, "output_tokens": 40})
    assert result.verdict == ("partial", "low_confidence")
    assert result.headers["x-typesafe-request-id"] == result.id


async def test_a_question_can_have_bars_of_its_own(question_proxy):
    own = {"leak": {"band": [0.1, 0.95]}, "crew": {"min_confidence": 0.9}, "budgeted": {"max_error": 0.1}}
    proxy = await question_proxy({"band": [0.2, 0.8], "min_confidence": 0.6, "questions": own})
    result = await proxy.ask(leak=NOUL, crew=CHOICE, risk=SCORE, budgeted=NOUL)
    reasons = {name: one["reason"] for name, one in result.json["x_cascade"]["answers"].items()}
    assert reasons == {"leak": "in_band", "crew": "low_confidence", "risk": None, "budgeted": "invalid_answer"}


async def test_a_type_with_no_fixed_bar_is_under_the_budget(question_proxy):
    result = await (await question_proxy({"band": [0.2, 0.8]})).ask(leak=NOUL, crew=CHOICE)
    assert (backends_in(result), result.reason) == ({"leak": "local", "crew": "flagship"}, "shadow")


async def test_the_gate_reads_probabilities_and_not_the_servers_confidence(question_proxy, local):
    proxy = await question_proxy()
    local.reply = answering(crew=choice(0.99, fitter=0.6, plumber=0.4))
    assert (await proxy.ask(crew=CHOICE)).reason == "low_confidence"
    local.reply = answering(crew=choice(0.1, fitter=0.9, plumber=0.1))
    assert (await proxy.ask(crew=CHOICE)).json["answers"]["crew"]["confidence"] == 0.8


@pytest.mark.parametrize(
    ("name", "answer"),
    [
        ("leak", None),
        ("leak", noul(1.7)),
        ("leak", noul("0.9")),
        ("leak", noul(True)),
        ("leak", noul(float("nan"))),
        ("leak", {"noul": 0.9}),
        ("leak", {"type": "refusal"}),
        ("leak", choice(fitter=1.0)),
        ("crew", choice(fitter=0.0, roofer=1.0)),
        ("crew", choice(fitter=0.9, plumber=0.9)),
        ("crew", choice(fitter=1.0)),
        ("crew", choice(fitter=0.95, plumber=0.05) | {"choice": "plumber"}),
        ("crew", choice(fitter=1.0, plumber=0.0) | {"choice": ["fitter"]}),
    ],
)
async def test_a_broken_answer_escalates_that_question_only(question_proxy, local, flagship, name, answer):
    local.reply = answering(**{"leak": noul(0.9), "crew": choice(fitter=1.0, plumber=0.0), name: answer})
    result = await (await question_proxy()).ask(leak=NOUL, crew=CHOICE)
    assert (list(flagship.last.body["questions"]), result.reason) == ([name], "invalid_answer")


async def test_rounding_is_tolerated_and_more_so_with_many_options(question_proxy, local):
    proxy = await question_proxy()
    local.reply = answering(crew=choice(fitter=0.9, plumber=0.09))
    assert (await proxy.ask(crew=CHOICE)).outcome == "local"
    rounded = {"top": 0.79} | {f"other {number}": 0.01 for number in range(39)}
    local.reply = answering(crew=choice(**rounded))
    assert (await proxy.ask(crew=CHOICE | {"criteria": dict.fromkeys(rounded)})).outcome == "local"


async def test_a_local_answer_is_made_to_parse_in_the_sdk(question_proxy, local):
    levels = [{"when": "later"}, {"when": "soon"}, "now"]
    sloppy = {"type": "score", "probabilities": {"0": 0, "1": 0, "2": 1}, "legend": {"0": "{'when': 'later'}"}}
    local.reply = {"answers": {"risk": sloppy}, "usage": {"input_tokens": 12.0}}
    result = await (await question_proxy()).ask(risk=SCORE | {"criteria": levels})
    risk = result.json["answers"]["risk"]
    assert (risk["legend"], risk["score"], risk["confidence"]) == (dict(zip("012", levels, strict=True)), 2, 1)
    assert b'"usage":{"input_tokens":12,"output_tokens":0}' in result.content
    assert result.json["model"] == "jev-latest"


async def test_a_local_server_gets_known_fields_with_criteria_folded_and_the_flagship_gets_everything(
    question_proxy, local, flagship
):
    local.reply = answering(leak=noul(0.5))
    leak = {"type": "noul", "x_note": 1, "criteria": {"true": "Liquid outside the pipework", "false": None}}
    body = {"x_trace": "t"} | question_request(leak=leak, crew=CHOICE | {"instructions": None})
    await (await question_proxy(local_options={"model": "jevos"})).post("/v1/systemone", body)
    assert list(local.last.body) == ["model", "state", "questions"]
    assert local.last.body["questions"] == {
        "leak": {
            "type": "noul",
            "criteria": {"true": "Liquid outside the pipework"},
            "instructions": "Answer yes if: Liquid outside the pipework",
        },
        "crew": {"type": "choice", "criteria": CHOICE["criteria"]},
    }
    assert flagship.last.content == json.dumps(body).encode()


@pytest.mark.parametrize(
    ("usage", "sent_up"),
    [
        ({"truncated": True, "truncated_questions": ["crew"]}, ["crew"]),
        ({"truncated": True}, ["leak", "crew"]),
        ({"state_tokens_dropped": 40}, ["leak", "crew"]),
        ({"truncated": False, "options": {"crew": {"distinct": 1}}}, ["crew"]),
    ],
)
async def test_questions_that_the_server_says_it_cut_escalate(question_proxy, local, flagship, usage, sent_up):
    local.reply = answering("small", usage, leak=noul(0.9), crew=choice(fitter=1.0, plumber=0.0))
    result = await (await question_proxy()).ask(leak=NOUL, crew=CHOICE)
    assert (list(flagship.last.body["questions"]), result.reason) == (sent_up, "truncated")


@pytest.mark.parametrize(
    ("model", "usage", "options"),
    [("laya-rl-agent", {}, {}), ("small", {"input_tokens": 512}, {}), ("small", {}, {"context": 512})],
)
async def test_state_that_was_cut_in_silence_escalates(question_proxy, local, model, usage, options):
    local.reply = answering(model, usage, leak=noul(0.9))
    proxy = await question_proxy(local_options=options)
    assert (await proxy.ask("a short note")).outcome == "local"
    assert (await proxy.ask("a long note " * 400)).reason == "truncated"


async def test_a_peak_on_little_label_mass_is_not_trusted(question_proxy, local):
    local.reply = {"model": "m", "answers": {"leak": noul(0.99)}, "diagnostics": {"leak": {"label_mass": 0.02}}}
    assert (await (await question_proxy()).ask()).reason == "invalid_answer"


@pytest.mark.parametrize("reply", [Status(422), Status(501), Status(500), [], web.Response(text="oops")])
async def test_any_failure_of_the_local_server_escalates(question_proxy, local, reply):
    local.reply = reply
    assert backends_in(await (await question_proxy()).ask()) == {"leak": "flagship"}


async def test_an_answer_that_the_flagship_leaves_out_is_marked_unsure(question_proxy, local, flagship):
    local.reply = flagship.reply = answering(leak=noul(0.9))
    result = await (await question_proxy()).ask(leak=NOUL, crew=CHOICE)
    assert list(result.json["answers"]) == ["leak"]
    assert result.json["x_cascade"]["answers"]["crew"]["verdict"] == "unsure"


@pytest.mark.parametrize(
    "extra",
    [
        {"assets": {"<image:1>": {"type": "image", "data_base64": base64.b64encode(b"png").decode()}}},
        {"questions": {"leak": NOUL, "where": {"type": "box"}}},
        {"questions": {"leak": NOUL, "risk": SCORE | {"criteria": ["level"] * 11}}},
    ],
)
async def test_what_a_local_server_cannot_take_goes_up_whole_with_its_opt_in_headers(
    question_proxy, local, flagship, extra
):
    opt_in = {"typesafe-danger-zone-images": "true", "typesafe-danger-zone-long-context": "true"}
    body = question_request() | extra
    result = await (await question_proxy()).post("/v1/systemone", body, headers=opt_in)
    assert (result.verdict, local.calls, flagship.last.body) == (("bypassed", "unsupported"), 0, body)
    assert opt_in.items() <= flagship.last.headers.items()


@pytest.mark.parametrize("model", [None, "jev-1.14.0"])
async def test_a_multipart_request_goes_up_whole(question_proxy, local, flagship, model):
    def multipart(request):
        first = b'--edge\r\nContent-Disposition: form-data; name="request"\r\n\r\n' + request
        return first + b'\r\n--edge\r\nContent-Disposition: form-data; name="asset-0"\r\n\r\n\x89PNG\r\n--edge--\r\n'

    def compact(body):
        return json.dumps(body, separators=(",", ":")).encode()

    flagship.reply = {"model": "large", "answers": {"leak": noul(0.9)}, "usage": {}}
    proxy = await question_proxy(flagship_options={"model": model})
    headers = {"content-type": "multipart/form-data; boundary=edge"}
    result = await proxy.request("POST", "/v1/systemone", data=multipart(compact(question_request())), headers=headers)
    assert (result.status, local.calls) == (200, 0)
    assert flagship.last.content == multipart(compact(question_request(model=model or "jev-latest")))
    assert flagship.last.headers["content-type"] == headers["content-type"]


async def test_tolerance_lets_neighbouring_levels_agree(question_proxy, local, flagship):
    local.reply = answering(risk=score(0.0, 1.0, 0.0), strict=score(0.0, 1.0, 0.0))
    flagship.reply = answering(risk=score(0.0, 0.0, 1.0), strict=score(0.0, 0.0, 1.0))
    proxy = await question_proxy({"questions": {"risk": {"tolerance": 1}}})
    decision = await proxy.cascade.recall((await proxy.ask(risk=SCORE, strict=SCORE)).id)
    assert [item.steps[0].comparison for item in decision.items] == ["agrees", "differs"]


@given(st.dictionaries(st.text(min_size=1), st.tuples(st.floats(0, 1), st.booleans()), min_size=1, max_size=12))
def test_split_then_merge_loses_and_reorders_nothing(plan):
    questions = {name: NOUL | {"instructions": name} for name in plan}
    call = SystemOneCall(question_request() | {"questions": questions}, b"", most_questions=100)
    served = {}
    for top in (False, True):
        items, target = [item for item in call.items if plan[item.id][1] == top], Target(top=top, api="systemone")
        asked = call.query(items, target, Wishes()).body
        assert list(asked["questions"].items()) == [(item.id, questions[item.id]) for item in items]
        reply = Reply({"answers": {name: noul(plan[name][0]) for name in reversed(asked["questions"])}})
        for item, answer in zip(items, call.read(reply, items, target), strict=True):
            served[item.id] = Served(answer, str(top))
    merged = json.loads(call.render([served[item.id] for item in call.items], None))
    assert list(merged["answers"].items()) == [(name, noul(probability)) for name, (probability, _) in plan.items()]
