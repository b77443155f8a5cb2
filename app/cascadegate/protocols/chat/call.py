import hashlib
import re
import secrets
from collections.abc import Sequence
from typing import Any, ClassVar

from cascadegate.jsontext import Json, as_text, encode
from cascadegate.protocols import window
from cascadegate.protocols.base import Item, Target
from cascadegate.protocols.chat import contract
from cascadegate.protocols.chat.completion import Choice, Completion, text_of
from cascadegate.protocols.chat.generation import GenerationCall
from cascadegate.protocols.messages import COMPLETION
from cascadegate.protocols.validation import expect, filled, required
from cascadegate.reasons import Api, Reason
from cascadegate.records import marks

INSTRUCTING = ("system", "developer")
_FLAGSHIP_ONLY = {"audio", "web_search_options", "functions", "function_call", "logit_bias", "moderation", "store"}
_PORTABLE_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")


class ChatCall(GenerationCall):
    api: ClassVar[Api] = "chat"
    lower_api = "chat"

    def __init__(self, body: Json, content: bytes) -> None:
        super().__init__(body, content)
        self._adopt(self._as_chat())

    def _as_chat(self) -> Json:
        for index, message in enumerate(filled(required(self.body, "messages", list), ("messages",))):
            if type(message) is not dict or type(message.get("role")) is not str:
                required(expect(message, dict, at=("messages", index)), "role", str, at=("messages", index))
        self._unless_odd("tools", list)
        self._unless_odd("response_format", dict)
        return self.body

    def _adopt(self, request: Json) -> None:
        self.request = request
        self.whole = self.whole or needs_flagship(request)
        system = [message.get("content") for message in request["messages"] if message["role"] in INSTRUCTING]
        forced = contract.forced_tool(request)
        tools = contract.tools_of(request) if "tools" in request else {}
        task = [system, request.get("response_format"), list(tools), forced and tools.get(forced)]
        identity = hashlib.sha256(encode(task)).digest()
        self.items = (Item(COMPLETION, "completion", identity, None, marks([forced]) if forced else ()),)

    def prompt(self, item: Item) -> str:
        asked = [message for message in self.request["messages"] if message["role"] == "user"]
        return text_of(asked[-1].get("content")) if asked else ""

    def sources(self) -> list[str]:
        messages = self.request["messages"]
        return [text_of(message.get("content")) for message in messages if message["role"] in ("user", "tool")]

    def subject(self, item: Item) -> Any:
        return self.request["messages"]

    def _texts(self) -> list[str]:
        return [text_of(message.get("content")) for message in self.request["messages"]]

    def _lost_prompt(self, tokens_read: int) -> bool:
        turns = sum(message["role"] not in INSTRUCTING for message in self.request["messages"])
        return window.lost_text(self._texts(), tokens_read, droppable=turns > 1)

    def _for_rung(self, target: Target) -> Json:
        request = dict(self.request)
        messages: Sequence[Json] = request["messages"]
        if target.system:
            first = messages[0]
            if first["role"] in INSTRUCTING:
                messages = [first | {"content": f"{text_of(first.get('content'))}\n\n{target.system}"}, *messages[1:]]
            else:
                messages = [{"role": "system", "content": target.system}, *messages]
        if not target.top:
            # Local servers may know neither of these newer names.
            messages = [one | {"role": "system"} if one["role"] == "developer" else one for one in messages]
            if (limit := request.pop("max_completion_tokens", None)) is not None:
                request["max_tokens"] = limit
        request["messages"] = messages
        return request

    def _ask_for_logprobs(self, request: Json) -> None:
        request["logprobs"] = True

    def _wants_logprobs(self) -> bool:
        return bool(self.request.get("logprobs"))

    def _breach(self, choice: Choice, target: Target) -> Reason | None:
        return contract.breach(self.request, choice, target.local_tools)

    def _tidy(self, answer: Completion) -> None:
        """Gives each call an id and arguments that every rung will take back in the next turn's history."""
        taken = set()
        for choice, read in zip(answer.value["choices"], answer.choices, strict=True):
            for call in choice["message"]["tool_calls"] if read.calls else ():
                if not _PORTABLE_ID.fullmatch(given := as_text(call.get("id"))) or given in taken:
                    call["id"] = secrets.token_hex(5)[:9]
                taken.add(given)
                call["type"] = "function"
                call["function"]["arguments"] = as_text(call["function"]["arguments"])


def needs_flagship(request: Json) -> bool:
    """Whether a chat request uses anything that a text-only model would ignore or get wrong."""
    if any(map(request.get, _FLAGSHIP_ONLY & request.keys())) or request.get("web_search_options") == {}:
        return True
    if request.get("modalities") not in (None, ["text"]):
        return True
    if tools := request.get("tools"):
        choice = request.get("tool_choice")
        if len(contract.tools_of(request)) < len(tools) or (isinstance(choice, dict) and "function" not in choice):
            return True
    for message in request["messages"]:
        if message.get("audio") or not (type(content := message.get("content")) is str or _is_text(content)):
            return True
    return False


def _is_text(content: Any) -> bool:
    if isinstance(content, list):
        return all(type(part) is dict and part.get("type") == "text" for part in content)
    return content is None
