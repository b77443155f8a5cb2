"""Coverage-guided fuzzing of the proxy's own parsers: `python -m tests.integration.fuzz TARGET [libFuzzer options]`.

Random bytes are seldom JSON, so most targets use them to choose edits to a sound request or reply.
"""

import asyncio
import copy
import sys
from contextlib import suppress

import atheris

with atheris.instrument_imports(include=["cascadegate"]):
    from cascadegate.backends.adapters import asking
    from cascadegate.config.settings import Limits
    from cascadegate.errors import BackendError, Refusal
    from cascadegate.jsontext import decode_leniently, encode
    from cascadegate.protocols import sse
    from cascadegate.protocols.base import Agreement, Served, Target, Wishes
    from cascadegate.protocols.chat.call import ChatCall
    from cascadegate.protocols.chat.chunks import ChunkAssembler
    from cascadegate.protocols.completions import TextCall
    from cascadegate.protocols.messages import Reply
    from cascadegate.protocols.responses import events
    from cascadegate.protocols.responses.call import ResponsesCall
    from cascadegate.protocols.stream import Stream
    from cascadegate.protocols.systemone.call import SystemOneCall
    from cascadegate.protocols.systemone.multipart import Multipart
    from cascadegate.server.body import parse_object

from tests.support import replies

LOCAL_ID = "cg" + "0" * 40
FORMAT = replies.json_format(city={"type": "string", "pattern": "^P"})
CALL = {"type": "function_call", "id": f"fc_0_{LOCAL_ID}", "call_id": "c", "name": "lookup", "arguments": "{}"}
HISTORY = [
    {"role": "developer", "content": [{"type": "text", "text": "Be brief."}]},
    {"role": "assistant", "content": None, "tool_calls": [replies.tool_call()]},
    {"role": "tool", "tool_call_id": "call_1", "content": "Paris"},
    {"role": "user", "content": "And now?"},
]
ITEMS = [
    {"role": "user", "content": [{"type": "input_text", "text": "Where?"}]},
    {"type": "item_reference", "id": f"msg_0_{LOCAL_ID}"},
    CALL,
    {"type": "function_call_output", "call_id": "c", "output": "Paris"},
]
TEXT = {"choices": [{"text": "a", "finish_reason": "stop", "logprobs": {"tokens": ["a"], "token_logprobs": [-1]}}]}
QUESTIONS = {"leak": replies.NOUL | {"criteria": {"true": "wet"}}, "who": replies.CHOICE, "when": replies.SCORE}
ANSWERS = {"leak": replies.noul(0.9), "who": replies.choice(fitter=0.9, plumber=0.1), "when": replies.score(0, 0, 1)}
ANSWERED = replies.answering("laya", {"truncated_questions": [], "options": {}}, **ANSWERS)({"questions": ANSWERS})
SAID, CALLED = replies.completion('{"city": "Paris"}', reasoning="So."), replies.calling(replies.tool_call())
RESPONDED = replies.response() | {"output": [*replies.response()["output"], CALL]}
RESPONSES = {"model": "m", "instructions": "Be brief.", "input": ITEMS, "previous_response_id": f"resp_{LOCAL_ID}"}
RESPONSES |= {"tools": [{"type": "function", **replies.tool()["function"]}], "tool_choice": "auto", "include": []}
EXCHANGES = [
    # The API, a request, and the replies of a lower rung and of the flagship.
    ("chat", replies.chat_request(messages=HISTORY, response_format=FORMAT, n=1, logprobs=True), SAID, SAID),
    ("chat", replies.chat_request(tools=[replies.tool()], tool_choice=replies.tool(), stream_options={}), CALLED, SAID),
    ("completions", {"model": "m", "prompt": ["a"], "n": 1, "logprobs": 1, "best_of": 1}, TEXT, TEXT),
    ("responses", RESPONSES, CALLED, RESPONDED),
    ("responses", {"model": "m", "input": "a", "text": {"format": {"type": "json_object"}}}, SAID, RESPONDED),
    ("systemone", replies.question_request({"a": ["b"]}, **QUESTIONS), ANSWERED | {"diagnostics": {}}, ANSWERED),
]
WORDS = (
    "type role content text id name function tools tool_choice tool_calls arguments message delta choices index prompt"
    " input output usage error refusal finish_reason logprobs criteria instructions probabilities stream store model"
    " response_format json_schema schema $ref required user system reasoning item_reference noul choice score box"
)
ODD = [None, True, False, 0, -1, 2, 0.5, 1e308, -1e308, 10**400, "", " ", "\u2028", [], [[]], [{}], [None], {}]
VALUES = [*ODD, *ODD, *ODD, *WORDS.split(), f"resp_{LOCAL_ID}", f"rs_0_{LOCAL_ID}"]
LOOP = asyncio.new_event_loop()


class Transcripts:
    def put(self, token, turn):
        encode(turn)

    async def get(self, token):
        return {"input": [], "response": {"output": [RESPONDED["output"][0] | {"id": f"msg_0_{LOCAL_ID}"}]}}


