"""Requests and replies in each API's format."""

import json

SURE, UNSURE = -0.01, -2.0


def chat_request(text="What is the capital of France?", model="big", **fields):
    return {"model": model, "messages": [{"role": "user", "content": text}], **fields}


def completion(content="Paris", logprob=SURE, *, finish="stop", model="stub", tokens=(20, 2), **message):
    """`logprob` is one token's, a list of several, or None for no logprobs."""
    choice = {"index": 0, "message": {"role": "assistant", "content": content, **message}, "finish_reason": finish}
    if logprob is not None:
        values = logprob if isinstance(logprob, list) else [logprob]
        choice["logprobs"] = {"content": [{"token": "t", "logprob": value, "top_logprobs": []} for value in values]}
    usage = {"prompt_tokens": tokens[0], "completion_tokens": tokens[1], "total_tokens": sum(tokens)}
    return {"id": "c1", "object": "chat.completion", "created": 1, "model": model, "choices": [choice], "usage": usage}


def tool(name="lookup", **properties):
    properties = properties or {"city": {"type": "string"}}
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


def tool_call(name="lookup", arguments='{"city": "Paris"}', id="call_1"):
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


def calling(*calls):
    return completion(None, finish="tool_calls", tool_calls=list(calls))


def json_format(**properties):
    schema = {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
    return {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}


def chunk(delta=None, finish=None, logprob=None, **fields):
    choice = {"index": 0, "delta": delta or {}, "finish_reason": finish}
    if logprob is not None:
        choice["logprobs"] = {"content": [{"token": "t", "logprob": logprob, "top_logprobs": []}]}
    return {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "stub", "choices": [choice], **fields}


def event(payload):
    return f"data: {payload if isinstance(payload, str) else json.dumps(payload, ensure_ascii=False)}\n\n".encode()


def as_stream(reply, usage=False):
    """The events that a server would send for a chat completion."""
    head = {key: value for key, value in reply.items() if key != "usage"} | {"object": "chat.completion.chunk"}
    pieces = []
    for choice in reply["choices"]:
        message, at = dict(choice["message"]), {"index": choice["index"], "finish_reason": None}
        text, calls = message.pop("content") or "", message.pop("tool_calls", [])
        pieces.append(at | {"delta": message, "logprobs": choice.get("logprobs")})
        pieces += [at | {"delta": {"content": text[start : start + 3]}} for start in range(0, len(text), 3)]
        pieces += [at | {"delta": {"tool_calls": [{"index": index, **call}]}} for index, call in enumerate(calls)]
        pieces.append(at | {"delta": {}, "finish_reason": choice["finish_reason"]})
    chunks = [head | {"choices": [piece]} for piece in pieces]
    if usage:
        chunks.append(head | {"choices": [], "usage": reply["usage"]})
    return [*map(event, chunks), event("[DONE]")]


def events_in(content):
    """The JSON payloads of a stream."""
    lines = (line[6:] for line in content.split(b"\n") if line.startswith(b"data: "))
    return [json.loads(line) for line in lines if line != b"[DONE]"]


def streamed_text(content):
    choices = (choice for one in events_in(content) for choice in one.get("choices", []))
    return "".join(choice["delta"].get("content") or "" for choice in choices)


def response(text="Paris", id="resp_upstream"):
    part = {"type": "output_text", "text": text, "annotations": []}
    message = {"id": "msg_upstream", "type": "message", "role": "assistant", "status": "completed", "content": [part]}
    usage = {"input_tokens": 20, "output_tokens": 2, "total_tokens": 22}
    head = {"id": id, "object": "response", "created_at": 1, "model": "flagship", "status": "completed"}
    return head | {"output": [message], "usage": usage}


NOUL = {"type": "noul", "instructions": "Is fluid escaping?"}
CHOICE = {"type": "choice", "instructions": "Who should attend?", "criteria": {"fitter": None, "plumber": "Pipes"}}
SCORE = {"type": "score", "instructions": "How soon?", "criteria": ["next month", "this week", "today"]}


def question_request(state="The floor under pump 4 is wet.", model="jev-latest", **questions):
    return {"model": model, "state": state, "questions": questions or {"leak": NOUL}}


def noul(probability):
    return {"type": "noul", "noul": probability}


def choice(confidence=1.0, **probabilities):
    top = max(probabilities, key=probabilities.get)
    return {"type": "choice", "choice": top, "confidence": confidence, "probabilities": probabilities}


def score(*probabilities, confidence=1.0):
    return {
        "type": "score",
        "score": sum(level * probability for level, probability in enumerate(probabilities)),
        "confidence": confidence,
        "probabilities": {str(level): probability for level, probability in enumerate(probabilities)},
        "legend": dict(zip("012", SCORE["criteria"], strict=True)),
    }


def answering(model="stub", usage=None, **answers):
    """A System One server that gives these answers to whichever of them it is asked."""

    def answer(body):
        given = {name: answers[name] for name in body["questions"] if name in answers}
        return {"model": model, "answers": given, "usage": {"input_tokens": 100, "output_tokens": 0, **(usage or {})}}

    return answer
