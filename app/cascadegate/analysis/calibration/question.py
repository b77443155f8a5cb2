"""One question's table of bars."""

from collections.abc import Callable

import numpy as np

from cascadegate.analysis.calibration import grid
from cascadegate.analysis.calibration.advice import advise
from cascadegate.analysis.calibration.findings import BarRow, Bin, QuestionFindings, Running
from cascadegate.analysis.calibration.proof import Goal, Proof
from cascadegate.analysis.calibration.sheets import Columns, Sheet
from cascadegate.budget.grid import Array

_BINS = 10


def assess(
    name: str, sheet: Sheet, feedback: Sheet | None, goal: Goal, rivals: int, running: Callable[[Array, Array], Running]
) -> QuestionFindings:
    """`feedback` may be `sheet` itself. `running` takes requests by number, and which of them escalate."""
    bar, columns = sheet.bar, sheet.columns()
    settings, own = grid.candidates(sheet.kind, bar), grid.current(sheet.kind, bar)
    proof = Proof(columns, settings, bar, goal, rivals)
    # Feedback is no random sample, so it can rule a bar out and never in.
    allowed, complaints = proof.acceptable.copy(), None
    if feedback is sheet:
        allowed &= [own is not None and setting.within(own) for setting in settings]
    elif feedback:
        pooled = Proof(sheet.columns(feedback), settings, bar, goal, rivals)
        allowed, complaints = allowed & pooled.acceptable, pooled.wrong - proof.wrong
    best = proof.best(allowed)
    plain, sided, rows = grid.symmetric(sheet.kind, bar), sheet.kind == "noul", []
    listed_counts = {0}
    for at, setting in enumerate(settings):
        local, wrong, wrong_yes = int(proof.local[at]), int(proof.wrong[at]), int(proof.wrong_yes[at])
        listed = at == best or setting == own or (setting in plain and local not in listed_counts)
        if listed and setting in plain:
            listed_counts.add(local)
        row = BarRow(
            bar=setting,
            local=local,
            local_share=local / proof.cases,
            escalated_share=1 - local / proof.cases,
            wrong=wrong,
            wrong_yes=wrong_yes if sided else None,
            wrong_no=wrong - wrong_yes if sided else None,
            local_error_rate=wrong / local if local else None,
            local_error_bound=float(proof.local_error_bound[at]) if local else None,
            error_rate=wrong / proof.cases,
            error_bound=float(proof.error_bound[at]),
            running=running(columns.request, ~grid.accepted(setting, bar, columns.value)),
            feedback_wrong=None if complaints is None else int(complaints[at]),
            acceptable=bool(allowed[at]),
            current=setting == own,
            listed=listed,
        )
        rows.append(row)
    needed = proof.cases_needed()
    reliability = _reliability(columns)
    gaps = [abs(one.score - one.accuracy) for one in reliability]
    both = ~np.isnan(columns.flagship_wrong)
    return QuestionFindings(
        id=name,
        kind=sheet.kind,
        cases=proof.cases,
        reference="feedback" if feedback is sheet else _reference(sheet.by_flagship, proof.cases),
        goal=goal,
        accuracy=1 - float(columns.wrong.mean()),
        flagship_accuracy=1 - float(columns.flagship_wrong[both].mean()) if both.any() else None,
        both_wrong=float((columns.flagship_wrong * columns.wrong)[both].mean()) if both.any() else None,
        calibration_error=float(np.average(gaps, weights=[one.count for one in reliability])) if gaps else None,
        reliability=reliability,
        rejected=dict(sheet.rejected.most_common()),
        recommended=None if best is None else rows[best],
        promising_share=float((proof.local * proof.promising).max()) / proof.cases,
        cases_needed=needed[0] if needed else None,
        advice=advise(proof, rows, best, needed),
        bars=rows,
    )


def _reference(by_flagship: int, cases: int) -> str:
    return "labels" if not by_flagship else "the flagship" if by_flagship == cases else "labels and the flagship"


def _reliability(columns: Columns) -> list[Bin]:
    sound = ~np.isnan(columns.value)
    score, right = columns.score[sound], ~columns.wrong[sound]
    bins = np.minimum((score * _BINS).astype(int), _BINS - 1)
    return [
        Bin(int(count), float(score[bins == at].mean()), float(right[bins == at].mean()))
        for at, count in zip(*np.unique(bins, return_counts=True), strict=True)
    ]
