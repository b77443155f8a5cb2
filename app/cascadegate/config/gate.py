from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from cascadegate.config.checks import CheckConfig, ScoreConfig
from cascadegate.config.fields import Probability, Regex, Section, Share


class Agree(Section):
    extract: Regex | None = None
    """Compare only the last match of this pattern, or its first group."""
    judge: str | None = None
    """Ask this backend whether two different answers say the same."""


class Bars(Section):
    band: tuple[Probability, Probability] | None = None
    """Fixed bars for a noul: at or below the first is no, at or above the second is yes, and between escalates."""
    min_confidence: Probability | None = None
    """A fixed bar for a choice or score, on TypeSafe's confidence as recomputed from the probabilities."""
    min_score: Probability | None = None
    """A fixed bar on the gate's `score`. 0 trusts the checks alone."""
    max_error: Share = 0.02
    """The error budget, for items with no fixed bar."""
    max_miss: Share = 0.2
    """Under the budget, the largest share of any one outcome that may be missed."""
    thresholds: Annotated[list[Share], Field(min_length=1)] = [0.5]
    """Two nouls agree when they lie on the same side of each of these."""
    tolerance: Annotated[float, Field(ge=0)] = 0
    """Two score answers agree when their top levels, or their scores, are no further apart than this."""

    @field_validator("band")
    @classmethod
    def _low_then_high(cls, band: tuple[float, float] | None) -> tuple[float, float] | None:
        if band and band[0] > band[1]:
            raise ValueError("must be [low, high], with the lower number first")
        return band


class QuestionConfig(Bars):
    skip_local: bool | None = None
    """`true` starts this question at the flagship. `false` exempts it from the gate's `skip_local`."""


class GateConfig(Bars):
    checks: list[CheckConfig] = []
    """Tests that an answer must pass, the flagship's too."""
    score: Annotated[list[ScoreConfig], Field(min_length=1)] = Field("logprobs", validate_default=True)
    """One score, or a list of them."""
    agree: Agree = Agree()
    """When two completions count as the same: `exact`, `{extract: REGEX}` or `{judge: BACKEND}`."""
    skip_local: list[Regex] = []
    """What starts at the flagship: `arithmetic`, `dates`, a question's id, or a regular expression."""
    questions: dict[str, QuestionConfig] = {}
    """Bars for single questions, by id."""
    local_tools: list[str] = []
    """Tools that a lower rung may call without being forced to."""
    audit_rate: Probability = 0
    """The share of answers accepted by a fixed bar that go to the flagship anyway, to measure that bar."""
    mode: Literal["live", "shadow"] = "live"
    """`shadow` serves the flagship's answer to everyone, and records what the gate would have done."""
    task: Literal["content", "route"] = "content"
    """`route` pools the evidence of prompts that vary, and promises only their average."""

    @field_validator("score", "skip_local", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return [value] if isinstance(value, str | dict) else value

    @field_validator("agree", mode="before")
    @classmethod
    def _exact_is_the_default(cls, value: Any) -> Any:
        if isinstance(value, str) and value != "exact":
            raise ValueError("must be exact, {extract: REGEX} or {judge: BACKEND}")
        return {} if value == "exact" else value

    @model_validator(mode="after")
    def _budget_has_an_effect(self) -> Self:
        if self.min_score is not None and "max_error" in self.model_fields_set:
            raise ValueError("sets both min_score and max_error: keep the fixed bar or the budget")
        return self

    def bars_for(self, question: QuestionConfig) -> Bars:
        """A question's own settings over the gate's. Its own `max_error` also lifts the gate's fixed bars."""
        bars = {name: getattr(self, name) for name in Bars.model_fields}
        if "max_error" in question.model_fields_set:
            bars.update(band=None, min_confidence=None, min_score=None)
        return Bars(**bars | question.model_dump(exclude_unset=True, exclude={"skip_local"}))
