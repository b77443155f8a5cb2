"""OpenAI text completions."""

from typing import Any

from cascadegate.jsontext import Json
from cascadegate.protocols import window
from cascadegate.protocols.base import Item, Target
from cascadegate.protocols.chat import contract
from cascadegate.protocols.chat.completion import Choice
from cascadegate.protocols.chat.generation import GenerationCall
from cascadegate.protocols.messages import COMPLETION
from cascadegate.protocols.validation import required
from cascadegate.reasons import Reason


class TextCall(GenerationCall):
    api = "completions"
    lower_api = "completions"
    # A bare prompt has no fixed part to tell tasks apart by.
    items = (Item(COMPLETION, "completion", b"prompt"),)

    def __init__(self, body: Json, content: bytes) -> None:
        super().__init__(body, content)
        self.request = body
        prompt = required(body, "prompt", str, list)
        prompts = [prompt] if isinstance(prompt, str) else prompt
        self._prompts: list[str] = [one for one in prompts if isinstance(one, str)]
        self._choice_count *= len(prompts)
        # Token ids mean something else to another model.
        self.whole |= len(self._prompts) < len(prompts) or not prompts or needs_flagship(body)

    def prompt(self, item: Item) -> str:
        return "\n".join(self._prompts)

    def sources(self) -> list[str]:
        return self._prompts

    def subject(self, item: Item) -> Any:
        return self.body["prompt"]

    def _texts(self) -> list[str]:
        return [max(self._prompts, key=len, default="")]

    def _lost_prompt(self, tokens_read: int) -> bool:
        return window.lost_text(self._prompts, tokens_read)

    def _for_rung(self, target: Target) -> Json:
        if not target.system or self.whole:
            return dict(self.body)
        prompts = [f"{target.system}\n\n{prompt}" for prompt in self._prompts]
        return self.body | {"prompt": prompts[0] if isinstance(self.body["prompt"], str) else prompts}

    def _ask_for_logprobs(self, request: Json) -> None:
        request["logprobs"] = request.get("logprobs") or 1

    def _wants_logprobs(self) -> bool:
        return self.body.get("logprobs") is not None

    def _breach(self, choice: Choice, target: Target) -> Reason | None:
        return contract.breach({}, choice, frozenset())


def needs_flagship(request: Json) -> bool:
    return any(map(request.get, ("echo", "suffix", "logit_bias"))) or request.get("best_of") not in (None, 1)
