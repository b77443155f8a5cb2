"""Rows into requests with labels."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from msgspec import Struct

from cascadegate.analysis.cases import lines
from cascadegate.analysis.cases.fields import InputError, Row, format_of, is_blank, plain, shown
from cascadegate.analysis.cases.labels import Labels, cell_text
from cascadegate.analysis.cases.questions import checked, read_questions
from cascadegate.errors import Refusal
from cascadegate.jsontext import Json, decode_or, encode
from cascadegate.protocols.base import Answer, Call
from cascadegate.protocols.chat.call import ChatCall
from cascadegate.protocols.completions import TextCall
from cascadegate.protocols.systemone.call import SystemOneCall
from cascadegate.reasons import Api

_INPUTS = ("state", "messages", "prompt", "input", "text")
_LABELS = ("label", "labels", "gold", "expected", "answer")
_HEADER_KEYS = {"questions", "extract", "model", "request"}
_MOST_PROBLEMS = 10
_NO_QUESTIONS = (
    "a System One route needs the questions. Give --questions FILE (JSON or YAML, as in a request),"
    ' or start a JSON Lines file with {"questions": ...}, or give each row its own `questions`.'
)


@dataclass(frozen=True)
class Layout:
    """What the operator has said about the file."""

    questions: Path | None = None
    input_column: str | None = None
    encoding: str | None = None
    sheet: str | None = None


class Case(Struct, gc=False):
    line: int
    call: Call
    labels: dict[str, Answer]
    """By item id."""
    row: Json


class CaseFile:
    """Cases are read anew on each pass, so that a large file is never held as objects."""

    def __init__(self, path: Path, layout: Layout) -> None:
        self.path = path
        self.notes: list[str] = []
        self.header: Json = {}
        self.questions = read_questions(layout.questions) if layout.questions else None
        self._layout = layout
        self._labels = Labels()
        self._inputs = [plain(layout.input_column)] if layout.input_column else list(_INPUTS)
        if format_of(path) in lines.FORMATS:
            line, first = next(lines.read_lines(path, layout.encoding), (0, {}))
            if first.keys() & _HEADER_KEYS and not first.keys() & self._inputs:
                self.header = first
                if "questions" in first and not self.questions:
                    self.questions = checked(first["questions"], f"{path}, line {line}")
        asked = set(map(plain, self.questions or ()))
        self._inputs = [name for name in self._inputs if name not in asked] or self._inputs

    @property
    def asks_questions(self) -> bool:
        first: Json = next(iter(self._rows()), (0, {}))[1]
        return bool(self.questions or first.keys() & {"questions", "state"})

    def cases(self, api: Api, model: str) -> Iterator[Case]:
        """Raises `InputError` for the bad rows, once it has met a few or the end."""
        problems: list[str] = []
        count = 0
        for line, row in self._rows():
            if api == "systemone" and not (self.questions or row.get("questions")):
                raise InputError(f"{self.path}, line {line}: {_NO_QUESTIONS}")
            try:
                call = self._call(row, api, model)
                case = Case(line, call, self._labels_of(row, call), row)
            except (ValueError, Refusal) as error:
                problem = repr(error.message)[1:-1] if isinstance(error, Refusal) else error
                problems.append(f"{self.path}, line {line}: {problem}")
                if len(problems) == _MOST_PROBLEMS:
                    break
            else:
                count += 1
                yield case
        if problems or not count:
            raise InputError("\n".join(problems) or f"{self.path}: holds no cases.")

    def _rows(self) -> Iterable[Row]:
        if format_of(self.path) in lines.FORMATS:
            return islice(lines.read_lines(self.path, self._layout.encoding), bool(self.header), None)
        return self._table

    @cached_property
    def _table(self) -> Iterable[Row]:
        from cascadegate.analysis.cases.tables import Table

        others = [*map(plain, self.questions or ()), *_LABELS, "questions", "system"]
        table = Table(self.path, self._inputs, others, self._layout.encoding, self._layout.sheet)
        self.notes += table.notes
        return table

    def _call(self, row: Json, api: Api, model: str) -> Call:
        name = next((name for name in self._inputs if name in row), None)
        if name is None or is_blank(row[name]):
            raise ValueError(f"has no {name or ' or '.join(self._inputs)}.")
        extras = _mapping(self.header, "request") | _mapping(row, "request")
        body: Json = {"model": model} | {key: value for key, value in extras.items() if not key.startswith("stream")}
        if api == "systemone":
            body |= {"state": _structured(row[name]), "questions": _mapping(row, "questions") or self.questions}
            return SystemOneCall(body, encode(body), most_questions=len(body["questions"]))
        if api == "completions":
            body["prompt"] = row[name] if isinstance(row[name], str) else cell_text(row[name])
            return TextCall(body, encode(body))
        if name == "messages":
            body["messages"] = _structured(row[name])
        else:
            turns = [("system", row.get("system")), ("user", row[name])]
            body["messages"] = [{"role": role, "content": cell_text(one)} for role, one in turns if not is_blank(one)]
        return ChatCall(body, encode(body))

    def _labels_of(self, row: Json, call: Call) -> dict[str, Answer]:
        ids = {plain(item.id) for item in call.items}
        general = [name for name in _LABELS if name in row and name not in ids and name not in self._inputs]
        given = row[general[0]] if general else None
        if call.api == "systemone" and isinstance(given, dict):
            row, given = given | {plain(name): label for name, label in given.items() if name not in ids}, None
        elif len(general) > 1:
            raise ValueError(f"has both `{general[0]}` and `{general[1]}`, and only one can be the label.")
        labels = {}
        for item in call.items:
            label = row.get(item.id, row.get(plain(item.id), given if len(call.items) == 1 else None))
            try:
                if not is_blank(label):
                    labels[item.id] = self._labels.answer(item, label)
            except ValueError as error:
                raise ValueError(f"the label for {shown(item.id)}: {error}") from None
        return labels


def _structured(value: Any) -> Any:
    """A table can hold JSON only as text."""
    if isinstance(value, dict | list):
        return value
    text = cell_text(value)
    return decode_or(text, text) if text.startswith(("{", "[")) else text


def _mapping(row: Json, name: str) -> Json:
    if is_blank(row.get(name)):
        return {}
    if not isinstance(value := _structured(row[name]), dict):
        raise ValueError(f"`{name}` must be a JSON object.")
    return value
