"""The store's decisions under a config's bars. Scores and checks stay as they were, since the text is gone."""

import math
from array import array
from collections import Counter

import numpy as np

from cascadegate.analysis.cases.fields import InputError
from cascadegate.analysis.replay.result import Replay
from cascadegate.analysis.replay.rulings import Ruling, Rulings
from cascadegate.analysis.timing import Latency, filled_in, ladder_times
from cascadegate.analysis.wording import percent
from cascadegate.budget.evidence import Observation, Ticket
from cascadegate.budget.ledger import Estimate
from cascadegate.config.settings import Settings
from cascadegate.reasons import Reason
from cascadegate.records import Decision, Step
from cascadegate.store import journal
from cascadegate.store.store import Store

_SERVED = Ticket((), 0.0, None, "", True, 0.0)
_COLUMNS = 6


def replay_store(settings: Settings, name: str, store: Store, *, seed: int) -> Replay:
    rulings = Rulings(settings.routes[name], settings.store.max_tasks, seed)
    tally = _Tally(settings.routes[name].ladder[-1])
    with store.transaction() as connection:
        for decision in journal.scan(connection):
            answered_here = decision.route == name and decision.status == 200
            if answered_here and (items := [item for item in decision.items if item.outcome != "cached"]):
                tally.add(decision, rulings.of(items))
    if not tally.items:
        raise InputError(f"the store holds no answered request on route {name!r}. Give a file of recorded answers.")
    return tally.result(settings, name, budgeted=rulings.budgeted)


class _Tally:
    def __init__(self, flagship: str) -> None:
        self.items = 0
        self._flagship = flagship
        self._local = self._never_compared = self._unscored = 0
        self._served = Estimate()
        self._reasons: Counter[Reason] = Counter()
        self._requests = array("d")

    def add(self, decision: Decision, rulings: list[Ruling]) -> None:
        escalated = waits = False
        for ruling in rulings:
            self.items += 1
            waits = waits or ruling.waits
            if ruling.accepted:
                self._serve(ruling.accepted)
                continue
            escalated = True
            if ruling.reason:
                self._reasons[ruling.reason] += 1
            self._unscored += not any(step.comparison for step in ruling.item.steps)
        lower_seconds = lower_cost = 0.0
        flagship_seconds = math.nan
        for spend in decision.spends:
            if spend.backend != self._flagship or spend.purpose == "gate":
                lower_seconds, lower_cost = lower_seconds + spend.seconds, lower_cost + spend.cost
            elif spend.model and not spend.error:
                flagship_seconds = spend.seconds
        row = (escalated, waits, lower_seconds, flagship_seconds, lower_cost, decision.baseline)
        self._requests.extend(row)

    def _serve(self, step: Step) -> None:
        self._local += 1
        if not step.chance or step.comparison in (None, "failed"):
            self._never_compared += 1
            return
        # Each comparison stands for the answers that had the same chance and were passed over.
        self._served.count += 1
        self._served.exposure += 1 / step.chance
        if step.comparison in ("agrees", "differs"):
            self._served.audit(1 / step.chance, Observation(_SERVED, step.chance, step.comparison))

    def result(self, settings: Settings, name: str, *, budgeted: bool) -> Replay:
        escalated, waits, local, flagship, local_cost, baseline = np.frombuffer(self._requests).reshape(-1, _COLUMNS).T
        alone = filled_in(flagship)
        seconds, called = ladder_times(local * waits, alone, escalated > 0, settings.routes[name].hedge_after)
        priced = bool(baseline.any())
        unknown = self._never_compared / self.items
        known = not self._never_compared and (self._served.compared or not self._served.count)
        return Replay(
            route=name,
            requests=len(called),
            items=self.items,
            flagship_calls=float(called.mean()),
            local_share=self._local / self.items,
            disagreement=min(self._served.differed, self._served.count) / self.items if known else None,
            disagreement_bound=(self._served.bound(self.items) or 0.0) + unknown,
            never_compared=unknown,
            cost=float(local_cost.sum() + baseline[called].sum()) if priced else None,
            flagship_cost=float(baseline.sum()) if priced else None,
            latency=Latency.of(seconds),
            flagship_latency=Latency.of(alone),
            reasons=dict(self._reasons.most_common()),
            notes=self._notes(borrowed_times=bool(np.isnan(flagship).any()), budgeted=budgeted),
        )

    def _notes(self, *, borrowed_times: bool, budgeted: bool) -> list[str]:
        notes = ["The bars are this config's. Checks, scores, `agree` and prices are those that were in force."]
        if self._never_compared:
            notes.append(
                f"{percent(self._never_compared / self.items)} of items would be served locally and were never"
                " compared with the flagship, so disagreement is unknown. `audit_rate` or `mode: shadow` measures it."
            )
        elif self._served.exposure > self._served.count:
            notes.append("Disagreement is estimated from audits, each weighted by the answers that it stands for.")
        if self._unscored:
            notes.append(f"{percent(self._unscored / self.items)} of items have no local answer, and go up as before.")
        if borrowed_times:
            notes.append("Requests that never reached the flagship borrow the latency of those that did.")
        if budgeted:
            notes.append("The budget starts afresh and learns only from stored comparisons, so live it may save more.")
        return notes
