"""Which bar an item is held to."""

import re
from typing import get_args

from msgspec import Struct

from cascadegate.budget.evidence import Terms
from cascadegate.config.gate import Bars, GateConfig
from cascadegate.protocols.base import Agreement, Item
from cascadegate.reasons import Kind, Reason

SLACK = 1e-9
"""A value that equals its bar on paper must not miss it in floating point."""


class Bar(Struct, frozen=True):
    band: tuple[float, float] | None
    min_confidence: float | None
    min_score: float | None
    terms: Terms
    agreement: Agreement
    fixed: str
    """The user's own bars, in words. Empty when the error budget sets the bar."""
    measured: bool
    """Comparisons with the flagship are kept as evidence."""
    identity: str
    """Differs between bars whose evidence cannot be shared."""

    def ruling(self, level: float | None, score: float | None) -> Reason | None:
        """Why the fixed bars reject an answer, if they do."""
        if level is not None:
            if self.band and self.band[0] + SLACK < level < self.band[1] - SLACK:
                return "in_band"
            if self.min_confidence is not None and level < self.min_confidence - SLACK:
                return "low_confidence"
        if self.min_score and (score or 0.0) < self.min_score * (1 - SLACK):
            return "no_score" if score is None else "low_score"
        return None


class BarTable:
    def __init__(self, config: GateConfig, lower_rungs: int) -> None:
        def by_kind(bars: Bars) -> dict[Kind, Bar]:
            return {kind: _bar(kind, bars, config, lower_rungs) for kind in get_args(Kind)}

        self._usual = by_kind(config)
        self._by_question = {name: by_kind(config.bars_for(own)) for name, own in config.questions.items()}

    def of(self, item: Item) -> Bar:
        return self._by_question.get(item.id, self._usual)[item.kind]


def _bar(kind: Kind, bars: Bars, gate: GateConfig, lower_rungs: int) -> Bar:
    band = bars.band if kind == "noul" else None
    min_confidence = bars.min_confidence if kind in ("choice", "score") else None
    named = {"band": band and list(band), "min_confidence": min_confidence, "min_score": bars.min_score}
    fixed = ", ".join(f"{name}: {value}" for name, value in named.items() if value is not None)
    # Each lower rung is compared with the top one, so they share the budget.
    share = max(1, lower_rungs)
    terms = Terms(bars.max_error / share, bars.max_miss / share, sided=kind == "noul")
    extract = re.compile(gate.agree.extract) if gate.agree.extract else None
    agreement = Agreement(tuple(sorted(bars.thresholds)), bars.tolerance, extract)
    measured = not fixed or gate.audit_rate > 0 or gate.mode == "shadow"
    identity = repr((kind, fixed, terms.max_error, terms.max_miss, agreement.thresholds, agreement.tolerance))
    return Bar(band, min_confidence, bars.min_score, terms, agreement, fixed, measured, identity)
