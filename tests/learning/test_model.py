import numpy as np
import pytest

from cascadegate.learning.arrays import Floats, Integers, unit
from cascadegate.learning.lesson import Syllabus
from cascadegate.learning.model import Model
from cascadegate.learning.subject import Kind

WIDTH = 32


def clusters(count: int, spread: float, seed: int, shared: float = 0) -> tuple[Floats, Integers]:
    """Six clusters, two to each of three labels. `shared` is the weight of what all states have in common."""
    random = np.random.default_rng(seed)
    cluster = random.integers(0, 6, count)
    vectors = np.eye(WIDTH)[cluster] + spread * random.standard_normal((count, WIDTH)) + shared * np.eye(WIDTH)[-1]
    return unit(vectors).astype(np.float32), cluster % 3


def fit(vectors: Floats, targets: Floats, kind: Kind = "choice") -> Model:
    options = np.eye(WIDTH, dtype=np.float32)[10 : 10 + targets.shape[1]]
    return Model(kind, options, Syllabus(vectors, targets.astype(np.float32), np.arange(0), []))


def predict(model: Model, vectors: Floats) -> Floats:
    return np.array([answer.probabilities for answer in model.answer(vectors)])


@pytest.mark.parametrize("count", [150, 900])
@pytest.mark.parametrize("shared", [0, 8])
def test_the_top_probability_means_the_same_at_any_size(count: int, shared: float) -> None:
    vectors, labels = clusters(count, 0.35, 0, shared)
    unseen, truth = clusters(1500, 0.35, 1, shared)
    probabilities = predict(fit(vectors, np.eye(3)[labels]), unseen)
    top, right = probabilities.max(axis=1), probabilities.argmax(axis=1) == truth
    assert right.mean() > 0.75
    assert top.mean() == pytest.approx(right.mean(), abs=0.06)
    assert right[top > 0.9].mean() > 0.93


@pytest.mark.parametrize("count", [1, 5, 40, 400])
def test_random_labels_earn_no_confidence(count: int) -> None:
    vectors, _ = clusters(count, 0.35, 0)
    model = fit(vectors, np.eye(2)[np.random.default_rng(1).integers(0, 2, count)], "noul")
    assert np.quantile(predict(model, clusters(300, 0.35, 2)[0]).max(axis=1), 0.95) < 0.8


def test_a_hesitant_flagship_still_teaches_its_decisions() -> None:
    vectors, labels = clusters(300, 0.15, 0)
    unseen, truth = clusters(200, 0.15, 1)
    probabilities = predict(fit(vectors, 0.3 + 0.1 * np.eye(3)[labels], "score"), unseen)
    assert np.median(probabilities[np.arange(200), truth]) > 0.9


def test_a_state_unlike_any_example_is_unfamiliar() -> None:
    vectors, labels = clusters(300, 0.1, 0)
    model = fit(vectors, np.eye(3)[labels])
    assert all(answer.unfamiliar for answer in model.answer(np.eye(WIDTH, dtype=np.float32)[20:]))
    assert np.mean([answer.unfamiliar for answer in model.answer(clusters(500, 0.1, 1)[0])]) < 0.03


def test_a_state_that_was_labelled_is_known_again() -> None:
    vectors, labels = clusters(50, 0.5, 0)
    answers = list(fit(vectors, np.eye(3)[labels]).answer(vectors))
    assert [answer.forecast.option for answer in answers] == labels.tolist()
    assert all(answer.forecast.repeat and not answer.unfamiliar for answer in answers)
