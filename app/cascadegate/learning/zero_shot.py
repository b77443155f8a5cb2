"""Answers from a question's own texts, for when there are no labels."""

import re

import numpy as np

from cascadegate.learning.arrays import Floats
from cascadegate.learning.subject import Kind, Subject

LONGEST_TEXT = 600
SHARPNESS = {"choice": 14.0, "score": 6.0}
UNRELATED = 0.18
"""The cosine up to which two texts have little to do with each other."""
NOUL_REACH = 0.25


def option_texts(subject: Subject) -> list[str]:
    """What a state that belongs to each option would resemble."""
    if subject.kind == "noul":
        (_, no), (_, yes) = subject.options
        texts = [no, f"{subject.instructions[: LONGEST_TEXT // 2]} {yes}"]
    elif subject.kind == "score":
        texts = [description or name for name, description in subject.options]
    else:
        texts = [f"{_words(name)}: {meaning}" if meaning else _words(name) for name, meaning in subject.options]
    return [text[:LONGEST_TEXT].strip().encode(errors="replace").decode() for text in texts]


def guess(kind: Kind, cosines: Floats) -> Floats:
    """Probabilities from a state's cosine with each of `option_texts`, along the last axis."""
    cosines = cosines.astype(np.float64)
    if kind == "noul":
        # Similarity shows that the state is on the question's topic, and hardly whether the answer is yes.
        yes = 0.5 + NOUL_REACH * np.tanh(3 * (cosines[..., 1] - np.maximum(cosines[..., 0], UNRELATED)))
        return np.stack([1 - yes, yes], axis=-1)
    # "None of these" competes with the options, and what it wins is spread evenly.
    weights: Floats = np.exp(SHARPNESS[kind] * (cosines - UNRELATED)) + 1 / cosines.shape[-1]
    weights /= weights.sum(axis=-1, keepdims=True)
    return weights


def _words(name: str) -> str:
    return re.sub(r"[_\-]+|(?<=[a-z])(?=[A-Z])", " ", name[:LONGEST_TEXT])
