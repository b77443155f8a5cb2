"""A file of System One questions."""

from pathlib import Path
from typing import Any

import yaml

from cascadegate.analysis.cases.fields import InputError, opened
from cascadegate.errors import InvalidRequest
from cascadegate.jsontext import Json, decode_or
from cascadegate.protocols.systemone.questions import split


class _TextLoader(yaml.BaseLoader):
    """Everything in a question is text. Plain YAML would read the option `no` as a boolean, and `010` as 8."""

    def construct_scalar(self, node: Any) -> Any:
        return None if not node.style and node.value in ("", "null", "~") else node.value


def read_questions(path: Path) -> Json:
    """JSON or YAML: questions by id, or a whole request that has them under `questions`."""
    with opened(path) as file:
        content = file.read()
    try:
        document = decode_or(content) or yaml.load(content, _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line}: {error.problem}") from None
    except yaml.YAMLError:
        raise InputError(f"{path}: is not UTF-8 text") from None
    inner = document.get("questions") if isinstance(document, dict) else None
    questions = inner if isinstance(inner, dict) and not isinstance(inner.get("type"), str) else document
    return checked(questions, str(path))


def checked(questions: Any, where: str) -> Json:
    if not isinstance(questions, dict) or not questions:
        raise InputError(f"{where}: questions must be a mapping from an id to a question, as in a request.")
    try:
        split(questions)
    except InvalidRequest as error:
        raise InputError(f"{where}: {repr(error.message)[1:-1]}") from None
    return questions
