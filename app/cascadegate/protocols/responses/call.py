from collections.abc import Sequence
from typing import Any

from cascadegate.errors import Refusal
from cascadegate.jsontext import Json, encode
from cascadegate.protocols.base import Item, Served, Target, with_params
from cascadegate.protocols.chat.call import ChatCall
from cascadegate.protocols.chat.completion import Completion, text_of
from cascadegate.protocols.messages import Query, Reply
from cascadegate.protocols.responses import history, translate
from cascadegate.protocols.responses.events import as_events
from cascadegate.protocols.validation import optional, required


class ResponsesCall(ChatCall):
    """Lower rungs get it as a chat request. The flagship gets it as it came."""

    api = "responses"

    def __init__(self, body: Json, content: bytes, *, transcripts: history.Transcripts, given: Json) -> None:
        super().__init__(body, content)
        self._transcripts = transcripts
        self._given = given

    @classmethod
    async def parse(cls, given: Json, content: bytes, transcripts: history.Transcripts) -> "ResponsesCall":
        body = await history.spelled_out(given, transcripts)
        if "model" not in body and "prompt" in body:
            # A stored prompt names its own model, which only the flagship knows.
            call = cls(body | {"model": ""}, content, transcripts=transcripts, given=given)
            call.body = body
            return call
        return cls(body, content if body is given else encode(body), transcripts=transcripts, given=given)

    def answer(self, item: Item, value: Any, model: str) -> Completion:
        if "choices" in value:
            return super().answer(item, value, model)
        return Completion(value, model, translate.read_output(value))

    def render(self, served: Sequence[Served], highest: Reply | None) -> bytes:
        answer = served[0].answer
        assert isinstance(answer, Completion)
        if answer.verbatim is not None:
            return answer.verbatim
        response = answer.value
        if answer.choices and "choices" in response:
            token = history.new_token()
            response = translate.from_chat(response, self._given, token, Reply(response).reported_usage() or (0, 0))
            if self.body.get("store") is not False:
                self._transcripts.put(token, {"input": translate.input_items(self.body), "response": response})
        return as_events(response) if self.stream and answer.choices else encode(response)

    def _as_chat(self) -> Json:
        if any(map(self.body.get, ("previous_response_id", "conversation", "prompt", "instructions"))):
            optional(self.body, "input", str, list)
        else:
            required(self.body, "input", str, list)
        try:
            return translate.to_chat(self.body)
        except translate.Untranslatable:
            self.whole = True
        # Checks still apply to the flagship's answer, and need whatever text there is.
        items = [item for item in translate.input_items(self.body) if isinstance(item, dict)]
        quotable = [item.get("content") or item.get("output") for item in items if item.get("role", "user") == "user"]
        return {"messages": [{"role": "user", "content": text_of(content)} for content in quotable]}

    def _flagship_query(self, target: Target) -> Query:
        if target.api != "openai":
            if self.whole:
                raise Refusal(400, "unsupported", "This route's top model takes stateless text requests only.")
            return Query(self.lower_api, with_params(self._unstreamed(target), target.params))
        if not (target.model or target.system or target.params):
            return Query(self.api, self.body, self.content)
        body = self.body | ({"model": target.model} if target.model else {})
        if target.system:
            body["instructions"] = f"{text_of(body.get('instructions'))}\n\n{target.system}".strip()
        return Query(self.api, with_params(body, target.params))
