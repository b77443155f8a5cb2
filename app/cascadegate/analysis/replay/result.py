from msgspec import Struct

from cascadegate.analysis.timing import Latency
from cascadegate.reasons import Reason


class Replay(Struct, frozen=True, kw_only=True):
    """A figure is None when the source cannot tell it. Money is in USD."""

    route: str
    requests: int
    items: int
    flagship_calls: float
    """Per request. Audits, shadow and lost hedges count."""
    local_share: float
    """Of items."""
    disagreement: float | None
    """The share of items whose served answer differs from the flagship's."""
    disagreement_bound: float | None = None
    """From the store: an upper 95% limit, in which every answer that was never compared differs."""
    never_compared: float = 0.0
    """From the store: the share of items that would be served locally and had no chance of being compared."""
    not_answered: float = 0.0
    accuracy: float | None = None
    flagship_accuracy: float | None = None
    cost: float | None
    flagship_cost: float | None
    latency: Latency | None
    flagship_latency: Latency | None
    reasons: dict[Reason, int]
    """Why items went to the flagship, the most frequent first."""
    notes: list[str]
