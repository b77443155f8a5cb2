"""What a chat request itself demands of an answer. Local servers often ignore it and still say 200."""

import re
from typing import Any

from cascadegate.jsontext import Json
from cascadegate.protocols.chat.completion import Choice
from cascadegate.protocols.schemas import conforms
from cascadegate.reasons import Reason

_COMPLETE = ("stop", "tool_calls", "eos", "end_turn")
_ANY_OBJECT = {"type": "object"}
_DECLINES = re.compile(
    r"\s?(?:(?:I(?:['\u2019]m| am) sorry|I apologi[sz]e|Sorry)[,.]? (?:but )?)?"
    r"I(?: can['\u2019]t| cannot| can not| won['\u2019]t|(?:['\u2019]m| am) (?:unable|not able) to)"
    r" (?:help(?! but)|assist|provide|comply|fulfil|answer|do that)",
    re.IGNORECASE,
)


def tools_of(request: Json) -> dict[str, Json]:
    """The request's functions by name."""
    tools = given if isinstance(given := request.get("tools"), list) else ()
    functions = (tool.get("function") for tool in tools if isinstance(tool, dict))
    return {one["name"]: one for one in functions if isinstance(one, dict) and isinstance(one.get("name"), str)}


def forced_tool(request: Json) -> str | None:
    """The one function that the request leaves no way around."""
    choice = request.get("tool_choice")
    if isinstance(choice, dict) and isinstance(function := choice.get("function"), dict):
        return str(function.get("name"))
    if choice == "required" and len(tools := tools_of(request)) == 1:
        return next(iter(tools))
    return None


def schema_of(request: Json) -> Any:
    """The schema that a text answer must meet, if there is one."""
    wanted = request.get("response_format") or {}
    if wanted.get("type") == "json_schema":
        details = wanted.get("json_schema")
        return (details.get("schema") if isinstance(details, dict) else None) or _ANY_OBJECT
    return _ANY_OBJECT if wanted.get("type") == "json_object" else None


def breach(request: Json, choice: Choice, local_tools: frozenset[str]) -> Reason | None:
    if choice.refused or choice.finish_reason == "content_filter":
        return "refusal"
    if choice.finish_reason not in _COMPLETE:
        return "cut_off"
    if choice.calls:
        return _tool_breach(request, choice.calls, local_tools)
    if not choice.text or choice.text.isspace():
        return "empty"
    if request.get("tools") and _owes_a_call(request, choice):
        return "tool_contract"
    if (schema := schema_of(request)) is not None and not conforms(choice.text, schema):
        return "response_format"
    return "refusal" if _DECLINES.match(choice.text) else None


def _owes_a_call(request: Json, choice: Choice) -> bool:
    wanted = request.get("tool_choice")
    if wanted == "required" or isinstance(wanted, dict) or choice.finish_reason == "tool_calls":
        return True
    # A server that fails to parse a call hands it back as prose.
    start = choice.text.lstrip()[:200]
    named = (
        start.startswith(("{", "[")) and '"name"' in start and any(f'"{name}"' in start for name in tools_of(request))
    )
    return named or "<tool_call>" in choice.text or "[TOOL_CALLS]" in choice.text


def _tool_breach(request: Json, calls: list[tuple[str, str]], local_tools: frozenset[str]) -> Reason | None:
    tools, forced = tools_of(request), forced_tool(request)
    # A request that names a function gets exactly one call to it.
    single = request.get("parallel_tool_calls") is False or isinstance(request.get("tool_choice"), dict)
    if request.get("tool_choice") == "none" or (single and len(calls) > 1):
        return "tool_contract"
    for name, arguments in calls:
        if name not in tools or forced not in (None, name) or not conforms(arguments, _ANY_OBJECT):
            return "tool_contract"
        if not conforms(arguments, tools[name].get("parameters") or _ANY_OBJECT):
            return "tool_contract"
    # A call can have side effects that no later audit could undo.
    return None if all(name == forced or name in local_tools for name, _ in calls) else "tool_not_allowed"
