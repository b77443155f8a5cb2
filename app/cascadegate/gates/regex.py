import re

from cascadegate.config import checks
from cascadegate.gates.base import Candidate, Effort
from cascadegate.reasons import Reason


class RegexCheck:
    effort = Effort.INSTANT

    def __init__(self, config: checks.RegexCheck) -> None:
        wanted = ((config.must_match, True), (config.must_not_match, False))
        self._patterns = [(re.compile(pattern), present) for pattern, present in wanted if pattern is not None]

    async def check(self, candidate: Candidate) -> Reason | None:
        texts = candidate.answer.texts
        passes = all(bool(pattern.search(text)) == present for pattern, present in self._patterns for text in texts)
        return None if passes else "regex"
