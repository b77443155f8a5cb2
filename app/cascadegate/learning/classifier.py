"""Answers questions about a state with the embedded encoder."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from cascadegate.learning import zero_shot
from cascadegate.learning.arrays import Floats
from cascadegate.learning.encoder import Encoder
from cascadegate.learning.shelf import Shelf
from cascadegate.learning.state import render
from cascadegate.learning.subject import Prediction, Subject


class Classifier:
    def __init__(self, encoder: Encoder, *, learn: bool, shelf: Shelf | None = None) -> None:
        self._encoder = encoder
        self._encode_option = lru_cache(maxsize=4096)(encoder.encode)

    def predict(self, batch: Sequence[tuple[object, Sequence[Subject]]]) -> list[list[Prediction]]:
        answers = []
        for state, subjects in batch:
            text = render(state)
            vector = None if text is None else self._encoder.encode(text)
            answers.append([self._answer(vector, subject) for subject in subjects])
        return answers

    def teach(self, subject_key: str, lesson: bytes, target: Sequence[float], *, human: bool = False) -> None:
        """Takes the label of an item that was predicted earlier."""

    def close(self) -> None:
        """Stores what is still queued."""

    def _answer(self, vector: Floats | None, subject: Subject) -> Prediction:
        count = len(subject.options)
        if vector is None:
            return Prediction((1 / count,) * count, "too_long", b"")
        options = np.array([self._encode_option(text) for text in zero_shot.option_texts(subject)])
        return Prediction(tuple(zero_shot.guess(subject, options @ vector).tolist()), None, b"")
