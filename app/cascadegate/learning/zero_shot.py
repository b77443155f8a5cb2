"""Answers from a question's own texts, for when there are no labels."""

import re

import numpy as np

from cascadegate.learning.arrays import Floats, softmax
from cascadegate.learning.subject import Subject

LONGEST_TEXT = 1000
CHOICE_SHARPNESS = 16.0
SCORE_SHARPNESS = 6.0
NOUL_REACH = 0.25


def option_texts(subject: Subject) -> list[str]:
    """What a state that belongs to each option would resemble."""
    if subject.kind == "noul":
        (_, no), (_, yes) = subject.options
        texts = [no, f"{subject.instructions} {yes}"]
    elif subject.kind == "score":
        texts = [description for _, description in subject.options]
    else:
        texts = [
            f"{_words(name)}: {description}" if description else _words(name) for name, description in subject.options
        ]
    return [text.strip()[:LONGEST_TEXT].encode(errors="replace").decode() for text in texts]


def guess(subject: Subject, similarities: Floats) -> Floats:
    """Probabilities from the state's cosine with each of `option_texts`."""
    similarities = similarities.astype(np.float64)
    if subject.kind == "noul":
        yes = 0.5 + NOUL_REACH * np.tanh(3 * (similarities[1] - max(similarities[0], 0.2)))
        return np.array([1 - yes, yes])
    return softmax(similarities * (CHOICE_SHARPNESS if subject.kind == "choice" else SCORE_SHARPNESS))


def _words(name: str) -> str:
    return re.sub(r"[_\-]+|(?<=[a-z])(?=[A-Z])", " ", name[:LONGEST_TEXT])
