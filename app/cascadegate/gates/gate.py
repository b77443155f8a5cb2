from collections.abc import Callable, Sequence
from typing import Any

from cascadegate.config.checks import CheckConfig, QuotesCheck, ScoreConfig
from cascadegate.config.gate import GateConfig
from cascadegate.errors import ConfigError
from cascadegate.gates.base import Candidate, Check, Effort, Score
from cascadegate.gates.logprobs import LogprobsScore
from cascadegate.gates.python import PythonFunction
from cascadegate.gates.regex import RegexCheck
from cascadegate.gates.samples import SamplesScore
from cascadegate.gates.schema import SchemaCheck
from cascadegate.gates.verifier import VerifierScore
from cascadegate.gates.webhook import Webhook
from cascadegate.reasons import Reason


def _quotes(config: QuotesCheck) -> Check:
    # JSONPath and the token patterns take a while to load, and most routes need neither.
    from cascadegate.gates.quotes import check

    return check.QuotesCheck(config)


_BUILDERS: dict[str, Callable[[Any], Any]] = {
    "schema": SchemaCheck,
    "regex": RegexCheck,
    "quotes": _quotes,
    "python": PythonFunction,
    "webhook": Webhook,
    "logprobs": lambda _: LogprobsScore(),
    "samples": SamplesScore,
    "verifier": VerifierScore,
}


class Gate:
    """A route's checks and scores, cheapest first."""

    def __init__(self, config: GateConfig, path: str) -> None:
        self.checks: list[Check] = _build(config.checks, f"{path}.checks")
        self.scores: list[Score] = _build(config.score, f"{path}.score")
        self.uses_logprobs = any(isinstance(score, LogprobsScore) for score in self.scores)
        self.own_probability_only = len(self.scores) == 1 and self.uses_logprobs
        self.plain = self.own_probability_only and not self.checks
        """The model's own probability is all there is to it."""
        efforts = [check.effort for check in self.checks] + [score.effort for score in self.scores]
        self.waits = max(efforts) > Effort.INSTANT

    async def check(self, candidate: Candidate) -> Reason | None:
        for check in self.checks:
            if reason := await check.check(candidate):
                return reason
        return None

    async def score(self, candidate: Candidate, floor: float) -> list[float | None]:
        """Stops at the first score below `floor`, since the dearer ones could not save the answer."""
        scores = []
        for part in self.scores:
            scores.append(score := await part.score(candidate))
            if (score or 0.0) < floor:
                break
        return scores


def _build(entries: Sequence[CheckConfig | ScoreConfig], path: str) -> list[Any]:
    parts = []
    for index, entry in enumerate(entries):
        name, options = entry.chosen
        try:
            parts.append(_BUILDERS[name](options))
        except ValueError as error:
            raise ConfigError(f"{path}.{index}.{name}: {error}") from None
    return sorted(parts, key=lambda part: part.effort)
