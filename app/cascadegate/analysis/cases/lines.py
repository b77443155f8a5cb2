"""JSON Lines, a line at a time."""

import io
import json
from collections.abc import Iterator
from pathlib import Path

from cascadegate.analysis.cases.fields import InputError, Row, opened, plain
from cascadegate.jsontext import decode

FORMATS = (".jsonl", ".ndjson", ".json")


def read_lines(path: Path, encoding: str | None) -> Iterator[Row]:
    with opened(path) as file:
        encoding = encoding or json.detect_encoding(file.read(4))
        file.seek(0)
        with io.TextIOWrapper(file, encoding, errors="surrogateescape") as lines:
            try:
                for number, line in enumerate(lines, 1):
                    if line := line.strip().removeprefix("\ufeff"):
                        yield _row(path, number, line)
            except UnicodeError:
                raise InputError(f"{path}: is not {encoding} text. Name its encoding with --encoding.") from None


def _row(path: Path, number: int, line: str) -> Row:
    if line.startswith("["):
        raise InputError(f"{path}, line {number}: is a JSON array. `jq -c '.[]'` puts each of its objects on a line.")
    try:
        fields = decode(line)
    except UnicodeError:
        raise InputError(f"{path}, line {number}: is not UTF-8. Name the file's encoding with --encoding.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}, line {number}: {error}. Each line must be one whole JSON object.") from None
    if not isinstance(fields, dict):
        raise InputError(f"{path}, line {number}: each line must be one JSON object.")
    return number, {plain(name): value for name, value in fields.items()}
