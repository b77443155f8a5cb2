"""One task's error budget: rules on local answers, and learns from what became of them."""

from collections.abc import Iterable
from itertools import chain
from typing import Self

from cascadegate.budget.evidence import Complaint, Observation, State, Summary, Terms, Ticket
from cascadegate.budget.explanation import explain
from cascadegate.budget.grid import BINS, bar_of, rank_of
from cascadegate.budget.record import Cause, Record, Reset, decode, encode
from cascadegate.budget.trust import Trust

_LITTLE_TO_LOSE = 0.25
"""Below this coverage, a rung that became much better gains by starting over without its bad record."""


class Controller:
    """Pure and deterministic: the same events in the same order give the same state. The caller tosses the coins."""

    def __init__(self, terms: Terms) -> None:
        if not 0 < terms.max_error <= 1 or not 0 < terms.max_miss <= 1:
            raise ValueError("max_error and max_miss must be above 0 and at most 1")
        self._record = Record.new(terms)
        self._publish()

    @classmethod
    def load(cls, terms: Terms, data: bytes) -> Self:
        """Trust earned under other terms is dropped, and unreadable data gives a new task."""
        controller = cls(terms)
        if record := decode(data):
            if record.terms != terms:
                record.terms = terms
                record.reset("terms")
            controller._record = record
            controller._publish()
        return controller

    def dump(self) -> bytes:
        return encode(self._record)

    @property
    def state(self) -> State:
        if self._record.trust.coverage or self._record.fixed:
            return "serving"
        return "hopeless" if self.sample_rate < 1 else "shadow"

    @property
    def sample_rate(self) -> float:
        """The chance with which the local rung should be run at all."""
        record, trust = self._record, self._record.trust
        if trust.coverage or record.fixed:
            return 1.0
        return trust.progress.sample_rate(record.terms.max_error, trust.prospect)

    def judge(self, scores: tuple[float, ...], outcome: str | None, model: str, ruling: bool | None = None) -> Ticket:
        """Rule on a local answer. `ruling` is a fixed bar's verdict, which is then only measured."""
        record, trust = self._record, self._record.trust
        scores = tuple([min(score, 1.0) if score > 0 else 0.0 for score in scores])
        familiar = len(scores) == trust.width
        score = trust.combiner.combine(scores) if trust.combiner and familiar else min(scores, default=0.0)
        if ruling is not None:
            return Ticket(scores, score, outcome, model, ruling, 0.0, epoch=record.epoch, fixed=True)
        limit = self._limits.get(outcome, self._usual_limit)
        accepted = familiar and rank_of(score) < limit and record.local_models.knows(model)
        rate = trust.audit_rate
        risk = trust.level * record.terms.max_error * (1 - rate)
        return Ticket(scores, score, outcome, model, accepted, rate, rate, record.epoch, False, risk)

    def observe(self, event: Observation | Complaint) -> None:
        record = self._record
        if isinstance(event, Complaint):
            record.holds.add(event.outcome, rank_of(event.score), record.ledger.items, record.terms.max_error)
            self._publish()
            return
        record.ledger.enter(event)
        record.fixed = event.ticket.fixed
        if event.ticket.fixed or event.ticket.epoch != record.epoch:
            record.promised &= not event.ticket.accepted
            return
        if event.comparison != "unseen" and (change := self._changed_setup(event)):
            record.reset(change)
            self._publish()
        elif record.trust.observe(event, record.terms):
            if change := _changed_behaviour(record.trust):
                record.reset(change)
            record.holds.expire(record.ledger.items)
            self._publish()

    def replay(self, events: Iterable[Observation | Complaint | Reset]) -> list[Reset]:
        """Take in each event in turn, and give every reset on the way."""
        resets = []
        for event in events:
            epoch = self._record.epoch
            if not isinstance(event, Reset):
                self.observe(event)
            elif event.epoch == epoch:
                self._record.reset(event.cause)
                self._publish()
            if self._record.epoch != epoch and self._record.last_reset:
                resets.append(Reset(epoch, self._record.last_reset))
        return resets

    def summary(self) -> Summary:
        record, ledger = self._record, self._record.ledger
        audit_rate = 0.0 if record.fixed else record.trust.audit_rate
        local_error_rate = ledger.served.rate()
        return Summary(
            state=self.state,
            bars=self._bars(),
            audit_rate=audit_rate,
            items=ledger.items,
            local=ledger.served.count,
            comparisons=ledger.comparisons,
            error_rate=ledger.served.share(ledger.items),
            error_bound=self._error_bound(),
            local_error_rate=ledger.accepted.rate() if local_error_rate is None else local_error_rate,
            missed=ledger.missed(),
            histogram=ledger.histogram(),
            explanation=explain(record, audit_rate, self.sample_rate),
            accepted=ledger.accepted.count,
            accepted_error_rate=ledger.accepted.share(ledger.items),
            accepted_error_bound=ledger.accepted.bound(ledger.items),
        )

    def _error_bound(self) -> float | None:
        """The promise is a 95% limit too, and often a tighter one. It is not quoted against audits that say more."""
        record, ledger = self._record, self._record.ledger
        bound, budget = ledger.served.bound(ledger.items), record.terms.max_error
        vouched = record.promised and (ledger.served.share(ledger.items) or 0) <= budget
        return min(bound, budget) if bound and vouched else bound

    def _changed_setup(self, event: Observation) -> Cause | None:
        record, ticket = self._record, event.ticket
        # An answer that failed a check may be no answer at all, with no model name worth believing.
        local = bool(ticket.scores) and record.local_models.sight(ticket.model)
        if event.flagship_model and record.flagship_models.sight(event.flagship_model):
            return "flagship_model"
        if local:
            return "local_model"
        return "scores" if ticket.scores and record.trust.width not in (0, len(ticket.scores)) else None

    def _publish(self) -> None:
        """Fold the earned bars, the rare-outcome guard and complaints into one lookup."""
        record, trust = self._record, self._record.trust
        ceilings: dict[str | None, int] = {}
        for outcome, rank in chain(trust.options.ceilings(), record.holds.ceilings()):
            ceilings[outcome] = min(rank, ceilings.get(outcome, BINS))
        limits = [min(limit, ceilings.get(None, BINS)) for limit in trust.limits]
        if record.terms.sided:
            self._usual_limit = 0
            earned = {name: limits[min(index, 1)] for index, name in enumerate(trust.sides.names)}
        else:
            self._usual_limit = limits[0]
            earned = {name: limits[0] for name, ceiling in ceilings.items() if ceiling < limits[0]}
        self._limits = {name: min(limit, ceilings.get(name, BINS)) for name, limit in earned.items()}

    def _bars(self) -> dict[str, float]:
        if self._record.fixed:
            return {}
        if self._record.terms.sided:
            return {name or "all": bar_of(limit) for name, limit in self._limits.items() if limit}
        if not self._usual_limit:
            return {}
        return {name or "all": bar_of(limit) for name, limit in {None: self._usual_limit, **self._limits}.items()}


def _changed_behaviour(trust: Trust) -> Cause | None:
    if trust.drift.worsened:
        return "worsened"
    return "improved" if trust.drift.improved and trust.coverage < _LITTLE_TO_LOSE else None
