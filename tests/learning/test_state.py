import time

import pytest

from cascadegate.learning.state import MAX_CHARACTERS, render


def test_json_becomes_lines_whatever_its_key_order() -> None:
    state = {"user_plan": "gold", "items": ["pump", 2, None], "note": {"paid": True}}
    assert render(state) == "items: pump\n2\n\nnote: paid: True\nuser plan: gold"
    assert render(dict(reversed(state.items()))) == render(state)


@pytest.mark.parametrize("state", ["", None, {}, []])
def test_an_empty_state_is_empty_text(state: object) -> None:
    assert render(state) == ""


def test_a_huge_state_is_refused_without_being_read() -> None:
    states = ["x" * 10**7, [[]] * 10**7, {"k" * 10**7: 1}, dict.fromkeys(map(str, range(2 * MAX_CHARACTERS)))]
    began = time.thread_time()
    assert [render(state) for state in states] == [None] * 4
    assert time.thread_time() - began < 0.5


def test_deep_nesting_does_not_overflow_the_stack() -> None:
    state: object = "core"
    for _ in range(3000):
        state = [state]
    assert render(state) == "core"


def test_half_a_surrogate_pair_is_replaced() -> None:
    assert render("a\ud83db") == "a?b"
