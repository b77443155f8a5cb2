import itertools

import pytest

from cascadegate.learning.classifier import Classifier
from cascadegate.learning.encoder import SentenceEncoder, fetch
from cascadegate.learning.subject import Subject
from tests.learning.conftest import Start
from tests.learning.toys import ask, one_hot, wait_until

pytestmark = pytest.mark.slow

DESK = Subject("desk", "choice", "", (("refund", "wants money back"), ("bugReport", ""), ("opening_hours", "")))
BROKEN = Subject("broken", "noul", "Should this go to the second floor?", (("no", ""), ("yes", "")))


@pytest.fixture(scope="module")
def encoder() -> SentenceEncoder:
    return SentenceEncoder(fetch())


@pytest.mark.parametrize(
    ("state", "option"),
    [
        ("Please give me my money back.", 0),
        ({"message": "I found a bug: the app crashes on start."}, 1),
        ("What time do you open on Sundays? " * 40, 2),
    ],
)
def test_a_plain_match_is_confident(encoder: SentenceEncoder, state: object, option: int) -> None:
    assert ask(Classifier(encoder, learn=False), state, DESK).probabilities[option] > 0.75


@pytest.mark.parametrize("state", ["", "The heron stood in the reeds.", "\ud83d"])
def test_an_unrelated_state_is_not(encoder: SentenceEncoder, state: str) -> None:
    assert max(ask(Classifier(encoder, learn=False), state, DESK).probabilities) < 0.7


def test_a_noul_is_learned_and_other_topics_are_unfamiliar(encoder: SentenceEncoder, start: Start) -> None:
    classifier = start(None, encoder)
    things = ["kettle", "lamp", "printer", "radio", "heater", "drill", "fridge", "camera", "mixer", "fan"]
    asking = ["How much is the {}?", "What does a {} cost?", "Is the {} on sale?", "Price of the {}, please."]
    complaining = ["My {} is broken.", "The {} stopped working.", "This {} will not start.", "The {} is faulty."]
    for thing, template in itertools.product(things, asking + complaining):
        lesson = ask(classifier, template.format(thing), BROKEN).lesson
        classifier.teach(BROKEN.key, lesson, one_hot(template in complaining, 2))
    wait_until(lambda: ask(classifier, "My toaster stopped working.", BROKEN).probabilities[1] > 0.9)
    wait_until(lambda: ask(classifier, "How much is the toaster?", BROKEN).probabilities[0] > 0.9)
    assert ask(classifier, "The heron stood in the reeds.", BROKEN).doubt == "unfamiliar"
