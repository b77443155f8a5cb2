from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

from cascadegate.errors import InvalidRequest
from cascadegate.jsontext import Json, encode
from cascadegate.protocols import window
from cascadegate.protocols.base import Answer, Call, Item, Served, Target, Wishes, with_params
from cascadegate.protocols.chat.chunks import as_events
from cascadegate.protocols.chat.completion import Choice, Completion, read_choices
from cascadegate.protocols.messages import COMPLETION, Query, Reply, estimate_tokens
from cascadegate.protocols.validation import optional, required
from cascadegate.reasons import Api, Reason

_STREAMING = ("stream", "stream_options")


class GenerationCall(Call):
    """What the OpenAI APIs share: one item, whose answer is a list of choices."""

    lower_api: ClassVar[Api]
    request: Json
    """The request in `lower_api`'s format."""
    _oddity: InvalidRequest | None = None

    def __init__(self, body: Json, content: bytes) -> None:
        required(body, "model", str)
        super().__init__(body, content)
        self.stream = bool(optional(body, "stream", bool))
        self._wants_usage = bool((self._unless_odd("stream_options", dict) or {}).get("include_usage"))
        self._choice_count: int = self._unless_odd("n", int) or 1

    def query(self, items: Sequence[Item], target: Target, wishes: Wishes) -> Query:
        if target.top:
            if self._oddity and target.api != "openai":
                raise self._oddity
            return self._flagship_query(target)
        request = self._unstreamed(target)
        if wishes.logprobs:
            self._ask_for_logprobs(request)
        # Streaming is of use only to stop early, and llama.cpp refuses it together with tools and logprobs.
        if wishes.floor and not request.get("tools"):
            request |= {"stream": True, "stream_options": {"include_usage": True}}
        return Query(self.lower_api, with_params(request, target.params), floor=wishes.floor, whole_prompt=True)

    def fits(self, item: Item, context: int) -> bool:
        return estimate_tokens(window.size_of(self._texts())) <= context

    def read(self, reply: Reply, items: Sequence[Item], target: Target) -> Sequence[Answer]:
        answer = self.answer(items[0], reply.body, reply.model)
        answer.lessons = reply.lessons.get(COMPLETION, ())
        if target.top:
            answer.verbatim = reply.content if reply.streamed == self.stream else None
        else:
            answer.set_reasoning_aside()
            answer.fault = reply.faults.get(COMPLETION) or answer.fault or self._fault(answer, reply, target)
            if not answer.fault and self.request.get("tools"):
                self._tidy(answer)
        return (answer,)

    def answer(self, item: Item, value: Any, model: str) -> Completion:
        return Completion(value, model, read_choices(value))

    def render(self, served: Sequence[Served], highest: Reply | None) -> bytes:
        answer = served[0].answer
        assert isinstance(answer, Completion)
        if answer.verbatim is not None:
            return answer.verbatim
        reply = answer.value
        if not answer.choices:
            return encode(reply)
        if not self._wants_logprobs():
            reply = reply | {"choices": [choice | {"logprobs": None} for choice in reply["choices"]]}
        return as_events(reply, usage=self._wants_usage) if self.stream else encode(reply)

    def cache_scope(self) -> Any:
        return {key: value for key, value in self.body.items() if key not in _STREAMING}

    def sampling_query(self, target: Target, count: int, temperature: float) -> Query:
        request = with_params(self._unstreamed(target), target.params)
        given = request.get("temperature")
        # Greedy or seeded samples would agree whether or not the model knows the answer.
        request["temperature"] = max(given, temperature) if isinstance(given, int | float) else temperature
        for key in ("seed", "top_p", "top_k", "n"):
            request.pop(key, None)
        return Query(self.lower_api, request | {"n": count} if count > 1 else request)

    def read_samples(self, reply: Reply) -> list[Answer]:
        return [Completion(reply.body, reply.model, [choice]) for choice in read_choices(reply.body)]

    def _unless_odd(self, key: str, kind: type) -> Any:
        """Some servers take `n: 1.0`, or PHP's `[]` for an empty object, so the flagship judges such a request."""
        try:
            return optional(self.body, key, kind)
        except InvalidRequest as error:
            self.whole, self._oddity = True, error
            return None

    def _flagship_query(self, target: Target) -> Query:
        # A stream tells its tokens only when asked, and the bill depends on them.
        add_usage = self.stream and target.priced and not (self._wants_usage or self._oddity)
        if self.request is self.body and not (target.model or target.system or target.params or add_usage):
            return Query(self.lower_api, self.body, self.content)
        request = with_params(self._for_rung(target) | {"model": target.model or self.model}, target.params)
        if add_usage:
            request["stream_options"] = (request.get("stream_options") or {}) | {"include_usage": True}
        return Query(self.lower_api, request, hide_usage=add_usage)

    def _unstreamed(self, target: Target) -> Json:
        request = self._for_rung(target)
        request["model"] = target.model or self.model
        for key in _STREAMING:
            request.pop(key, None)
        return request

    def _fault(self, answer: Completion, reply: Reply, target: Target) -> Reason | None:
        if target.api == "openai" and (usage := reply.reported_usage()):
            full = sum(usage) >= target.context if target.context else window.fills_a_window(usage[0])
            if full or (estimate_tokens(len(self.content)) > usage[0] and self._lost_prompt(usage[0])):
                return "truncated"
        if len(answer.choices) != self._choice_count:
            return "cut_off"
        for choice in answer.choices:
            if fault := self._breach(choice, target):
                return fault
            if self._wants_logprobs() and not choice.logprobs:
                return "response_format"
        return None

    def _tidy(self, answer: Completion) -> None:
        """Repairs what is harmless in a lower rung's tool calls but would trip a client."""

    @abstractmethod
    def _texts(self) -> list[str]: ...

    @abstractmethod
    def _lost_prompt(self, tokens_read: int) -> bool: ...

    @abstractmethod
    def _for_rung(self, target: Target) -> Json:
        """A copy of `request`, with the rung's own text and in words that it knows."""

    @abstractmethod
    def _ask_for_logprobs(self, request: Json) -> None: ...

    @abstractmethod
    def _wants_logprobs(self) -> bool: ...

    @abstractmethod
    def _breach(self, choice: Choice, target: Target) -> Reason | None: ...
