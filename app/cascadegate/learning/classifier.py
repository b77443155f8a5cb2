"""Answers questions about a state with the embedded encoder, and learns from the answers of others."""

import time
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from threadpoolctl import threadpool_limits

from cascadegate.learning import zero_shot
from cascadegate.learning.arrays import Floats
from cascadegate.learning.encoder import Encoder
from cascadegate.learning.lesson import pack_features, pack_lesson, pack_target, unpack_features
from cascadegate.learning.shelf import Example, MemoryShelf, Shelf
from cascadegate.learning.spelling import WithSpelling
from cascadegate.learning.state import render
from cascadegate.learning.subject import Prediction, Subject
from cascadegate.learning.tasks import Task, Tasks
from cascadegate.learning.trainer import Trainer


class Classifier:
    """One thread predicts, and any thread may teach. Neither touches the shelf or trains."""

    def __init__(self, encoder: Encoder, *, learn: bool, shelf: Shelf | None = None) -> None:
        # BLAS would otherwise spin on every core, both for a refit and for each small product in a prediction.
        threadpool_limits(1, "blas")
        self._encoder = encoder = WithSpelling(encoder) if learn else encoder
        self._encode_option = lru_cache(maxsize=4096)(self._encode_start)
        self._tasks = Tasks()
        self._trainer = Trainer(self._tasks, shelf or MemoryShelf(), encoder.fingerprint) if learn else None

    def predict(self, batch: Sequence[tuple[object, Sequence[Subject]]]) -> list[list[Prediction]]:
        """For each state, a prediction per question."""
        return [self._predict(state, subjects) for state, subjects in batch]

    def teach(self, subject_key: str, lesson: bytes, target: Sequence[float], *, human: bool = False) -> None:
        """Takes the distribution that a prediction should have had. A person's label outranks the flagship's."""
        if not self._trainer or not lesson or (packed := pack_target(target)) is None:
            return
        example, task = Example(lesson, packed, human), self._tasks.get(subject_key)
        if task and not (task.recurs or task.held or human):
            task.held = example
        else:
            self._trainer.outbox.put(subject_key, example)

    def close(self) -> None:
        """Stores the labels that are still queued, unless the shelf is out of reach."""
        if self._trainer:
            for task in self._tasks.all().values():
                self._release(task)
            self._trainer.close()

    def _predict(self, state: object, subjects: Sequence[Subject]) -> list[Prediction]:
        text = render(state)
        vector = None if text is None else self._encoder.encode(text)
        if vector is None:
            return [Prediction((1 / len(s.options),) * len(s.options), "too_long", b"") for s in subjects]
        # Predicting from the stored form makes a repeated state match its example exactly.
        features = pack_features(vector)
        vectors = unpack_features([features], len(features))
        return [self._answer(self._task(subject), features, vectors) for subject in subjects]

    def _answer(self, task: Task, features: bytes, vectors: Floats) -> Prediction:
        if not self._trainer or len(task.options) == 1:
            return Prediction(tuple(_guess(task, vectors).tolist()), None, b"")
        # The trainer sets the model before it ends the loading, and the probation before it takes the model away.
        loading, model = self._trainer.is_loading(task), task.model
        if model:
            probabilities, forecast, unfamiliar = next(model.answer(vectors))
        else:
            probabilities, forecast, unfamiliar = _guess(task, vectors), None, loading
        if task.probation:
            task.probation -= 1
            unfamiliar = True
        lesson = pack_lesson(self._encoder.fingerprint, features, forecast)
        return Prediction(tuple(probabilities.tolist()), "unfamiliar" if unfamiliar else None, lesson)

    def _task(self, subject: Subject) -> Task:
        if task := self._tasks.get(subject.key):
            task.recurs = True
            self._release(task)
        else:
            options = np.array([self._encode_option(text) for text in zero_shot.option_texts(subject)])
            task = Task(subject.key, subject.kind, options)
            self._tasks.put(task)
            if self._trainer:
                self._trainer.welcome(task)
        task.asked_at = time.monotonic()
        return task

    def _release(self, task: Task) -> None:
        if self._trainer and task.held:
            self._trainer.outbox.put(task.key, task.held)
            task.held = None

    def _encode_start(self, text: str) -> Floats:
        vector = self._encoder.encode(text)
        return self._encode_start(text[: len(text) // 2]) if vector is None else vector


def _guess(task: Task, vectors: Floats) -> Floats:
    return zero_shot.guess(task.kind, task.options @ vectors[0])
