from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from cascadegate.config.fields import Count, Seconds, Section
from cascadegate.config.gate import GateConfig
from cascadegate.reasons import Api

_QUESTION_KEYS = {"band", "min_confidence", "questions", "thresholds", "tolerance", "max_miss"}
_COMPLETION_KEYS = {"agree", "local_tools"}


class CacheConfig(Section):
    ttl: Seconds
    """Seconds for which an answer is reused."""
    max_bytes: Count = 64 << 20
    """The size at which the least recently used answers are dropped."""


class RouteConfig(Section):
    api: Api
    """`systemone`, or `chat`, which also takes completions and responses. `completions` and `responses` take one."""
    models: Annotated[list[str], Field(min_length=1)] = ["*"]
    """The requested models that this route takes, as glob patterns."""
    ladder: Annotated[list[str], Field(min_length=1, max_length=4)]
    """Backends, cheapest first. The last is the flagship."""
    gate: GateConfig = GateConfig()
    """What a lower rung's answer must pass."""
    deadline: Seconds | None = None
    """Seconds for all rungs together: 9.5 for System One, else 590. The lower rungs share the first half."""
    hedge_after: Annotated[float, Field(ge=0)] | None = None
    """Start the flagship as well when the lower rungs have taken this many seconds."""
    max_added_latency: Annotated[float, Field(ge=0)] | None = None
    """Bypass the lower rungs while they add more than this many seconds to the mean request."""
    on_flagship_error: Literal["relay", "local"] = "relay"
    """`local` serves an answer that missed only the bar, marked `unsure`, when the flagship is down or overloaded."""
    cache: CacheConfig | None = None
    """Reuse answers to identical requests from the same key."""

    @model_validator(mode="before")
    @classmethod
    def _move_evidence_keys_into_the_gate(cls, route: Any) -> Any:
        """These read as naturally on the route as on its gate."""
        if not isinstance(route, dict) or not isinstance(gate := route.get("gate") or {}, dict):
            return route
        moved = {key: route[key] for key in ("mode", "task", "audit_rate") if key in route and key not in gate}
        return {key: value for key, value in route.items() if key not in moved} | {"gate": gate | moved}

    @model_validator(mode="after")
    def _every_key_has_an_effect(self) -> Self:
        if len(set(self.ladder)) < len(self.ladder):
            raise ValueError("names a backend twice in its ladder")
        foreign = _COMPLETION_KEYS if self.api == "systemone" else _QUESTION_KEYS
        for key in sorted(foreign & self.gate.model_fields_set):
            if getattr(self.gate, key) != GateConfig.model_fields[key].default:
                raise ValueError(f"gate.{key} has no effect on a route with api: {self.api}")
        if self.api == "systemone" and any(score.samples for score in self.gate.score):
            raise ValueError("gate.score: samples needs a chat route, since a question has its own probabilities")
        return self

    @property
    def under_budget(self) -> bool:
        """Whether any item can lack a fixed bar."""
        gate = self.gate
        if len(self.ladder) == 1:
            return False
        if any("max_error" in question.model_fields_set for question in gate.questions.values()):
            return True
        return gate.min_score is None and (gate.band is None or gate.min_confidence is None)

    @property
    def backends_named(self) -> dict[str, str]:
        """Every backend that this route calls, by the path of the key that names it."""
        named = {f"ladder.{index}": name for index, name in enumerate(self.ladder)}
        if self.gate.agree.judge:
            named["gate.agree.judge"] = self.gate.agree.judge
        for index, score in enumerate(self.gate.score):
            if score.verifier:
                named[f"gate.score.{index}.verifier.backend"] = score.verifier.backend
        return named
