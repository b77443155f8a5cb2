"""What every reader of cases shares."""

import gzip
import re
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import IO, Any, cast

from cascadegate.errors import SafeToShow

Row = tuple[int, dict[str, Any]]
"""A line number, and values by their `plain` names."""

_SEPARATORS = re.compile(r"[\s_\-\u200b\ufeff]+")
_LONGEST_SHOWN = 60


class InputError(SafeToShow):
    """A mistake in one of the operator's files. It is shown to them alone, so it may quote the file."""


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """A name without the differences that people do not mean: letter case, and spaces, hyphens or underscores."""
    name = unicodedata.normalize("NFKC", name).casefold().strip()
    sign = "-" if name.startswith("-") else ""
    return sign + _SEPARATORS.sub("_", name).strip("_")


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def shown(value: Any) -> str:
    """Short, and with control characters escaped."""
    text = repr(value)
    return text if len(text) <= _LONGEST_SHOWN else text[:_LONGEST_SHOWN] + "..."


def format_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            yield cast(IO[bytes], file)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None
