"""Labelled traffic for the learner's benchmarks: a recorded set, and harder ones made from it.

A data file holds gzipped JSON lines. The first is `{"questions": {ID: a choice question}}`, and each of the rest is
`{"state": TEXT, "gold": {ID: OPTION}}`. The labels stand in for the flagship.
"""

import gzip
import hashlib
import json
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from cascadegate.learning.arrays import Floats, Integers, softmax, unit
from cascadegate.learning.encoder import SentenceEncoder, fetch
from cascadegate.learning.spelling import WithSpelling
from cascadegate.learning.subject import Kind, Subject
from cascadegate.learning.zero_shot import option_texts

LONG_STATES = 6000


@dataclass(frozen=True)
class Traffic:
    subject: Subject
    states: list[str]
    vectors: Floats
    targets: Floats

    @property
    def labels(self) -> Integers:
        return np.asarray(self.targets.argmax(axis=1))

    @property
    def options(self) -> Floats:
        return embed(option_texts(self.subject))


@cache
def encoder() -> WithSpelling:
    return WithSpelling(SentenceEncoder(fetch()))


def embed(texts: Sequence[str]) -> Floats:
    """Cached in the temporary folder, since encoding takes longer than a simulation."""
    digest = hashlib.sha256(encoder().fingerprint + json.dumps(texts).encode()).hexdigest()[:16]
    path = Path(tempfile.gettempdir(), f"cascadegate-vectors-{digest}.npy")
    if not path.exists():
        np.save(path, np.array([encoder().encode(text) for text in texts]))
    vectors: Floats = np.load(path)
    return vectors


def read(path: Path) -> tuple[Subject, list[str], list[int]]:
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        header, *rows = map(json.loads, lines)
    name, question = next(iter(header["questions"].items()))
    options = tuple((option, description or "") for option, description in question["criteria"].items())
    positions = {option: position for position, (option, _) in enumerate(options)}
    subject = Subject(name, "choice", question["instructions"], options)
    return subject, [row["state"] for row in rows], [positions[row["gold"][name]] for row in rows]


def recorded(path: Path) -> Traffic:
    subject, states, labels = read(path)
    return Traffic(subject, states, embed(states), np.eye(len(subject.options))[labels])


def merged(traffic: Traffic, kind: Kind, shares: Sequence[float], noisy: bool) -> Traffic:
    """Deals the classes into groups at random, so that a group's name says nothing and its members lie far apart."""
    random = np.random.default_rng(0)
    classes = len(traffic.subject.options)
    group = np.searchsorted(np.cumsum(shares), (random.permutation(classes) + 0.5) / classes)
    labels: Integers = group[traffic.labels]
    if noisy:
        centres = unit(traffic.targets.T @ traffic.vectors)
        cosines = traffic.vectors @ centres.T
        closeness = np.stack([cosines[:, group == one].max(axis=1) for one in range(len(shares))], axis=1)
        labels = _flip_near_boundaries(labels, closeness, random)
    names = ["no", "yes"] if kind == "noul" else [f"team {number}" for number in range(len(shares))]
    subject = Subject("merged", kind, "Is this for the first team?", tuple((name, "") for name in names))
    return replace(traffic, subject=subject, targets=np.eye(len(shares))[labels])


def _flip_near_boundaries(labels: Integers, closeness: Floats, random: np.random.Generator) -> Integers:
    """1% of labels go to the nearest other group, and up to 30% where that group is as near as their own."""
    own = np.arange(closeness.shape[1]) == labels[:, None]
    rivals = np.where(own, -1, closeness)
    lead = np.maximum(closeness[own] - rivals.max(axis=1), 0)
    flipped = random.random(len(labels)) < 0.01 + 0.29 * np.exp(-lead / 0.06)
    return np.where(flipped, rivals.argmax(axis=1), labels)


def scored(traffic: Traffic) -> Traffic:
    """Four levels. Each class has a place on the scale, and each answer is a distribution around a noisy reading."""
    random = np.random.default_rng(0)
    places = random.integers(0, 4, len(traffic.subject.options))
    readings = places[traffic.labels] + random.normal(0, 0.25, len(traffic.states))
    levels = tuple((str(level), text) for level, text in enumerate(["no hurry", "this week", "today", "at once"]))
    targets = softmax(-2 * np.square(readings[:, None] - np.arange(4)))
    return replace(traffic, subject=Subject("scored", "score", "How urgent is this?", levels), targets=targets)


def lengthened(traffic: Traffic) -> Traffic:
    """Each state is three texts of one class and two of any, in random order. No text is used for its class twice."""
    random = np.random.default_rng(0)
    labels = traffic.labels
    by_class = np.argsort(labels, kind="stable")
    triples = [rows for rows in by_class[: len(labels) // 3 * 3].reshape(-1, 3) if labels[rows[0]] == labels[rows[2]]]
    chosen = random.permutation(triples)[:LONG_STATES]
    mixes = [random.permutation([*rows, *random.integers(0, len(labels), 2)]) for rows in chosen]
    states = [" ".join(traffic.states[row] for row in rows) for rows in mixes]
    return Traffic(traffic.subject, states, embed(states), traffic.targets[chosen[:, 0]])


VARIANTS: dict[str, Callable[[Traffic], Traffic]] = {
    "recorded": lambda traffic: traffic,
    "four": lambda traffic: merged(traffic, "choice", [0.25] * 4, noisy=False),
    "noisy": lambda traffic: merged(traffic, "choice", [0.4, 0.3, 0.2, 0.1], noisy=True),
    "noul": lambda traffic: merged(traffic, "noul", [0.8, 0.2], noisy=True),
    "score": scored,
    "long": lambda traffic: merged(lengthened(traffic), "choice", [0.5, 0.3, 0.2], noisy=False),
}
