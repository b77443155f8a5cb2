"""The quotes in an answer, each with the object that holds it."""

from decimal import Decimal
from itertools import takewhile
from typing import Any

import jsonpath
import msgspec
from jsonpath.segments import JSONPathChildSegment
from jsonpath.selectors import NameSelector

from cascadegate.gates.quotes.pacing import Pause
from cascadegate.jsontext import Json

# As a float, 0.1 would not equal the 0.1 in the text.
_decode = msgspec.json.Decoder(float_hook=Decimal).decode


class Claim(msgspec.Struct):
    quote: str
    fields: Json
    """The nearest object around the quote."""


class ClaimPath:
    def __init__(self, path: str) -> None:
        compiled = jsonpath.compile(path, strict=True)
        assert isinstance(compiled, jsonpath.JSONPath)
        self._path = compiled
        # JSONPath passes over an object that lacks a key, which would let a field with no quote through.
        direct = takewhile(lambda segment: isinstance(segment, JSONPathChildSegment), compiled.segments)
        names = [
            (depth, selector.name)
            for depth, segment in enumerate(direct)
            for selector in segment.selectors
            if isinstance(selector, NameSelector)
        ]
        self._required = [
            (jsonpath.JSONPath(env=compiled.env, segments=compiled.segments[:depth]), name, depth == names[-1][0])
            for depth, name in names
        ]

    def claims(self, text: str, pause: Pause) -> list[Claim]:
        """None at all, unless the answer is JSON and every quote that it owes is there and has a word in it."""
        try:
            answer = _decode(_json_in(text))
            if not isinstance(answer, dict | list) or self._lacks_a_key(answer):
                return []
            claims = []
            for match in self._path.finditer(answer):
                if not isinstance(match.obj, str) or not any(map(str.isalnum, match.obj)):
                    return []
                claims.append(Claim(match.obj, _object_around(match)))
                pause()
            return claims
        except (ValueError, ArithmeticError, RecursionError):
            return []

    def _lacks_a_key(self, answer: Any) -> bool:
        for path, name, is_last in self._required:
            for holder in path.finditer(answer):
                if isinstance(holder.obj, dict):
                    if name not in holder.obj or (is_last and not holder.obj[name]):
                        return True
                elif _is_listed(holder):
                    return True
        return False


def _is_listed(match: jsonpath.JSONPathMatch) -> bool:
    """Under `$.*`, plain values may sit beside the fields. In a list, everything is a field."""
    return match.parent is not None and isinstance(match.parent.obj, list)


def _object_around(match: jsonpath.JSONPathMatch) -> Json:
    parent = match.parent
    while parent is not None and not isinstance(parent.obj, dict):
        parent = parent.parent
    return parent.obj if parent is not None and isinstance(parent.obj, dict) else {}


def _json_in(text: str) -> str:
    """The whole text, or its one fenced block. Of two blocks, the caller might read the other."""
    if text.lstrip().startswith(("{", "[")):
        return text
    block = text.partition("```")[2].rpartition("```")[0]
    return block[4:] if block[:4].lower() == "json" else block
