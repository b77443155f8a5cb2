"""JSON as bytes and back, with key order kept."""

import codecs
import json
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar

import msgspec

Json = dict[str, Any]
T = TypeVar("T")

encode = msgspec.json.Encoder().encode
decode = msgspec.json.Decoder().decode

_LONE_SURROGATE = re.compile(rb"\\ud(?:[89ab]\w\w(?!\\ud[c-f])|(?<!\\ud[89ab]\w\w\\ud)[c-f]\w\w)", re.IGNORECASE)
_MOST_BYTES_TO_REPAIR = 1 << 20


def dumps(value: Any) -> str:
    return encode(value).decode()


def decode_or(data: bytes | str, default: Any = None) -> Any:
    try:
        return decode(data)
    except (ValueError, RecursionError):
        return default


def decode_leniently(data: bytes) -> Any:
    """Python servers write NaN, which is not JSON. As null, it spoils one answer and not the whole reply."""
    try:
        return decode(data)
    except (ValueError, RecursionError):
        try:
            return decode(json.dumps(json.loads(data, parse_constant=lambda _: None)))
        except (ValueError, RecursionError):
            return None


def decode_forgivingly(data: bytes) -> Any:
    """Some servers take a byte order mark, or the half of an emoji that JavaScript leaves when it slices a string."""
    try:
        return decode(data)
    except ValueError:
        if len(data) > _MOST_BYTES_TO_REPAIR:
            raise
    # With escaped backslashes spelled otherwise, every backslash starts an escape.
    unambiguous = data.removeprefix(codecs.BOM_UTF8).replace(b"\\\\", b"\\u005c")
    return decode(_LONE_SURROGATE.sub(rb"\\ufffd", unambiguous))


def as_text(content: Any) -> str:
    """A string as it is, nothing as the empty string, and anything else as JSON."""
    if content is None:
        return ""
    return content if isinstance(content, str) else dumps(content)


def deeper_than(value: Any, limit: int) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(limit):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return False
    return True


def memoized(build: Callable[[bytes], T]) -> Callable[[Any], T]:
    """Runs `build` on a value's JSON, and remembers the result for small values that recur."""
    remembered = lru_cache(maxsize=128)(build)

    def lookup(value: Any) -> T:
        data = encode(value)
        return remembered(data) if len(data) <= 64 << 10 else build(data)

    return lookup
