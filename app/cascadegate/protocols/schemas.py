"""JSON Schema validation."""

import re
from collections.abc import Iterator
from typing import Any

import jsonschema_rs

from cascadegate.jsontext import decode, memoized

# A caller's schema is compiled and run on the event loop, so each of these bounds a cost that others would wait for.
_MOST_SCHEMA_BYTES = 64 << 10
_MOST_PATTERNS, _MOST_PATTERN_CHARACTERS = 64, 4096
_MOST_BACKTRACKED_CHARACTERS = 32 << 10
_BOUNDED_PATTERNS = jsonschema_rs.FancyRegexOptions(backtrack_limit=1000, size_limit=256 << 10)
_EXPONENTIAL = re.compile(rb'"unevaluated(?:Properties|Items)":')
_FOLDS_CASE = re.compile(r"\(\?[a-zA-Z-]*i")
_BACKTRACKS = re.compile(r"\(\?(?!:)|\\[1-9bBkKG<>]|[*+?}]\+")


def compile_schema(schema: Any) -> jsonschema_rs.Validator:
    """Raises ValueError for a bad schema. A caller's `$ref` must never make the proxy fetch a URL or read a file."""
    return jsonschema_rs.validator_for(schema, validate_formats=True, offline=True)


@memoized
def _compiled(data: bytes) -> tuple[jsonschema_rs.Validator | None, int]:
    """A caller's schema, unless it is bad or too costly, and how many of its patterns' parts can backtrack."""
    if len(data) > _MOST_SCHEMA_BYTES or _EXPONENTIAL.search(data):
        return None, 0
    schema = decode(data)
    patterns = list(_patterns(schema))
    distinct = "\n".join(set(patterns))
    if len(set(patterns)) > _MOST_PATTERNS or len(distinct) > _MOST_PATTERN_CHARACTERS or _FOLDS_CASE.search(distinct):
        return None, 0
    try:
        validator = jsonschema_rs.validator_for(
            schema, validate_formats=True, offline=True, pattern_options=_BOUNDED_PATTERNS
        )
    except (ValueError, jsonschema_rs.ReferencingError):
        return None, 0
    return validator, sum(len(_BACKTRACKS.findall(pattern)) for pattern in patterns)


def _patterns(schema: Any) -> Iterator[str]:
    if isinstance(schema, dict):
        if isinstance(pattern := schema.get("pattern"), str):
            yield pattern
        if isinstance(by_pattern := schema.get("patternProperties"), dict):
            yield from by_pattern
    if isinstance(schema, dict | list):
        for child in schema.values() if isinstance(schema, dict) else schema:
            yield from _patterns(child)


def meets(text: str, validator: jsonschema_rs.Validator | None) -> bool:
    try:
        return validator is not None and validator.is_valid(decode(text))
    except (ValueError, RecursionError):
        return False


def conforms(text: str, schema: Any) -> bool:
    """Whether `text` is JSON that meets a caller's schema. Nothing meets a schema that cannot be read cheaply."""
    validator, backtracking = _compiled(schema)
    return backtracking * len(text) <= _MOST_BACKTRACKED_CHARACTERS and meets(text, validator)
