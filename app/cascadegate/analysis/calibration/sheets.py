"""A candidate's trials as columns of numbers, for each question."""

import math
from array import array
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from cascadegate.analysis.calibration.survey import Entry
from cascadegate.analysis.calibration.trials import Reading, Trial
from cascadegate.budget.grid import Array
from cascadegate.cascade.bills import Estimator
from cascadegate.config.backends import Price
from cascadegate.gates.bars import Bar, BarTable
from cascadegate.protocols.base import Item
from cascadegate.reasons import Kind, Reason
from cascadegate.records import Spend


class Columns(NamedTuple):
    """One row for each answer that has something to be held against, lowest value first."""

    value: Array
    """What the bar is held against. NaN, and so last, for an answer that no bar could accept."""
    score: Array
    wrong: Array
    says_yes: Array
    truth: Array
    """The right outcome as a number, or -1."""
    flagship_wrong: Array
    """NaN unless there is both a label and an answer from the flagship."""
    request: Array


class Requests(NamedTuple):
    items: Array
    local_seconds: Array
    local_cost: Array
    flagship_seconds: Array
    flagship_cost: Array


class Sheet:
    def __init__(self, kind: Kind, bar: Bar) -> None:
        self.kind = kind
        self.bar = bar
        self.rejected: Counter[Reason] = Counter()
        """Answers that no bar could accept."""
        self.by_flagship = 0
        self._outcomes = {"no": 0, "yes": 1} if kind == "noul" else {}
        self._rows = array("d")

    @property
    def size(self) -> int:
        return len(self._rows) // len(Columns._fields)

    def add(self, request: int, local: Reading, right: bool, truth: str | None, flagship_wrong: float) -> None:
        # A question's own `min_score` stays in force beside the band that is being chosen.
        reason = local.reason or (None if self.kind == "completion" else self.bar.ruling(None, local.score))
        value = local.score if self.kind == "completion" else local.level
        if reason or value is None:
            self.rejected[reason or "no_score"] += 1
            value = math.nan
        outcome = -1
        if truth is not None and self.kind != "completion":
            outcome = self._outcomes.setdefault(truth, len(self._outcomes))
        self._rows.extend(
            (value, local.score or 0, not right, local.decision == "yes", outcome, flagship_wrong, request)
        )

    def columns(self, *others: "Sheet") -> Columns:
        """`others` are pooled in."""
        rows = np.concatenate([sheet._matrix(self._outcomes) for sheet in (self, *others)])
        value, score, wrong, says_yes, truth, flagship_wrong, request = rows[rows[:, 0].argsort()].T.copy()
        return Columns(value, score, wrong > 0, says_yes > 0, truth.astype(int), flagship_wrong, request.astype(int))

    def _matrix(self, numbering: dict[str, int]) -> Array:
        rows = np.array(self._rows).reshape(-1, len(Columns._fields))
        renumbered = [numbering.setdefault(outcome, len(numbering)) for outcome in self._outcomes]
        truth = Columns._fields.index("truth")
        rows[:, truth] = np.array([*renumbered, -1])[rows[:, truth].astype(int)]
        return rows


class Book:
    """Everything that is known about one candidate."""

    def __init__(self, bars: BarTable) -> None:
        self.sheets: dict[str, Sheet] = {}
        self._bars = bars
        self._requests = array("d")

    def sheet(self, item: Item) -> Sheet:
        if item.id not in self.sheets:
            self.sheets[item.id] = Sheet(item.kind, self._bars.of(item))
        return self.sheets[item.id]

    def add_request(self, items: int, local: tuple[float, float], flagship: tuple[float, float]) -> int:
        """Each pair is seconds and cost. Returns the request's number."""
        self._requests.extend((items, *local, *flagship))
        return len(self._requests) // len(Requests._fields) - 1

    def requests(self) -> Requests:
        return Requests(*np.array(self._requests).reshape(-1, len(Requests._fields)).T)


def fill(
    book: Book,
    entries: Iterable[Entry],
    trials: tuple[Mapping[str, Trial], Mapping[str, Trial]],
    prices: Mapping[str, Price],
    flagship_price: Price,
) -> None:
    """`trials` are the candidate's and the flagship's. Prices are today's, whenever the calls were made."""

    def repriced(spend: Spend) -> float:
        return prices[spend.backend].of(spend.input_tokens, spend.output_tokens) if spend.input_tokens else 0.0

    estimator = Estimator(flagship_price)
    for entry in entries:
        local, top = trials[0][entry.digest], trials[1].get(entry.digest)
        if top and not top.failure and top.spends:
            flagship = top.seconds or math.nan, repriced(top.spends[-1])
        else:
            served = [spend for spend in local.spends if spend.purpose == "serve"]
            flagship = math.nan, estimator.baseline(entry.size, None, served, like_tokens=not entry.items[0].question)
        # A recorded call with no latency takes no time at all, which no real one does.
        seconds = math.nan if local.spends and not local.seconds else local.seconds
        request = book.add_request(len(entry.items), (seconds, sum(map(repriced, local.spends))), flagship)
        for position, (item, label) in enumerate(zip(entry.items, entry.labels, strict=True)):
            answer = top.readings[position] if top else None
            if truth := label or (answer if entry.needs_flagship else None):
                sheet, reading = book.sheet(item), local.readings[position]
                sheet.by_flagship += label is None
                agreement, flagship_wrong = sheet.bar.agreement, math.nan
                if label and answer and top and not top.failure:
                    flagship_wrong = not answer.matches(label, item, agreement)
                sheet.add(request, reading, reading.matches(truth, item, agreement), truth.decision, flagship_wrong)
