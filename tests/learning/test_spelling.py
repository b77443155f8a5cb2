import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cascadegate.learning.spelling import WithSpelling
from tests.learning.toys import TEAM, WordEncoder, ask, one_hot, wait_until


class Blind:
    """To this encoder every text means the same."""

    fingerprint = b"12345678"

    def encode(self, text):
        return np.full(4, 0.5, np.float32)


@given(st.text(max_size=60))
def test_any_text_gives_a_unit_vector(text):
    assert np.linalg.norm(WithSpelling(Blind()).encode(text)) == pytest.approx(1, abs=1e-5)


def test_texts_that_share_words_or_parts_of_words_lie_closer():
    texts = ("Cancel XK-4471", "cancel xk 4471!", "cancelled XK-4471", "where is my parcel")
    first, *others = map(WithSpelling(Blind()).encode, texts)
    same, similar, unrelated = (first @ other for other in others)
    assert same == pytest.approx(1)
    assert same > similar > unrelated + 0.05


def test_a_text_too_long_for_the_encoder_has_no_vector():
    assert WithSpelling(WordEncoder()).encode("word " * 101) is None


def test_a_word_that_the_encoder_cannot_see_is_learned(start):
    classifier, codes = start(None, Blind()), ("zorblat", "quimmer", "vexnode")
    for number in range(90):
        lesson = ask(classifier, f"order {number * 37} for {codes[number % 3]}").lesson
        classifier.teach(TEAM.key, lesson, one_hot(number % 3))
    wait_until(lambda: ask(classifier, "order 5 for quimmer").probabilities[1] > 0.9)
