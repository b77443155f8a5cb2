"""Tools for a model whose chat template has none: described in words, and called through a JSON grammar."""

import secrets
from dataclasses import dataclass

from cascadegate.jsontext import Json, as_text, decode_or, dumps
from cascadegate.protocols.chat import contract
from cascadegate.protocols.chat.completion import text_of


@dataclass(frozen=True)
class Toolbox:
    tools: dict[str, Json]
    forced: str | None
    may_reply: bool

    @classmethod
    def of(cls, request: Json) -> "Toolbox | None":
        tools, choice = contract.tools_of(request), request.get("tool_choice")
        if not tools or choice == "none":
            return None
        forced = contract.forced_tool(request)
        # A tool that is merely offered must not displace the JSON that the caller asked for.
        if choice in (None, "auto") and contract.schema_of(request) is not None:
            return None
        return cls(tools, forced if forced in tools else None, choice in (None, "auto"))

    @property
    def schema(self) -> Json:
        if self.forced:
            return self._parameters(self.forced)
        calls = [_object(tool={"const": name}, arguments=self._parameters(name)) for name in self.tools]
        shared = {key: one for name in self.tools for key, one in self._parameters(name).get("$defs", {}).items()}
        return {"anyOf": [*calls, _object(reply={"type": "string"})] if self.may_reply else calls, "$defs": shared}

    @property
    def instructions(self) -> str:
        if self.forced:
            return f"Reply with the JSON arguments for this function: {dumps(self.tools[self.forced])}"
        otherwise = ' To answer without one, reply {"reply": TEXT}.' if self.may_reply else ""
        listed = dumps(list(self.tools.values()))
        return f'Functions: {listed}\nTo call one, reply {{"tool": NAME, "arguments": {{...}}}}.{otherwise}'

    def delta(self, text: str) -> Json:
        said = decode_or(text)
        if not isinstance(said, dict):
            return {"content": text}
        if not self.forced and "tool" not in said:
            return {"content": as_text(said.get("reply"))}
        name, arguments = (self.forced, said) if self.forced else (said["tool"], said.get("arguments"))
        function = {"name": name, "arguments": dumps(arguments)}
        call = {"index": 0, "id": secrets.token_hex(5)[:9], "type": "function", "function": function}
        return {"content": None, "tool_calls": [call]}

    def _parameters(self, name: str) -> Json:
        parameters = self.tools[name].get("parameters")
        return parameters if parameters and isinstance(parameters, dict) else _object()


def plain_messages(messages: list[Json], toolbox: Toolbox | None) -> list[dict[str, str]]:
    """Only the three roles that every template knows, each with text."""
    plain = [_plain(message) for message in messages]
    if toolbox and plain[0]["role"] == "system":
        plain[0]["content"] += f"\n\n{toolbox.instructions}"
    elif toolbox:
        plain.insert(0, {"role": "system", "content": toolbox.instructions})
    return plain


def _plain(message: Json) -> dict[str, str]:
    role, text = message["role"], text_of(message.get("content"))
    if role == "assistant":
        return {"role": role, "content": text or as_text(message.get("tool_calls"))}
    if role in ("system", "developer"):
        return {"role": "system", "content": text}
    return {"role": "user", "content": f"The function returned: {text}" if role == "tool" else text}


def _object(**properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
