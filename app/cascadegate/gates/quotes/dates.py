"""The dates that a run of tokens names. Nothing is guessed: a date needs its day, month and year, and one reading."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date

_NAMES = "january february march april may june july august september october november december"
_MONTHS = {short: number for number, name in enumerate(_NAMES.split(), 1) for short in (name, name[:3])} | {"sept": 9}
_MONTH = f"(?P<m>{'|'.join(_MONTHS)})"
_DAY = r"(?P<d>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<y>\d{4})"
_LONGEST = 8
"""Tokens in a date."""
_NEARBY_YEARS = 20

# These match tokens joined by single spaces, so punctuation stands apart.
_UNAMBIGUOUS = [
    re.compile(rf"{pattern}(?!\S)")
    for pattern in (
        rf"{_YEAR}(?P<mark>[-/.])(?P<m>\d\d?)(?P=mark)(?P<d>\d\d?)(?:t\d\d:\S+)?",
        rf"{_DAY} (?:\. |(?:day )?of )?{_MONTH} (?:\. )?(?:, )?{_YEAR}",
        rf"{_MONTH} (?:\. )?(?:the )?{_DAY}(?: , |[ ,]){_YEAR}",
        rf"(?P<d>\d\d?)(?P<mark>-| / |){_MONTH}(?P=mark){_YEAR}",
        rf"{_YEAR} 年 (?P<m>\d\d?) 月 (?P<d>\d\d?) 日",
    )
]
_IN_ANY_ORDER = re.compile(r"(\d\d?)([-/.])(\d\d?|[a-z]{3})\2(\d{4}|\d\d)")


def dates_in(tokens: Sequence[str], order: str | None) -> Iterator[date]:
    for index, token in enumerate(tokens):
        if token[0].isdecimal() or token in _MONTHS:
            yield from _date_at(tokens[index : index + _LONGEST], order, whole=False)


def as_date(tokens: Sequence[str], order: str | None) -> date | None:
    """The date, if the tokens are one and nothing else."""
    return next(_date_at(tokens, order, whole=True), None) if 0 < len(tokens) <= _LONGEST else None


def _date_at(tokens: Sequence[str], order: str | None, *, whole: bool) -> Iterator[date]:
    text = " ".join(tokens)
    # A time of day would go unchecked.
    if whole and ":" in text:
        return
    readings: list[date | None] = []
    for pattern in _UNAMBIGUOUS:
        if found := (pattern.fullmatch if whole else pattern.match)(text):
            readings += _reading(found["y"], found["m"], found["d"])
    if not readings and (found := _IN_ANY_ORDER.fullmatch(text if whole else tokens[0])):
        for letters in [order] if order else ["dmy", "mdy", "ymd"]:
            parts = dict(zip(letters, found.group(1, 3, 4), strict=True))
            readings += _reading(parts["y"], parts["m"], parts["d"])
    if len(set(readings)) == 1 and readings[0]:
        yield readings[0]


def _reading(year: str, month: str, day: str) -> list[date | None]:
    """Nothing for an impossible date, and None for one whose century is open."""
    with suppress(ValueError):
        parts = _MONTHS.get(month) or int(month), int(day)
        if len(year) == 4:
            return [date(int(year), *parts)]
        if len(year) == 2:
            read = date(2000 + int(year), *parts)
            return [read if abs(read.year - date.today().year) <= _NEARBY_YEARS else None]
    return []
