"""Items that start at the flagship."""

import re
from functools import lru_cache

from cascadegate.config.gate import GateConfig
from cascadegate.gates.kinds import KINDS, is_of_kind
from cascadegate.protocols.base import Call, Item

_LONGEST_REMEMBERED = 4096
# Callers send the same questions again and again.
_recurring_is_of_kind = lru_cache(maxsize=1024)(is_of_kind)


class SkipRules:
    def __init__(self, config: GateConfig) -> None:
        self._by_question = dict.fromkeys(config.skip_local, True) | {
            name: question.skip_local for name, question in config.questions.items() if question.skip_local is not None
        }
        self._kinds = KINDS.intersection(config.skip_local)
        self._patterns = [
            re.compile(entry) for entry in config.skip_local if entry not in KINDS and entry not in config.questions
        ]

    def __bool__(self) -> bool:
        return bool(self._by_question)

    def match(self, call: Call, item: Item) -> bool:
        if item.question and (named := self._by_question.get(item.id)) is not None:
            return named
        if not (self._kinds or self._patterns):
            return False
        prompt = call.prompt(item)
        # An id such as `total` names one question. As a pattern it would also take every other that uses the word.
        ids = call.body["questions"] if item.question else ()
        if any(pattern.pattern not in ids and pattern.search(prompt) for pattern in self._patterns):
            return True
        test = _recurring_is_of_kind if item.question and len(prompt) <= _LONGEST_REMEMBERED else is_of_kind
        return bool(self._kinds) and test(prompt, self._kinds, all_asks=bool(item.question))
