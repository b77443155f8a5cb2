"""A chat model as a System One rung. Probabilities come from logprobs, or else from structured output."""

import asyncio
import string
from contextlib import nullcontext

from cascadegate.backends.adapters import asking
from cascadegate.backends.engine import Engine, complete
from cascadegate.config.backends import EmbeddedBackend, RemoteBackend
from cascadegate.errors import BackendError, NotAsked
from cascadegate.jsontext import Json
from cascadegate.protocols import window
from cascadegate.protocols.base import with_params
from cascadegate.protocols.messages import Query, Reply
from cascadegate.protocols.systemone import answers
from cascadegate.protocols.systemone.questions import options_of

_TOP_LOGPROBS = 20
_AT_ONCE = 8


class _Failed(Exception):
    def __init__(self, reply: Reply) -> None:
        self.reply = reply


class QuestionsOverChat:
    def __init__(self, engine: Engine, config: RemoteBackend | EmbeddedBackend) -> None:
        self._engine = engine
        self._params = config.params
        self._context = config.context if isinstance(config, RemoteBackend) else None
        self._may_cut_prompts = isinstance(config, RemoteBackend)
        # The backend's own cap counts requests, and here each one is several calls.
        self._slots = asyncio.Semaphore(config.max_concurrency) if config.max_concurrency else nullcontext()
        self._has_logprobs = bool(config.params.get("logprobs", True))
        self._without_logprobs: str | None = None
        """The last model that needed structured output, so that it is not asked twice every time."""

    async def ask(self, query: Query) -> Reply:
        questions = query.body["questions"]
        if query.content_type != "application/json" or any(map(query.body.get, ("assets", "images", "files"))):
            raise NotAsked("unsupported", "a chat model answers questions about text only")
        if not all(map(options_of, questions.values())):
            raise NotAsked("unsupported", "a chat model answers noul, choice and score questions only")
        usage = {"input_tokens": 0, "output_tokens": 0}
        total = Reply({"model": query.body["model"], "answers": dict.fromkeys(questions), "usage": usage}, calls=0)
        query.partial = total
        remaining, data = iter(questions), asking.as_data(query.body["state"])

        async def work() -> None:
            for name in remaining:
                total.body["answers"][name] = await self._answer(name, data, query, total)

        workers = [asyncio.create_task(work()) for _ in range(min(_AT_ONCE, len(questions)))]
        try:
            await asyncio.gather(*workers)
        except _Failed as failed:
            return failed.reply
        finally:
            for worker in workers:
                worker.cancel()
        query.partial = None
        return total

    async def _answer(self, name: str, data: str, query: Query, total: Reply) -> Json | None:
        question, model = query.body["questions"][name], query.body["model"]
        options = options_of(question)
        if len(options) == 1:
            return answers.write(question, [1.0])
        no_logprobs = False
        if self._has_logprobs and len(options) <= _TOP_LOGPROBS and model != self._without_logprobs:
            labels = ["No", "Yes"] if question["type"] == "noul" else list(string.ascii_uppercase[: len(options)])
            wanted = {"max_tokens": 4, "temperature": 0, "logprobs": True, "top_logprobs": _TOP_LOGPROBS}
            messages = asking.messages(data, asking.by_label(question, labels))
            reply = await self._chat(name, query, total, messages, wanted, may_refuse=True)
            if found := asking.label_probabilities(reply, labels):
                return answers.write(question, found)
            no_logprobs = not asking.tokens_of(reply)
        messages = asking.messages(data, asking.by_name(question))
        reply = await self._chat(name, query, total, messages, {"response_format": asking.answer_format(list(options))})
        if no_logprobs:
            self._without_logprobs = model
        found = asking.stated_probabilities(reply, list(options))
        return answers.write(question, found) if found else None

    async def _chat(
        self, name: str, query: Query, total: Reply, messages: list[Json], wanted: Json, may_refuse: bool = False
    ) -> Reply:
        # The caller's other fields belong to another API, and a chat server would refuse or obey them.
        body = with_params({"model": query.body["model"], "messages": messages} | wanted, self._params)
        asked = Query("chat", body, headers=query.headers, search=query.search, whole_prompt=True)
        async with self._slots:
            reply = await complete(self._engine, asked)
        if may_refuse and reply.status in (400, 403, 422):
            return reply
        if reply.status != 200:
            raise _Failed(reply)
        if reply.failure:
            raise BackendError(reply.failure)
        read, written = reply.tokens(asked)
        full = read + written >= self._context if self._context else window.fills_a_window(read)
        cut = full or "truncated" in reply.faults.values() or window.lost_text([messages[-1]["content"]], read)
        if cut and self._may_cut_prompts and reply.reported_usage():
            total.faults[name] = "truncated"
        total.calls += 1
        total.body["model"] = reply.model or total.body["model"]
        total.body["usage"]["input_tokens"] += read
        total.body["usage"]["output_tokens"] += written
        return reply
