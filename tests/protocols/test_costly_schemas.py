"""A caller's schema runs on the event loop, so one that is costly to check is met by nothing."""

import functools
import json

import pytest

from cascadegate.protocols.schemas import conforms
from tests.support.replies import completion

EMAIL = {"type": "string", "pattern": r"^(?!\.)(?!.*\.\.)[\w.]+@\w+\.[a-z]{2,}$"}
TREE = {"type": "object", "additionalProperties": {"$ref": "#"}}
COSTLY = {
    "large": {"$defs": {f"d{index}": {"$ref": f"#/$defs/d{index + 1}"} for index in range(5000)} | {"d5000": {}}},
    "large pattern": {"pattern": r"\p{L}{150}"},
    "many patterns": {"allOf": [{"pattern": f"a{{{count}}}"} for count in range(100)]},
    "long pattern": {"patternProperties": {"(a|b)" * 2000: {}}},
    "case folding": {"pattern": r"(?i)\p{Any}" * 100},
    "unevaluated": functools.reduce(lambda inner, _: {"anyOf": [inner], "unevaluatedProperties": False}, range(28), {}),
}


@pytest.mark.parametrize("name", COSTLY)
async def test_a_costly_schema_is_left_to_the_flagship(chat_proxy, local, name):
    local.reply = completion("{}")
    wanted = {"type": "json_schema", "json_schema": {"name": "answer", "schema": COSTLY[name]}}
    result = await (await chat_proxy()).chat(response_format=wanted)
    assert (result.status, result.verdict) == (200, ("escalated", "response_format"))


@pytest.mark.parametrize(
    ("schema", "value", "meets"),
    [
        (EMAIL, "ada@example.org", True),
        (EMAIL, ".ada@example.org", False),
        (TREE, {"a": {"b": {}}}, True),
        (TREE, {"a": {"b": 1}}, False),
        ({"$ref": "#"}, {}, True),
        ({"pattern": "^(a+)+$"}, "a" * 500 + "!", False),
        ({"pattern": r"^(?=a)(a|a?)+\1$"}, "a" * 500 + "!", False),
        ({"pattern": "(?=a)"}, "a" * 100_000, False),
    ],
    ids=range(8),
)
def test_recursion_and_lookaround_work_within_bounds(schema, value, meets):
    assert conforms(json.dumps(value), schema) is meets
