"""A label as the answer that a rung would give if it were right, so that the two compare as the proxy compares."""

import re
from collections.abc import Sequence
from datetime import date, time, timedelta
from typing import Any

from cascadegate.analysis.cases.fields import plain, shown
from cascadegate.jsontext import Json, as_text
from cascadegate.protocols.base import Answer, Item
from cascadegate.protocols.chat.completion import Completion, read_choices
from cascadegate.protocols.systemone import answers
from cascadegate.protocols.systemone.questions import options_of

_SIDES = dict.fromkeys(("no", "n", "false", "f", "0"), 0) | dict.fromkeys(("yes", "y", "true", "t", "1"), 1)
_WHOLE = re.compile(r"(-?\d+)[.,]0{1,2}")
_OPTIONS_SHOWN = 8
_MOST_REMEMBERED = 4096


def cell_text(value: Any) -> str:
    """Raises `ValueError` for a cell whose text the workbook does not keep."""
    if isinstance(value, date | time | timedelta):
        raise ValueError(f"{value} is a date or time cell, whose spelling is not kept. Format the column as text.")
    return as_text(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def answer_from(question: Json, probabilities: Sequence[float]) -> Answer:
    return answers.read(question, answers.write(question, probabilities), "")


class Labels:
    def __init__(self) -> None:
        self._known: dict[tuple[bytes, str], Answer] = {}

    def answer(self, item: Item, label: Any) -> Answer:
        """Raises `ValueError` for a label that is not one of the question's outcomes."""
        text = cell_text(label)
        if item.question is None:
            reply = {"choices": [{"index": 0, "message": {"content": text}, "finish_reason": "stop"}]}
            return Completion(reply, "", read_choices(reply))
        if (answer := self._known.get((item.identity, text))) is None:
            position = _position(item, options_of(item.question), text)
            answer = answer_from(item.question, [float(index == position) for index in range(len(item.options))])
            if len(self._known) < _MOST_REMEMBERED:
                self._known[item.identity, text] = answer
        return answer


def _word(text: str) -> str:
    return plain(text).removesuffix(".")


def _position(item: Item, options: Json, text: str) -> int:
    if item.kind == "choice" and text in options:
        return list(options).index(text)
    whole = _WHOLE.fullmatch(text)
    word = _word(whole[1] if whole else text)
    if item.kind == "noul":
        if word not in _SIDES:
            raise ValueError(f"{shown(text)} is not yes or no, true or false, 1 or 0.")
        return _SIDES[word]
    found = {index for index, name in enumerate(options) if _word(name) == word}
    if item.kind == "score":
        found |= {index for index, description in enumerate(options.values()) if _word(as_text(description)) == word}
    if len(found) == 1:
        return found.pop()
    if found:
        raise ValueError(f"{shown(text)} could mean {' or '.join(shown(list(options)[at]) for at in sorted(found))}.")
    if item.kind == "score":
        raise ValueError(f"{shown(text)} is not a level from 0 to {len(options) - 1}, or a level's description.")
    some = ", ".join(map(shown, list(options)[:_OPTIONS_SHOWN])) + (", ..." if len(options) > _OPTIONS_SHOWN else "")
    raise ValueError(f"{shown(text)} is not one of the options: {some}.")
