"""Findings, for the terminal."""

from collections.abc import Iterator

from rich.console import RenderableType

from cascadegate.analysis.calibration import tables
from cascadegate.analysis.calibration.findings import Findings
from cascadegate.analysis.terminal import Table, line


def describe(findings: Findings, *, all_bars: bool) -> Iterator[RenderableType]:
    for candidate in findings.candidates:
        for question in candidate.questions:
            against = f"{question.cases:,} cases against {question.reference}"
            yield line(f"{question.id} ({question.kind}) on {candidate.backend}: {against}", "bold")
            yield Table(*tables.bars(findings, candidate, question, all_bars))
            yield line(". ".join(f"{name}: {value}" for name, value in tables.facts(question)) + ".")
            yield line(question.advice, "green" if question.recommended else "yellow")
            yield line()
    yield line(f"Route {findings.route} with the recommended bars, the best backend first", "bold")
    yield Table(*tables.ranking(findings))
    yield line()
    yield from map(line, [tables.LEGEND, *findings.notes])
    if findings.yaml:
        yield line()
        yield line("# Paste this into your config, over the route if it is there.", "bold")
        yield from map(line, findings.yaml.splitlines())
