"""JSON Schema validation."""

from typing import Any

import jsonschema_rs

from cascadegate.jsontext import decode, memoized


def compile_schema(schema: Any) -> jsonschema_rs.Validator:
    """Raises ValueError for a bad schema. A caller's `$ref` must never make the proxy fetch a URL or read a file."""
    return jsonschema_rs.validator_for(schema, validate_formats=True, offline=True)


@memoized
def _validator(data: bytes) -> jsonschema_rs.Validator | None:
    try:
        return compile_schema(decode(data))
    except (ValueError, jsonschema_rs.ReferencingError):
        return None


def meets(text: str, validator: jsonschema_rs.Validator | None) -> bool:
    try:
        return validator is not None and validator.is_valid(decode(text))
    except (ValueError, RecursionError):
        return False


def conforms(text: str, schema: Any) -> bool:
    """Whether `text` is JSON that meets a caller's schema. Nothing meets a schema that cannot be read."""
    return meets(text, _validator(schema))