def places_in(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places_in(value[key])


def edited(sound, source):
    value = copy.deepcopy(sound)
    for _ in range(source.ConsumeIntInRange(1, 4)):
        if not (places := list(places_in(value))):
            break
        parent, key = source.PickValueInList(places)
        new = copy.deepcopy(source.PickValueInList(VALUES))
        match source.ConsumeIntInRange(0, 4):
            case 0:
                del parent[key]
            case 1 if isinstance(parent, dict):
                parent[source.PickValueInList(WORDS.split())] = new
            case 2:
                parent[key] = source.ConsumeUnicodeNoSurrogates(8)
            case _:
                parent[key] = new
    return value


def parse(api, request):
    content = encode(request)
    body = parse_object(content, Limits())
    if api == "responses":
        return LOOP.run_until_complete(ResponsesCall.parse(body, content, Transcripts()))
    if api == "systemone":
        return SystemOneCall(body, content, most_questions=10)
    return (ChatCall if api == "chat" else TextCall)(body, content)


def climb(call, lower, top):
    """Everything that the ladder does with a call and its replies."""
    encode(call.cache_scope()), call.sources()
    for item in call.items:
        call.prompt(item), encode(call.subject(item))
    for is_top, reply in [(True, top)] if call.whole else [(False, lower), (True, top)]:
        kind = "systemone" if call.api == "systemone" else "openai"
        target = Target(is_top, kind, "other", "Extra.", {"seed": 1}, priced=True, local_tools=frozenset(["lookup"]))
        if not is_top:
            call.fits(call.items[0], 100)
        call.query(call.items, target, Wishes(logprobs=True, floor=0.5)).encoded()
        if reply.failure:
            continue
        reply.reported_usage()
        answers = call.read(reply, call.items, target)
        for item, answer in zip(call.items, answers, strict=True):
            if not answer.fault:
                answer.decision(Agreement()), answer.probability(Agreement()), answer.distribution("city")
                encode([answer.texts, answer.shown, answer.level])
                answer.agrees(call.answer(item, answer.value, answer.model), Agreement())
        if is_top or not any(answer.fault for answer in answers):
            call.render([Served(answer, "rung") for answer in answers], reply)


def as_reply(body):
    content = encode(body)
    return Reply(decode_leniently(content), content=content)


def requests(data):
    source = atheris.FuzzedDataProvider(data)
    api, request, lower, top = source.PickValueInList(EXCHANGES)
    with suppress(Refusal):
        climb(parse(api, edited(request | {"stream": source.ConsumeBool()}, source)), as_reply(lower), as_reply(top))


def backend_replies(data):
    source = atheris.FuzzedDataProvider(data)
    api, request, lower, top = source.PickValueInList(EXCHANGES)
    call = parse(api, request | {"stream": source.ConsumeBool()})
    lower, top = edited(lower, source), edited(top, source)
    climb(call, as_reply(lower), as_reply(top))
    asking.label_probabilities(as_reply(lower), ["t", "u"]), asking.stated_probabilities(as_reply(lower), ["t", "u"])


def streams(data):
    source = atheris.FuzzedDataProvider(data)
    api, request, lower, top = source.PickValueInList([one for one in EXCHANGES if one[0] != "systemone"])

    def assembled(body):
        if "output" in body:
            content, assembler = events.as_events(body), events.ResponseAssembler()
        else:
            content = sse.frame(body) if api == "completions" else b"".join(replies.as_stream(body, usage=True))
            assembler = ChunkAssembler(floor=0.1, hide_usage=True)
        parts = [b"", *map(sse.frame, reversed(edited(replies.events_in(content), source)))]

        async def read():
            return parts.pop()

        reply = Reply(stream=Stream(read, lambda: None, assembler))
        try:
            LOOP.run_until_complete(reply.drain())
        except BackendError:
            return Reply()
        return reply

    climb(parse(api, request | {"stream": source.ConsumeBool()}), assembled(lower), assembled(top))


def event_splitter(data):
    size, buffer = 1 + len(data) % 3, sse.EventBuffer()
    runs = [buffer.feed(data[start : start + size]) for start in range(0, len(data), size)]
    found = [event for run in runs for event in sse.events_in(run)]
    assert found == sse.events_in(sse.EventBuffer().feed(data))
    for event in found:
        sse.data_of(event)


def multipart(data):
    source = atheris.FuzzedDataProvider(data)
    headers = ["boundary=b; ", 'boundary="b"; ', "boundary=", "boundary*=", "boundary*0*=", "; ", "utf-8''", "'", "%ff"]
    header = "".join(source.PickValueInList([*headers, source.ConsumeBytes(2).decode("latin-1")]) for _ in range(4))
    parts = [b"--b", b"\r\n", b'name="request"', b"\r\n\r\n", b"{}", b"\r\n--b"]
    for _ in range(source.ConsumeIntInRange(0, 3)):
        parts[source.ConsumeIntInRange(0, 5)] = source.PickValueInList([*parts, source.ConsumeBytes(3)])
    content = b"".join(parts)
    with suppress(Refusal):
        parsed = Multipart(f"multipart/form-data; {header}", content)
        assert parsed.with_request(parsed.request) == content
        parse_object(parsed.request, Limits())


if __name__ == "__main__":
    target = {one.__name__: one for one in (requests, backend_replies, streams, event_splitter, multipart)}
    atheris.Setup([sys.argv[0], *sys.argv[2:]], target[sys.argv[1]])
    atheris.Fuzz()
