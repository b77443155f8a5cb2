from typing import Any

from cascadegate.errors import InvalidRequest
from cascadegate.jsontext import Json

_NAMES = {str: "a string", dict: "an object", list: "an array", bool: "true or false", int: "an integer"}


def required(parent: Json, key: str, *types: type, at: tuple[str | int, ...] = ()) -> Any:
    if key not in parent:
        raise InvalidRequest((*at, key), "is required", "missing")
    return expect(parent[key], *types, at=(*at, key))


def optional(parent: Json, key: str, *types: type, at: tuple[str | int, ...] = ()) -> Any:
    value = parent.get(key)
    return None if value is None else expect(value, *types, at=(*at, key))


def expect(value: Any, *types: type, at: tuple[str | int, ...] = ()) -> Any:
    if type(value) not in types:
        raise InvalidRequest(at, "must be " + " or ".join(_NAMES[kind] for kind in types), "type_error")
    return value


def filled(value: Any, at: tuple[str | int, ...]) -> Any:
    if not value:
        raise InvalidRequest(at, "must not be empty", "too_short")
    return value
