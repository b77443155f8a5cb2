"""Items that start at the flagship."""

import re

from cascadegate.config.gate import GateConfig
from cascadegate.protocols.base import Call, Item


class SkipRules:
    def __init__(self, config: GateConfig) -> None:
        self._by_question = dict.fromkeys(config.skip_local, True) | {
            name: question.skip_local for name, question in config.questions.items() if question.skip_local is not None
        }
        self._patterns = [re.compile(pattern) for pattern in config.skip_local]

    def __bool__(self) -> bool:
        return bool(self._by_question)

    def match(self, call: Call, item: Item) -> bool:
        if item.question and (named := self._by_question.get(item.id)) is not None:
            return named
        prompt = call.prompt(item)
        return any(pattern.search(prompt) for pattern in self._patterns)
