"""Simulates the learner under the real error-budget controller, from a cold start, with no server and no clock.

python -m benchmarks.learning banking77.jsonl.gz --variant noisy --runs 60 --length 6000
"""

import argparse
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.learning_sets import VARIANTS, Traffic, recorded
from cascadegate.budget.controller import Controller
from cascadegate.budget.evidence import Comparison, Observation, Terms
from cascadegate.learning import zero_shot
from cascadegate.learning.arrays import Floats
from cascadegate.learning.lesson import (
    CAPACITY,
    Forecast,
    compile_syllabus,
    pack_features,
    pack_lesson,
    pack_target,
    unpack_features,
)
from cascadegate.learning.model import Model
from cascadegate.learning.shelf import Example
from cascadegate.learning.trainer import has_grown

STEP = 20
"""Requests between chances to refit: what the trainer's delay comes to at 100 requests a second."""
ENCODER = b"any"
BANDS = (0.0, 0.6, 0.8, 0.9, 0.95, 0.99, 1.01)


class Learner:
    """The trainer's work for one task, without its thread or its shelf."""

    def __init__(self, traffic: Traffic) -> None:
        self.kind, self.options = traffic.subject.kind, traffic.options
        self.examples: list[Example] = []
        self.model: Model | None = None
        self.fitted = 0

    def answer(self, vectors: Floats) -> list[tuple[Floats, Forecast | None, bool]]:
        if has_grown(self.fitted, len(self.examples)):
            options, width = self.options.shape
            syllabus = compile_syllabus(self.examples[-CAPACITY:], ENCODER, width, options)
            self.model, self.fitted = Model(self.kind, self.options, syllabus), len(self.examples)
        if self.model:
            return list(self.model.answer(vectors))
        return [(guess, None, False) for guess in zero_shot.guess(self.kind, vectors @ self.options.T)]


@dataclass
class Run:
    """One entry per request."""

    called: list[bool] = field(default_factory=list)
    agrees: list[bool] = field(default_factory=list)
    top: list[float] = field(default_factory=list)


def simulate(traffic: Traffic, max_error: float, seed: int, length: int | None) -> Run:
    random = np.random.default_rng(seed)
    order = random.permutation(len(traffic.states))[:length]
    controller = Controller(Terms(max_error, sided=traffic.subject.kind == "noul", calibrated=True))
    learner, run, labels = Learner(traffic), Run(), traffic.labels
    for rows in np.array_split(order, len(order) // STEP):
        features = [pack_features(vector) for vector in traffic.vectors[rows]]
        answers = learner.answer(unpack_features(features, len(features[0])))
        for row, state, (probabilities, forecast, unfamiliar) in zip(rows, features, answers, strict=True):
            option, top, called = int(probabilities.argmax()), float(probabilities.max()), True
            if random.random() < controller.sample_rate:
                ticket = controller.judge(() if unfamiliar else (top,), str(option), "encoder")
                chance = ticket.audit_rate if ticket.accepted else 1.0
                if called := random.random() < chance:
                    comparison: Comparison = "agrees" if option == labels[row] else "differs"
                    controller.observe(Observation(ticket, chance, comparison, str(labels[row]), "flagship"))
                    target = pack_target(traffic.targets[row].tolist()) or b""
                    learner.examples.append(Example(pack_lesson(ENCODER, state, forecast), target, human=False))
                else:
                    controller.observe(Observation(ticket, chance, "unseen"))
            run.called.append(called)
            run.agrees.append(option == labels[row])
            run.top.append(top)
    return run


def summarise(runs: list[Run], max_error: float) -> dict[str, Any]:
    called, agrees, top = (np.array([getattr(run, name) for run in runs]) for name in ("called", "agrees", "top"))
    disagreement = (~called & ~agrees).mean(axis=1)
    first_saved = np.where(called.all(axis=1), called.shape[1], called.argmin(axis=1))
    bands = np.digitize(top, BANDS)
    return {
        "runs": len(runs),
        "requests": called.shape[1],
        "budget_broken": int((disagreement > max_error).sum()),
        "disagreement": {"mean": round(disagreement.mean(), 4), "worst": round(disagreement.max(), 4)},
        "flagship_calls": round(called.mean(), 3),
        "flagship_calls_by_eighth": [round(part.mean(), 3) for part in np.array_split(called, 8, axis=1)],
        "first_saved_call": {"median": int(np.median(first_saved)), "latest": int(first_saved.max())},
        "claimed_and_agreed": [
            (round(top[bands == band].mean(), 3), round(agrees[bands == band].mean(), 3)) for band in np.unique(bands)
        ],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="see learning_sets.py for the format")
    parser.add_argument("--variant", choices=VARIANTS, nargs="+", default=["recorded"])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--length", type=int, help="requests a run; by default, one pass over the set")
    parser.add_argument("--max-error", type=float, default=0.02)
    arguments = parser.parse_args()
    threadpool_limits(1, "blas")
    source = recorded(arguments.data)
    for variant in arguments.variant:
        traffic = VARIANTS[variant](source)
        runs = [simulate(traffic, arguments.max_error, seed, arguments.length) for seed in range(arguments.runs)]
        print(json.dumps({"variant": variant, **summarise(runs, arguments.max_error)}), flush=True)


if __name__ == "__main__":
    main()
