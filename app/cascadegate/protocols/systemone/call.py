from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from cascadegate.errors import Refusal
from cascadegate.jsontext import Json, as_text, encode
from cascadegate.protocols import window
from cascadegate.protocols.base import Answer, Call, Item, Served, Target, Wishes, with_params
from cascadegate.protocols.messages import Query, Reply, estimate_tokens
from cascadegate.protocols.systemone import answers
from cascadegate.protocols.systemone.doubts import doubts, tokens_in
from cascadegate.protocols.systemone.multipart import Multipart
from cascadegate.protocols.systemone.questions import CONTENT, split, with_preamble
from cascadegate.protocols.validation import filled, required


class SystemOneCall(Call):
    api = "systemone"

    def __init__(self, body: Json, content: bytes, *, most_questions: int, multipart: Multipart | None = None) -> None:
        required(body, "model", str)
        required(body, "state", *CONTENT)
        if len(filled(required(body, "questions", dict), ("questions",))) > most_questions:
            raise Refusal(413, "too_many_questions", f"A request may have at most {most_questions} questions.")
        super().__init__(body, content)
        self._multipart = multipart
        self._questions = split(body["questions"])
        self.items = self._questions.items
        # Dropping a question could orphan an asset, so a request with images is never split.
        has_media = multipart or body.get("assets") or body.get("images") or body.get("files")
        self.whole = bool(has_media) or not self._questions.ordinary

    def query(self, items: Sequence[Item], target: Target, wishes: Wishes) -> Query:
        untouched = (
            target.top and len(items) == len(self.items) and not (target.model or target.system or target.params)
        )
        if untouched:
            body = self.body
        else:
            given = self._questions.plain if target.api == "systemone" and not target.top else self.body["questions"]
            questions = {item.id: given[item.id] for item in items}
            if target.system:
                questions = {name: with_preamble(question, target.system) for name, question in questions.items()}
            rest = self.body if target.top else {"model": self.model, "state": self.body["state"]}
            body = with_params(rest | {"model": target.model or self.model, "questions": questions}, target.params)
        if self._multipart:
            content = self.content if untouched else self._multipart.with_request(encode(body))
            return Query(self.api, body, content, self._multipart.content_type)
        return Query(self.api, body, self.content if untouched else None)

    def fits(self, item: Item, context: int) -> bool:
        return self._state_tokens + tokens_in(self._questions.plain[item.id]) <= context

    def read(self, reply: Reply, items: Sequence[Item], target: Target) -> Sequence[Answer]:
        given, model, faults = reply.body.get("answers"), reply.model, reply.faults
        given = given if isinstance(given, dict) else {}
        if target.api == "systemone" and not target.top:
            faults = doubts(reply, items, self._questions.plain, self._state)
        found, questions, options = [], self.body["questions"], self._questions.options
        for item in items:
            found.append(answer := answers.read(questions[item.id], given.get(item.id), model, options[item.id]))
            if not target.top:
                answer.conform()
            if faults or reply.lessons:
                answer.fault = faults.get(item.id) or answer.fault
                answer.lessons = reply.lessons.get(item.id, ())
        return found

    def answer(self, item: Item, value: Any, model: str) -> Answer:
        return answers.read(self.body["questions"][item.id], value, model)

    def render(self, served: Sequence[Served], highest: Reply | None) -> bytes:
        found, verdicts = {}, {}
        for item, one in zip(self.items, served, strict=True):
            if one.answer.value is not None:
                found[item.id] = one.answer.value
            verdict = "unsure" if one.unsure else "accepted"
            verdicts[item.id] = {"backend": one.backend, "verdict": verdict, "reason": one.reason}
        envelope = highest.body if highest else {}
        model = (highest and highest.model) or served[0].answer.model or self.model
        # The Python SDK raises on a missing `usage`, and on a count such as 12.0.
        read, written = (highest and highest.reported_usage()) or (0, 0)
        usage = envelope.get("usage")
        usage = (usage if isinstance(usage, dict) else {}) | {"input_tokens": read, "output_tokens": written}
        return encode(envelope | {"model": model, "answers": found, "usage": usage, "x_cascade": {"answers": verdicts}})

    def prompt(self, item: Item) -> str:
        question = self.body["questions"][item.id]
        return "\n".join(_strings([question.get("instructions"), question.get("criteria")]))

    def sources(self) -> list[str]:
        return list(_strings(self.body["state"]))

    def subject(self, item: Item) -> Any:
        return {"state": self.body["state"], "question": item.question}

    def cache_scope(self) -> Any:
        rest = {key: value for key, value in self.body.items() if key != "questions"}
        return [rest, self._multipart and self.content]

    @cached_property
    def _state(self) -> str:
        return as_text(self.body["state"])

    @cached_property
    def _state_tokens(self) -> int:
        return estimate_tokens(window.size_of([self._state]))


def _strings(content: Any) -> Iterator[str]:
    if isinstance(content, str):
        yield content
    elif isinstance(content, dict | list):
        for child in content.values() if isinstance(content, dict) else content:
            yield from _strings(child)
    elif content is not None:
        yield as_text(content)
