"""A made-up language, and an encoder for it that needs no model."""

import random
import time
import zlib
from collections.abc import Callable
from functools import cache

import numpy as np

from cascadegate.learning.arrays import Floats, unit
from cascadegate.learning.classifier import Classifier
from cascadegate.learning.subject import Prediction, Subject

WIDTH = 48
TEAM = Subject("team", "choice", "Which team?", (("red", ""), ("green", ""), ("blue", "")))


@cache
def _word_vector(word: str) -> Floats:
    return np.random.default_rng(zlib.crc32(word.encode())).standard_normal(WIDTH, np.float32)


class WordEncoder:
    """Each word is a random direction, and a text is their sum."""

    def __init__(self, fingerprint: bytes = b"12345678") -> None:
        self.fingerprint = fingerprint
        self.texts: list[str] = []

    def encode(self, text: str) -> Floats | None:
        self.texts.append(text)
        words = text.split() or [""]
        return unit(np.sum([_word_vector(word) for word in words], axis=0)) if len(words) <= 100 else None


def sentence(label: int, chance: random.Random) -> str:
    """Mostly words of one topic. Nothing in it resembles an option's name."""
    topical = [f"topic{label}word{number}" for number in chance.sample(range(6), 4)]
    return " ".join([*topical, f"filler{chance.randrange(500)}"])


def one_hot(label: int, options: int = 3) -> list[float]:
    return [float(option == label) for option in range(options)]


def ask(classifier: Classifier, state: object, subject: Subject = TEAM) -> Prediction:
    return classifier.predict([(state, [subject])])[0][0]


def teach(classifier: Classifier, count: int, *, seed: int = 0, human: bool = False) -> None:
    chance = random.Random(seed)
    for number in range(count):
        lesson = ask(classifier, sentence(number % 3, chance)).lesson
        classifier.teach(TEAM.key, lesson, one_hot(number % 3), human=human)


def has_learned(classifier: Classifier) -> bool:
    answers = [ask(classifier, " ".join(f"topic{label}word{n}" for n in range(5))) for label in range(3)]
    return all(answer.doubt is None and answer.probabilities[label] > 0.9 for label, answer in enumerate(answers))


def wait_until(condition: Callable[[], object], seconds: float = 10) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.005)
