"""One local backend's findings: each question's, and what they come to together."""

import math

import numpy as np

from cascadegate.analysis.calibration import grid
from cascadegate.analysis.calibration.findings import Candidate, Running
from cascadegate.analysis.calibration.options import Options
from cascadegate.analysis.calibration.proof import Goal
from cascadegate.analysis.calibration.question import assess
from cascadegate.analysis.calibration.sheets import Book, Requests
from cascadegate.analysis.timing import Latency, filled_in, ladder_times
from cascadegate.budget.breakeven import Economy, Sample
from cascadegate.budget.grid import Array
from cascadegate.config.routes import RouteConfig

_PER = 1000


class _Bills:
    def __init__(self, requests: Requests, route: RouteConfig, flagship_latency: float | None) -> None:
        self._requests = requests
        self._hedge_after = route.hedge_after
        self._alone = len(route.ladder) == 1
        self._priced = bool(requests.flagship_cost.any())
        given = flagship_latency is not None
        seconds = requests.flagship_seconds
        self._flagship_seconds = np.full_like(seconds, flagship_latency) if given else filled_in(seconds)

    def running(self, numbers: Array, escalated: Array) -> Running:
        requests, local = self._requests, self._requests.local_seconds[numbers]
        if self._alone:
            return Running(0.0, None, Latency.of(local))
        seconds, called = ladder_times(local, self._flagship_seconds[numbers], escalated, self._hedge_after)
        cost = float((requests.local_cost[numbers] + requests.flagship_cost[numbers] * called).mean()) * _PER
        return Running(float(called.mean()), cost if self._priced else None, Latency.of(seconds))

    def all_flagship(self, numbers: Array) -> Running:
        cost = float(self._requests.flagship_cost[numbers].mean()) * _PER
        return Running(1.0, cost if self._priced else None, Latency.of(self._flagship_seconds[numbers]))

    def break_even(self) -> float | None:
        economy = Economy(guard_money=False, max_added_latency=None)
        cheap, baseline = float(self._requests.local_cost.sum()), float(self._requests.flagship_cost.sum())
        economy.add(Sample(1, 0, True, False, cheap, 0.0, baseline, 0.0, None))
        return economy.break_even()


def appraise(
    backend: str, book: Book, feedback: Book | None, route: RouteConfig, options: Options, rivals: int
) -> Candidate:
    """`feedback` may be `book` itself."""
    requests = book.requests()
    bills = _Bills(requests, route, options.flagship_latency)
    known, local = np.zeros_like(requests.items), np.zeros_like(requests.items)
    questions = []
    for name, sheet in book.sheets.items():
        goal = Goal(options.max_error or sheet.bar.terms.max_error, sheet.bar.terms.max_miss, options.max_local_error)
        said = feedback.sheets.get(name) if feedback else None
        found = assess(name, sheet, said if said and said.kind == sheet.kind else None, goal, rivals, bills.running)
        questions.append(found)
        columns = sheet.columns()
        known[columns.request] += 1
        if found.recommended:
            local[columns.request] += grid.accepted(found.recommended.bar, sheet.bar, columns.value)
    # One call takes all of a request's questions, so it is saved only when every one of them is local.
    whole = np.flatnonzero(known == requests.items)
    numbers = whole if whole.size else np.flatnonzero(known)
    answers = sum(one.cases for one in questions)
    return Candidate(
        backend=backend,
        local_share=float(local.sum()) / answers,
        error_rate=sum(one.recommended.wrong for one in questions if one.recommended) / answers,
        accuracy=sum(one.accuracy * one.cases for one in questions) / answers,
        local_latency=Latency.of(requests.local_seconds),
        running=bills.running(numbers, (local < requests.items)[numbers]),
        all_flagship=bills.all_flagship(numbers),
        break_even=bills.break_even(),
        questions=questions,
    )


def rank(candidate: Candidate) -> tuple[float, ...]:
    """Lower is better: the cheapest under its recommended bars, and failing those the most promising."""
    cost = (candidate.running.cost or 0.0) if candidate.local_share else math.inf
    promise = sum(one.promising_share for one in candidate.questions)
    return cost, candidate.running.flagship_calls, -candidate.local_share, -promise, -candidate.accuracy
