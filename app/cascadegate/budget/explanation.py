"""Why a task is in its state, in plain words."""

from collections.abc import Iterator
from math import ceil, log

from cascadegate.budget.bets import BOLDEST, EARNED, RESERVE
from cascadegate.budget.paths import paths_for
from cascadegate.budget.record import Cause, Record

_RESETS: dict[Cause, str] = {
    "local_model": "the local model changed",
    "flagship_model": "the flagship model changed",
    "scores": "the gate's scores changed",
    "terms": "the budget changed",
    "worsened": "local answers began to differ more often",
    "improved": "local answers became much better",
}


def explain(record: Record, audit_rate: float, sample_rate: float) -> str:
    if record.fixed:
        return "A fixed bar decides what ships. Comparisons with the flagship measure it and do not move it."
    sentences = _serving(record, audit_rate) if record.trust.coverage else _waiting(record, sample_rate)
    return " ".join([*sentences, *_failures(record)])


def _percent(share: float) -> str:
    return f"{share * 100:.3g}%"


def _serving(record: Record, audit_rate: float) -> Iterator[str]:
    trust = record.trust
    yield (
        f"About {trust.coverage:.0%} of items clear a bar that keeps to a budget of {_percent(record.terms.max_error)},"
        f" and {audit_rate:.0%} of those are audited."
    )
    if trust.level > 1:
        yield "The bar is a little looser for now, paid for by the answers that the flagship gave."
    if trust.drift.suspected:
        yield "Audits are raised because recent answers differed more often than usual."
    if options := trust.options.convicted():
        yield f"Some bars are raised because these outcomes were missed too often: {', '.join(options)}."
    if record.holds.active:
        yield "Some bars are raised for a while after a complaint."


def _waiting(record: Record, sample_rate: float) -> Iterator[str]:
    trust, terms = record.trust, record.terms
    comparisons, budget = trust.progress.comparisons, _percent(terms.max_error)
    fewest = min(_fewest_comparisons(terms.max_error * path.level, path.share) for path in paths_for(terms))
    if record.last_reset:
        yield f"The task started over because {_RESETS[record.last_reset]}."
    if comparisons < fewest and sample_rate == 1:
        yield f"Nothing ships yet: a budget of {budget} takes {fewest} comparisons or more; there are {comparisons}."
    elif not trust.prospect or sample_rate < 1:
        yield (
            f"Nothing ships: the local rung agreed on {trust.progress.agreements / comparisons:.0%} of {comparisons}"
            f" comparisons, and its score picks out no useful share that keeps to {budget}"
            + (f" and misses at most {_percent(terms.max_miss)} of each side." if terms.sided else ".")
        )
        yield "A better local model or score would change that, and prose needs `agree: extract` or `agree: judge`."
    elif terms.sided and trust.sides.unproven(terms.max_miss):
        counts = ", ".join(f"{side.comparisons} of {name!r}" for name, side in trust.sides.taken.items())
        yield (
            f"Nothing ships yet: showing that at most {_percent(terms.max_miss)} of a side is missed takes at least"
            f" {_fewest_comparisons(terms.max_miss)} flagship answers on each side, and there are {counts or 'none'}."
        )
    else:
        yield (
            f"Nothing ships yet: about {trust.prospect:.0%} of items look good enough for {budget},"
            f" but {comparisons} comparisons have not proven it. More traffic may."
        )
    if sample_rate < 1:
        yield f"The local rung is tried on {sample_rate:.0%} of items, and on all of them again if it improves."


def _failures(record: Record) -> Iterator[str]:
    failures, comparisons = record.ledger.failures, record.ledger.comparisons
    if failures > record.terms.max_error / 4 * (failures + comparisons):
        yield f"Failed comparisons count against the local rung, and there were {failures} in {failures + comparisons}."


def _fewest_comparisons(allowance: float, share: float = 1.0) -> int:
    return ceil(log(EARNED / (share * (1 - RESERVE))) / log(1 + BOLDEST * max(allowance, 1e-9)))
