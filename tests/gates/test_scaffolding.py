import pytest

from tests.support.replies import NOUL, UNSURE, answering, chat_request, completion, noul

GLOSSARY = {"system": "PO means purchase order.", "params": {"temperature": 0.2, "user": None}}


@pytest.mark.parametrize("rung", ["local", "flagship"])
async def test_system_and_params_reach_their_own_rung_only(chat_proxy, local, flagship, rung):
    local.reply = completion("Paris", UNSURE)
    proxy = await chat_proxy(**{f"{rung}_options": GLOSSARY})
    messages = [{"role": "system", "content": "Be brief."}, *chat_request()["messages"]]
    await proxy.chat(messages=messages, temperature=1, user="ann")
    own, other = (one.last.body for one in ((local, flagship) if rung == "local" else (flagship, local)))
    assert own["messages"] == [{"role": "system", "content": "Be brief.\n\nPO means purchase order."}, messages[1]]
    assert (own["temperature"], "user" in own) == (0.2, False)
    assert (other["messages"], other["temperature"], other["user"]) == (messages, 1, "ann")


async def test_samples_get_the_rungs_system_text_too(chat_proxy, local):
    await (await chat_proxy({"score": {"samples": {"count": 2}}, "min_score": 1}, local_options=GLOSSARY)).chat()
    assert [one.body["messages"][0] for one in local.received] == [
        {"role": "system", "content": GLOSSARY["system"]}
    ] * 2


async def test_a_rungs_own_text_cannot_be_quoted(chat_proxy, local):
    local.reply = completion('{"quote": "PO means purchase order."}')
    proxy = await chat_proxy({"checks": [{"quotes": "$.quote"}], "min_score": 0}, local_options=GLOSSARY)
    assert "local: quote" in (await proxy.chat()).json["error"]["message"]


async def test_on_system_one_the_text_goes_before_each_question(question_proxy, local, flagship):
    local.reply = flagship.reply = answering(leak=noul(0.5))
    await (await question_proxy(local_options=GLOSSARY)).ask()
    assert local.last.body["questions"]["leak"]["instructions"] == f"{GLOSSARY['system']}\n\n{NOUL['instructions']}"
    assert (local.last.body["temperature"], "temperature" in flagship.last.body) == (0.2, False)
    assert flagship.last.body["questions"] == {"leak": NOUL}
