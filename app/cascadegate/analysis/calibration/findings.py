"""What `calibrate` found. A figure is None when the cases cannot tell it. Costs are in USD per 1,000 requests."""

from msgspec import Struct

from cascadegate.analysis.calibration.grid import Setting
from cascadegate.analysis.calibration.proof import Goal
from cascadegate.analysis.timing import Latency
from cascadegate.reasons import Kind, Reason


class Running(Struct, frozen=True):
    """What serving the cases would take."""

    flagship_calls: float
    cost: float | None
    latency: Latency | None


class BarRow(Struct, frozen=True, kw_only=True):
    bar: Setting
    local: int
    local_share: float
    escalated_share: float
    wrong: int
    wrong_yes: int | None
    wrong_no: int | None
    local_error_rate: float | None
    local_error_bound: float | None
    error_rate: float
    """Wrong local answers, as a share of all answers."""
    error_bound: float
    running: Running
    """If this question alone decided whether the flagship is called."""
    feedback_wrong: int | None
    """Answers that feedback showed to be wrong and that this bar accepts."""
    acceptable: bool
    current: bool
    listed: bool
    """In the short table."""


class Bin(Struct, frozen=True):
    """Answers with a similar score."""

    count: int
    score: float
    accuracy: float


class QuestionFindings(Struct, frozen=True, kw_only=True):
    id: str
    kind: Kind
    cases: int
    reference: str
    """What the answers were held against."""
    goal: Goal
    accuracy: float
    flagship_accuracy: float | None
    both_wrong: float | None
    calibration_error: float | None
    reliability: list[Bin]
    rejected: dict[Reason, int]
    """Answers that no bar could accept."""
    recommended: BarRow | None
    promising_share: float
    """The largest local share that the rates seen would allow, proven or not."""
    cases_needed: int | None
    advice: str
    bars: list[BarRow]


class Candidate(Struct, frozen=True, kw_only=True):
    """One local backend, with all of its recommended bars in force."""

    backend: str
    local_share: float
    error_rate: float
    accuracy: float
    local_latency: Latency | None
    """Of the rung and its gate alone."""
    running: Running
    all_flagship: Running
    break_even: float | None
    """The share of requests reaching the flagship above which the flagship alone is cheaper."""
    questions: list[QuestionFindings]


class Findings(Struct, frozen=True, kw_only=True):
    route: str
    flagship: str | None
    cases: int
    failed_calls: int
    candidates: list[Candidate]
    """The best first."""
    yaml: str | None
    notes: list[str]
