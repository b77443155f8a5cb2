"""The sentence encoder as a System One backend."""

import asyncio
import hashlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cascadegate.backends.loader import Loader
from cascadegate.config.backends import EncoderBackend
from cascadegate.errors import BackendError, NotAsked
from cascadegate.jsontext import as_text, decode, memoized
from cascadegate.learning.subject import Prediction, Subject
from cascadegate.protocols.messages import Query, Reply, estimate_tokens
from cascadegate.protocols.systemone import answers
from cascadegate.protocols.systemone.questions import MOST_OUTCOMES, options_of
from cascadegate.records import Lesson, marks

if TYPE_CHECKING:
    from cascadegate.learning.classifier import Classifier
    from cascadegate.learning.shelf import Shelf

ShelfFactory = Callable[[], "Shelf"]
_Job = tuple[Any, Sequence[Subject], asyncio.Future[list[Prediction]]]
_LARGEST_BATCH = 16


def download(model: str) -> Path:
    from cascadegate.learning.hub import fetch

    return fetch(model)


class EncoderEngine:
    def __init__(self, name: str, config: EncoderBackend, shelf: ShelfFactory | None) -> None:
        self._name = name
        self._config = config
        self._shelf = shelf
        self.loader: Loader[Classifier] = Loader(config.model, self._load)
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="encoder")
        self._waiting: list[_Job] = []
        self._worker: asyncio.Task[None] | None = None

    async def ask(self, query: Query) -> Reply:
        classifier, questions = self.loader.require(), query.body["questions"]
        if query.content_type != "application/json" or any(map(query.body.get, ("assets", "images", "files"))):
            raise NotAsked("unsupported", "the encoder reads text only")
        scope = [self._name, self._config.model, self._config.learn, query.scope]
        described = [_subject([scope, question]) for question in questions.values()]
        future: asyncio.Future[list[Prediction]] = asyncio.get_running_loop().create_future()
        self._waiting.append((query.body["state"], [subject for subject, _ in described], future))
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work(classifier))
        usage = {"input_tokens": estimate_tokens(len(query.encoded())), "output_tokens": 0}
        reply = Reply({"model": self._config.model, "answers": {}, "usage": usage})
        for (name, question), (subject, options), found in zip(questions.items(), described, await future, strict=True):
            reply.body["answers"][name] = answers.write(question, found.probabilities)
            if found.doubt:
                reply.faults[name] = "truncated" if found.doubt == "too_long" else "unfamiliar"
            if found.lesson:
                reply.lessons[name] = (Lesson(self._name, subject.key, found.lesson, options),)
        return reply

    def teach(self, lesson: Lesson, target: Sequence[float], *, human: bool) -> None:
        allowed = self._config.learn is True or (human and self._config.learn == "feedback")
        if allowed and self.loader.model:
            self.loader.model.teach(lesson.subject, lesson.features, target, human=human)

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
        if self.loader.model:
            self.loader.model.close()

    async def _work(self, classifier: "Classifier") -> None:
        """Whatever arrives while the thread is busy goes to it as one batch."""
        while self._waiting:
            batch = [job for job in self._waiting[:_LARGEST_BATCH] if not job[2].done()]
            del self._waiting[:_LARGEST_BATCH]
            work = self._thread.submit(classifier.predict, [(state, subjects) for state, subjects, _ in batch])
            try:
                results: Sequence[list[Prediction] | Exception] = await asyncio.wrap_future(work)
            except Exception as error:
                results = [BackendError("backend_error", type(error).__name__) for _ in batch]
            for (_, _, future), result in zip(batch, results, strict=True):
                if future.done():
                    continue
                if isinstance(result, Exception):
                    future.set_exception(result)
                else:
                    future.set_result(result)

    def _load(self) -> "Classifier":
        from cascadegate.learning.classifier import Classifier
        from cascadegate.learning.encoder import SentenceEncoder

        learn = bool(self._config.learn)
        shelf = self._shelf() if learn and self._shelf else None
        return Classifier(SentenceEncoder(download(self._config.model)), learn=learn, shelf=shelf)


@memoized
def _subject(data: bytes) -> tuple[Subject, tuple[int, ...]]:
    _, question = decode(data)
    options = options_of(question)
    if not 0 < len(options) <= MOST_OUTCOMES["choice"]:
        raise NotAsked("unsupported", "the encoder takes noul, choice and score questions with up to 255 outcomes")
    described = tuple((name, as_text(description)) for name, description in options.items())
    key = hashlib.sha256(data).hexdigest()[:32]
    return Subject(key, question["type"], as_text(question.get("instructions")), described), marks(options)
