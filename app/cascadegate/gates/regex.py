import re

from cascadegate.config import checks
from cascadegate.gates.base import Candidate, Effort
from cascadegate.protocols.chat.completion import Completion
from cascadegate.reasons import Reason


class RegexCheck:
    effort = Effort.INSTANT

    def __init__(self, config: checks.RegexCheck) -> None:
        self._wanted = None if config.must_match is None else re.compile(config.must_match)
        self._barred = None if config.must_not_match is None else re.compile(config.must_not_match)

    async def check(self, candidate: Candidate) -> Reason | None:
        answer, texts = candidate.answer, candidate.answer.texts
        if self._wanted and not all(map(self._wanted.search, texts)):
            return "regex"
        if not self._barred:
            return None
        # Words beside a tool call reach the caller too.
        beside = (
            [one.text for one in answer.choices if one.calls and one.text] if isinstance(answer, Completion) else []
        )
        return "regex" if any(map(self._barred.search, texts + beside)) else None
