"""A task's bar, and the reasons for its state, in plain words."""

from collections.abc import Callable, Iterator, Mapping
from itertools import islice

from cascadegate.budget.evidence import Summary
from cascadegate.config.routes import RouteConfig
from cascadegate.jsontext import decode
from cascadegate.protocols.systemone.questions import options_of
from cascadegate.reasons import MEANINGS, Reason
from cascadegate.store.rows import StoredTask, TaskInfo

_LITTLE_LOCAL = 0.1
_TOP_REASONS = 3
_ENOUGH_TO_TELL = 10
_PROSE_AGREEMENT = 0.3
_PROSE = "Answers are compared word for word, and prose needs `agree: {extract: REGEX}` or `agree: {judge: BACKEND}`."


def percent(share: float | None) -> str:
    if share is None:
        return "unknown"
    return f"{share:.2%}" if 0 < abs(share) < 0.01 else f"{share:.1%}"


def milliseconds(seconds: float | None) -> str:
    if seconds is None:
        return "unknown"
    return f"{seconds * 1000:,.0f} ms" if seconds >= 0.01 else f"{seconds * 1000:.1f} ms"


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    size = abs(amount)
    return ("-" if amount < 0 else "") + (f"${size:,.2f}" if size >= 1 or not size else f"${size:.{_places(size)}f}")


def _places(size: float) -> int:
    """Enough decimals for three digits."""
    return min(9, 2 - int(f"{size:e}".partition("e")[2]))


def option_names(info: TaskInfo) -> Callable[[str], str]:
    """Options are stored by position. Their names are known only when the question was kept."""
    kept = list(options_of(decode(info.question))) if info.question and info.kind == "choice" else []

    def name(outcome: str) -> str:
        if not outcome.isdigit():
            return outcome
        if info.kind == "score":
            return f"level {outcome}"
        return kept[int(outcome)] if int(outcome) < len(kept) else f"option {int(outcome) + 1}"

    return name


def bar_in_words(bars: Mapping[str, float], name: Callable[[str], str]) -> str:
    parts = [
        ("" if outcome == "all" else f"{name(outcome)}: ") + (f"score {bar:.6g} or more" if bar <= 1 else "never")
        for outcome, bar in bars.items()
    ]
    return "; ".join(parts) or "none earned"


def why(task: StoredTask, summary: Summary, reasons: Mapping[Reason, int], route: RouteConfig | None) -> str:
    """`reasons` has the most frequent first."""
    sentences = list(_state(task, summary, route))
    if task.totals.local < _LITTLE_LOCAL * task.totals.items:
        sentences += _obstacles(task, summary, reasons, route)
    if route is None:
        sentences.append("The config no longer has this route.")
    return " ".join(sentences)


def _state(task: StoredTask, summary: Summary, route: RouteConfig | None) -> Iterator[str]:
    if task.info.fixed and not summary.comparisons:
        unmeasured = route is None or not (route.gate.audit_rate or route.gate.mode == "shadow")
        yield "A fixed bar decides what ships, and no answer has been compared with the flagship's."
        if unmeasured:
            yield "Set `audit_rate` to measure it."
    else:
        yield summary.explanation
    if route and route.gate.mode == "shadow":
        yield "The route is in `mode: shadow`, so every caller gets the flagship's answer."
        if summary.items:
            yield (
                f"Live, the gate would have accepted {percent(summary.accepted / summary.items)} of items, and"
                f" {percent(summary.accepted_error_rate)} of all answers would have differed"
                f" (at most {percent(summary.accepted_error_bound)})."
            )


def _obstacles(
    task: StoredTask, summary: Summary, reasons: Mapping[Reason, int], route: RouteConfig | None
) -> Iterator[str]:
    # With no bar yet every answer falls short of it, which the state has said already.
    waiting = not task.info.fixed and not summary.bars
    telling = ((reason, count) for reason, count in reasons.items() if not (waiting and reason == "low_score"))
    for reason, count in islice(telling, _TOP_REASONS):
        yield f"{percent(count / task.totals.items)} of items went up as `{reason}`: {_lowered(MEANINGS[reason])}"
    exact = route is None or not (route.gate.agree.extract or route.gate.agree.judge)
    agreed = sum(count for _, count, _ in summary.histogram)
    seldom_the_same = summary.comparisons >= _ENOUGH_TO_TELL and agreed < _PROSE_AGREEMENT * summary.comparisons
    if task.info.kind == "completion" and exact and seldom_the_same and "`agree:" not in summary.explanation:
        yield _PROSE


def _lowered(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:]
