"""A stand-in flagship that refuses ids it never issued and tool results that follow no call, as a hosted one does."""

from cascadegate.protocols.responses.events import as_events
from tests.support import replies
from tests.support.stub import Events, Status


class StrictFlagship:
    """`decide` takes the request and the tool results so far, and gives a text or a tool call."""

    def __init__(self, decide):
        self._decide = decide
        self._histories = {None: []}
        self._issued = {None}

    def __call__(self, body):
        return self._chat(body) if "messages" in body else self._respond(body)

    def _chat(self, body):
        calls = [call["id"] for message in body["messages"] for call in message.get("tool_calls") or ()]
        results = [message for message in body["messages"] if message["role"] == "tool"]
        if calls != [result["tool_call_id"] for result in results] or any(len(one) > 40 for one in calls):
            return Status(400)
        return as_completion(self._decide(body, [result["content"] for result in results]))

    def _respond(self, body):
        given = [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]
        previous = body.get("previous_response_id")
        if previous not in self._histories or any(item.get("id") not in self._issued for item in given):
            return Status(404)
        items = self._histories[previous] + given
        calls = [item["call_id"] for item in items if item.get("type") == "function_call"]
        results = [item for item in items if item.get("type") == "function_call_output"]
        if calls != [result["call_id"] for result in results]:
            return Status(400)
        decided = self._decide(body, [result["output"] for result in results])
        response = replies.response(decided, id=f"resp_{len(self._histories)}")
        if not isinstance(decided, str):
            call = {"id": f"fc_{len(self._histories)}", "type": "function_call", "call_id": decided["id"]}
            response["output"] = [call | decided["function"]]
        self._histories[response["id"]] = items + response["output"]
        self._issued.add(response["output"][0]["id"])
        return Events([as_events(response)]) if body.get("stream") else response


def as_completion(decided, logprob=replies.SURE):
    if isinstance(decided, str):
        return replies.completion(decided, logprob)
    return replies.completion(None, logprob, finish="tool_calls", tool_calls=[decided])
