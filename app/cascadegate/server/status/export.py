"""The review queue as cases for `calibrate`: a row for each item, labelled or not."""

import csv
import io
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from tempfile import SpooledTemporaryFile
from typing import IO, Literal

from sqlalchemy import Connection

from cascadegate.jsontext import Json, as_text, decode_or, encode
from cascadegate.server.status.review import input_key
from cascadegate.store import feedback

Format = Literal["csv", "jsonl"]

MEDIA_TYPES: dict[Format, str] = {"csv": "text/csv; charset=utf-8", "jsonl": "application/jsonl"}

# `calibrate` takes a column with a question's name for its label, so these avoid names such as "route" and "reason".
_ABOUT = ("request_id", "request_time", "request_route", "item_id", "item_reason", "item_answer")
_FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")
_IN_MEMORY = 8 << 20


def write(connection: Connection, form: Format, route: str) -> IO[bytes]:
    """The whole file is written first, so that a store that fails halfway gives an error and not half an export."""
    file = SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
    try:
        rows = _rows(connection, route)
        for line in _csv_lines(rows) if form == "csv" else (encode(row) + b"\n" for row in rows):
            file.write(line)
    except BaseException:
        file.close()
        raise
    file.seek(0)
    return file


def blocks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        while block := file.read(1 << 18):
            yield block


def _rows(connection: Connection, route: str) -> Iterator[Json]:
    for decision, item, given in feedback.review_items(connection, open_only=False):
        if route not in ("", decision.route):
            continue
        at = datetime.fromtimestamp(decision.time, UTC).isoformat(timespec="seconds")
        about = (decision.id, at, decision.route, item.id, item.reason, item.answer)
        body = decode_or(decision.request or "{}", {})
        key = input_key(decision, body)
        yield dict(zip(_ABOUT, about, strict=True)) | {
            key: body.get(key),
            "questions": {item.id: decode_or(item.question)} if item.question else None,
            "request": {name: value for name, value in body.items() if name not in (key, "questions")},
            "label": given.label if given else None,
        }


def _csv_lines(rows: Iterable[Json]) -> Iterator[bytes]:
    """The first row names the input's column."""
    for number, row in enumerate(rows):
        if not number:
            # Excel reads UTF-8 only after a byte order mark.
            yield ("\ufeff" + ",".join(row) + "\r\n").encode()
        line = io.StringIO()
        csv.writer(line, quoting=csv.QUOTE_ALL).writerow(_inert(as_text(value)) for value in row.values())
        yield line.getvalue().encode()


def _inert(text: str) -> str:
    """A spreadsheet would run a caller's text that looks like a formula."""
    return "'" + text if text.lstrip().startswith(_FORMULA_STARTS) or text.startswith(("\t", "\r")) else text
