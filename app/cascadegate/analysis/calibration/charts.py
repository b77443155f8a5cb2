"""The geometry of the page's two plots. The template draws them."""

import math
from collections.abc import Callable
from typing import NamedTuple

from cascadegate.analysis.calibration.findings import BarRow, Candidate, QuestionFindings
from cascadegate.analysis.wording import percent

LEFT, RIGHT, TOP, BOTTOM = 52, 464, 14, 250
_TICKS = 5


class Dot(NamedTuple):
    x: float
    y: float
    radius: float
    style: str
    title: str


class Plot(NamedTuple):
    x_label: str
    y_label: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    lines: dict[str, list[tuple[float, float]]]
    """By style."""
    dots: list[Dot]


def _axis(largest: float, start: float, end: float) -> tuple[Callable[[float], float], list[tuple[float, str]]]:
    """A scale from 0 to a round percentage, and its ticks."""
    power = 10 ** math.floor(math.log10(largest / _TICKS))
    step = next(power * factor for factor in (1, 2, 2.5, 5, 10) if power * factor * _TICKS >= largest - 1e-9)
    count = math.ceil(largest / step - 1e-9)

    def place(value: float) -> float:
        return round(start + (end - start) * float(value / (step * count)), 1)

    return place, [(place(step * at), f"{step * at * 100:.6g}%") for at in range(count + 1)]


def cost_and_quality(candidate: Candidate, question: QuestionFindings, has_flagship: bool) -> Plot:
    baseline = candidate.all_flagship.cost

    def spent(row: BarRow) -> float:
        return row.running.cost / baseline if baseline and row.running.cost is not None else row.escalated_share

    rows = sorted(question.bars, key=lambda row: (spent(row), row.wrong))
    frontier = [row for at, row in enumerate(rows) if all(row.wrong < earlier.wrong for earlier in rows[:at])]
    # Past the last error the curve is flat.
    frontier += [row for row in rows[-1:] if row.wrong == frontier[-1].wrong]
    budget = question.goal.max_error
    x, x_ticks = _axis(max(1, spent(rows[-1])), LEFT, RIGHT)
    y, y_ticks = _axis(max(min(1, budget * 1.5), *(row.error_bound for row in rows)), BOTTOM, TOP)
    dots = []
    for row in sorted(rows, key=lambda row: (row is question.recommended, row.current)):
        style = "chosen" if row is question.recommended else "now" if row.current else "plain"
        title = f"{row.bar.key}: {row.bar}; {percent(row.local_share)} local, error {percent(row.error_rate)}"
        dots.append(Dot(x(spent(row)), y(row.error_rate), 2.5 if style == "plain" else 6, style, title))
    lines = {
        "guide": [(LEFT, y(budget)), (float(RIGHT), y(budget))],
        "bound": [(x(spent(row)), y(row.error_bound)) for row in frontier],
        "curve": [(x(spent(row)), y(row.error_rate)) for row in frontier],
    }
    x_label = "Cost, against all-flagship" if baseline else "Escalated" if has_flagship else "Marked unsure"
    return Plot(x_label, "Wrong, of all answers", x_ticks, y_ticks, lines, dots)


def reliability(question: QuestionFindings) -> Plot:
    (x, x_ticks), (y, y_ticks) = _axis(1, LEFT, RIGHT), _axis(1, BOTTOM, TOP)
    dots = []
    for one in question.reliability:
        title = f"{one.count:,} answers scored about {percent(one.score)}, and {percent(one.accuracy)} were right"
        radius = round(2.5 + 10 * math.sqrt(one.count / question.cases), 1)
        dots.append(Dot(x(one.score), y(one.accuracy), radius, "bin", title))
    lines = {"guide": [(x(0), y(0)), (x(1), y(1))], "curve": [(dot.x, dot.y) for dot in dots]}
    return Plot("Score", "Right", x_ticks, y_ticks, lines, dots)
