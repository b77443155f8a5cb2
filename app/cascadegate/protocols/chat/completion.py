"""A generated answer, in the shape of a chat or text completion."""

import re
import zlib
from collections.abc import Mapping
from typing import Any

import msgspec

from cascadegate.jsontext import Json, as_text, decode_or
from cascadegate.protocols.base import Agreement, Answer
from cascadegate.protocols.chat import logprobs

_canonical = msgspec.json.Encoder(order="sorted").encode
_FENCE = re.compile(r"```(?:json)?\n(.*)```", re.DOTALL)


def text_of(content: Any) -> str:
    """A message's text, whether it is a string or a list of parts."""
    if type(content) is str:
        return content
    if isinstance(content, list):
        return "\n".join(part["text"] for part in content if type(part) is dict and type(part.get("text")) is str)
    return ""


def without_reasoning(text: str) -> str:
    return text.partition("</think>")[2].strip() if text.lstrip().startswith("<think>") else text


def unfenced(text: str) -> str:
    fenced = _FENCE.fullmatch(text.strip()) if "```" in text else None
    return fenced[1] if fenced else text


def option_name(value: Any) -> str:
    """What a JSON value is called when its field is treated as a question."""
    return ("yes" if value else "no") if isinstance(value, bool) else value if isinstance(value, str) else repr(value)


def essence(text: str, extract: re.Pattern[str] | None = None) -> str:
    """What is left of a text once the differences that do not count are gone."""
    if extract and (matches := list(extract.finditer(text))):
        text = matches[-1][1 if extract.groups else 0] or ""
    text = unfenced(text).strip()
    if text.startswith(("{", "[")) and (value := decode_or(text)) is not None:
        return _canonical(_whole_floats_as_integers(value)).decode()
    return " ".join(text.casefold().split()).removesuffix(".")


def checksum(essences: list[str]) -> str:
    return f"{zlib.crc32(chr(0).join(essences).encode()):08x}"


def checksum_of_call(tool_mark: int, arguments: str) -> str:
    """That of one call to a tool whose name was not kept. A CRC goes on from where the name's left off."""
    return f"{zlib.crc32(f'({essence(arguments)})'.encode(), tool_mark):08x}"


def _whole_floats_as_integers(value: Any) -> Any:
    if type(value) is dict:
        return {key: _whole_floats_as_integers(child) for key, child in value.items()}
    if type(value) is list:
        return [_whole_floats_as_integers(child) for child in value]
    return int(value) if type(value) is float and value.is_integer() else value


class Choice(msgspec.Struct, gc=False):
    text: str
    calls: list[tuple[str, str]]
    """Each tool call's name and arguments."""
    finish_reason: Any
    refused: bool
    logprobs: Any


def read_choices(reply: Json) -> list[Choice]:
    """The choices of a chat or text completion, or none if it is not one."""
    try:
        return [_read_choice(choice) for choice in reply["choices"]]
    except (KeyError, TypeError, AttributeError):
        return []


def _read_choice(choice: Json) -> Choice:
    message = choice["message"] if "message" in choice else {"content": choice["text"]}
    calls = list(map(_read_call, message.get("tool_calls") or ()))
    text = text_of(message.get("content"))
    return Choice(text, calls, choice.get("finish_reason"), bool(message.get("refusal")), choice.get("logprobs"))


def _read_call(call: Json) -> tuple[str, str]:
    return as_text(call["function"]["name"]), as_text(call["function"].get("arguments"))


class Completion(Answer):
    __slots__ = ("_boiled_down", "choices", "verbatim")

    def __init__(self, value: Json, model: str, choices: list[Choice]) -> None:
        super().__init__(value, model, None if choices else "bad_reply")
        self.choices = choices
        self._boiled_down: tuple[Agreement, list[str]] | None = None
        self.verbatim: bytes | None = None
        """The flagship's own bytes, when they can go to the caller as they are."""

    @property
    def texts(self) -> list[str]:
        return [
            text
            for choice in self.choices
            for text in [arguments for _, arguments in choice.calls] or [without_reasoning(choice.text)]
        ]

    @property
    def shown(self) -> str:
        return "\n".join(
            "\n".join(f"{name}({arguments})" for name, arguments in choice.calls) or without_reasoning(choice.text)
            for choice in self.choices
        )

    def set_reasoning_aside(self) -> None:
        """The gate judges only what follows a `<think>` block, so only that may ship as the answer."""
        for index, choice in enumerate(self.choices):
            if (text := without_reasoning(choice.text)) != choice.text:
                given = self.value["choices"][index]
                if "message" in given:
                    thought = choice.text.partition("<think>")[2].partition("</think>")[0].strip()
                    given["message"] |= {"content": text, "reasoning_content": thought}
                else:
                    given["text"] = text
                choice.text = text

    def probability(self, agreement: Agreement) -> float | None:
        found = [known for choice in self.choices if (known := logprobs.probability(choice.logprobs)) is not None]
        return min(found) if found and len(found) == len(self.choices) else None

    def decision(self, agreement: Agreement) -> str:
        return checksum(self._essences(agreement))

    def agrees(self, other: Answer, agreement: Agreement) -> bool:
        return isinstance(other, Completion) and self._essences(agreement) == other._essences(agreement)

    def distribution(self, field: str | None) -> Mapping[str, float]:
        fields = decode_or(unfenced(self.texts[0])) if self.choices else None
        return {option_name(fields[field]): 1.0} if isinstance(fields, dict) and field in fields else {}

    def _essences(self, agreement: Agreement) -> list[str]:
        if self._boiled_down is None or self._boiled_down[0] is not agreement:
            self._boiled_down = agreement, sorted([_essence_of(choice, agreement) for choice in self.choices])
        return self._boiled_down[1]


def _essence_of(choice: Choice, agreement: Agreement) -> str:
    if choice.calls:
        return "\n".join(sorted(f"{name}({essence(arguments or '{}')})" for name, arguments in choice.calls))
    return essence(without_reasoning(choice.text), agreement.extract)
