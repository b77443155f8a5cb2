from typing import Any

from tests.support.proxy import eventually
from tests.support.replies import UNSURE, completion
from tests.support.stub import Stub

TRACE = {"traceparent": "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01", "tracestate": "shop=1"}


async def test_traceparent_reaches_every_rung_and_the_log(chat_proxy: Any, local: Stub, flagship: Stub) -> None:
    local.reply = completion("a guess", UNSURE)
    proxy = await chat_proxy()
    answer = await proxy.chat(headers=TRACE)
    await proxy.chat(headers={"traceparent": "anything else"})

    for rung in (local, flagship):
        assert TRACE.items() <= rung.received[0].headers.items()
    await eventually(lambda: len(proxy.log) == 2)
    assert (proxy.log[0]["request_id"], proxy.log[0]["traceparent"]) == (answer.id, TRACE["traceparent"])
    assert "traceparent" not in proxy.log[1]
