"""Findings as cells of text, for the terminal and the page alike."""

from collections.abc import Iterator
from typing import NamedTuple

from cascadegate.analysis.calibration.findings import BarRow, Candidate, Findings, QuestionFindings, Running
from cascadegate.analysis.wording import dollars, milliseconds, percent

LEGEND = (
    "Local error is among local answers, and error among all answers. Each bound holds with 95% confidence for all of"
    " a question's bars at once, so it stays valid for whichever you pick. Cost is per 1,000 requests."
)


class Cells(NamedTuple):
    headings: list[str]
    rows: list[list[str]]
    stressed: int | None


def _running(running: Running) -> dict[str, str]:
    cells = {} if running.cost is None else {"Cost": dollars(running.cost)}
    if running.latency:
        cells |= {"Mean": milliseconds(running.latency.mean), "p90": milliseconds(running.latency.p90)}
    return cells


def _cells(rows: list[dict[str, str]], stressed: int | None) -> Cells:
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    return Cells(headings, [[row.get(heading, "") for heading in headings] for row in rows], stressed)


def _bar(row: BarRow, question: QuestionFindings, has_flagship: bool) -> dict[str, str]:
    verdict = "use" if row is question.recommended else "ok" if row.acceptable else "no"
    cells = {row.bar.key: f"{row.bar} (now)" if row.current else str(row.bar), "Verdict": verdict}
    cells["Local"] = percent(row.local_share)
    if row.wrong_yes is None:
        cells["Wrong"] = f"{row.wrong:,}"
    else:
        cells |= {"Wrong yes": f"{row.wrong_yes:,}", "Wrong no": f"{row.wrong_no:,}"}
    if row.feedback_wrong is not None:
        cells["Wrong in feedback"] = f"{row.feedback_wrong:,}"
    if row.local:
        cells |= {"Local error": percent(row.local_error_rate), "Local bound": percent(row.local_error_bound)}
    else:
        cells |= {"Local error": "", "Local bound": ""}
    cells |= {"Error": percent(row.error_rate), "Bound": percent(row.error_bound)}
    cells["Escalated" if has_flagship else "Unsure"] = percent(row.escalated_share)
    return cells | _running(row.running)


def bars(findings: Findings, candidate: Candidate, question: QuestionFindings, everything: bool = False) -> Cells:
    listed = [row for row in question.bars if everything or row.listed] or question.bars[-1:]
    rows = [_bar(row, question, findings.flagship is not None) for row in listed]
    if findings.flagship:
        alone = {listed[0].bar.key: "all-flagship", "Local": percent(0), "Escalated": percent(1)}
        rows.append(alone | _running(candidate.all_flagship))
    return _cells(rows, next((at for at, row in enumerate(listed) if row is question.recommended), None))


def ranking(findings: Findings) -> Cells:
    rows = []
    for one in findings.candidates:
        row = {"Backend": one.backend, "Accuracy": percent(one.accuracy), "Local": percent(one.local_share)}
        row["Error"] = percent(one.error_rate)
        if findings.flagship:
            row["Flagship calls"] = percent(one.running.flagship_calls)
            row |= {"Local mean": milliseconds(one.local_latency.mean)} if one.local_latency else {}
        row |= _running(one.running)
        rows.append(row | ({} if one.break_even is None else {"Break-even": percent(one.break_even)}))
    if findings.flagship:
        alone = {"Backend": "all-flagship", "Local": percent(0), "Flagship calls": percent(1)}
        rows.append(alone | _running(findings.candidates[0].all_flagship))
    return _cells(rows, 0 if findings.yaml else None)


def facts(question: QuestionFindings) -> Iterator[tuple[str, str]]:
    yield "Local accuracy", percent(question.accuracy)
    if question.flagship_accuracy is not None:
        yield "Flagship accuracy", percent(question.flagship_accuracy)
    yield "Both rungs wrong", percent(question.both_wrong)
    yield "Calibration error", percent(question.calibration_error)
    if question.rejected:
        yield "Rejected at any bar", ", ".join(f"{reason} {count:,}" for reason, count in question.rejected.items())
