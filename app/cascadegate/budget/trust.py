"""Everything that a task has earned since its last reset, and the bars that follow from it."""

from typing import Self

import numpy as np
from msgspec import Struct, field

from cascadegate.budget import pacing
from cascadegate.budget.bets import Bets
from cascadegate.budget.combiner import Combiner
from cascadegate.budget.credit import Credit
from cascadegate.budget.drift import Drift
from cascadegate.budget.evidence import Observation, Terms, Ticket
from cascadegate.budget.grid import BINS, rank_of
from cascadegate.budget.options import Options
from cascadegate.budget.outages import Outages
from cascadegate.budget.paths import paths_for
from cascadegate.budget.profile import Forecast, Profile
from cascadegate.budget.sides import Sides

_ITEMS_PER_REVIEW = 128
_COMPARISONS_PER_REVIEW = 24
_SETTLED = 50
"""Comparisons before there is a usual error rate to drift from."""
_PRIOR_ERRORS = 20.0
_PRIOR_SPEND = 0.4
_NARROW = 0.1
"""Bets start out sized for a bar that spends `_PRIOR_SPEND` of the budget, or less if it covers less than this."""


class Trust(Struct, array_like=True):
    bets: Bets
    profile: Profile
    limits: list[int]
    """Per lane: what ships."""
    prospects: list[int]
    """Per lane: what would ship if estimates were proof."""
    widest: list[int]
    """Per lane: the most that has shipped. A shift is watched for here even after the bars have retreated."""
    coverage: float = 0.0
    level: float = 0.0
    """The multiple of the budget that `limits` were earned for."""
    prospect: float = 0.0
    audit_rate: float = 1.0
    accepted: int = 0
    staked: float = 0.0
    """The evidence so far, in items that were sure to be compared."""
    unreviewed: int = 0
    width: int = 0
    """How many scores an answer has."""
    combiner: Combiner | None = None
    credit: Credit = field(default_factory=Credit)
    sides: Sides = field(default_factory=Sides)
    options: Options = field(default_factory=Options)
    outages: Outages = field(default_factory=Outages)
    drift: Drift = field(default_factory=Drift)
    progress: pacing.Progress = field(default_factory=pacing.Progress)

    @classmethod
    def none(cls, terms: Terms) -> Self:
        paths = paths_for(terms)
        limits, prospects, widest = ([0] * paths.lanes for _ in range(3))
        bets = Bets.open(paths.shares, [terms.max_error * path.level for path in paths])
        return cls(bets, Profile.empty(paths.lanes), limits, prospects, widest)

    def observe(self, event: Observation, terms: Terms) -> bool:
        """Take in one item, and say whether the bars or the audit rate may have moved."""
        self.profile.arrive(*self._place(event.ticket, terms))
        self.accepted += event.ticket.accepted
        self.credit.enter(event, terms.max_error)
        urgent = False
        if event.comparison != "unseen" and event.chance > 0:
            for admitted in self.outages.admit(event):
                urgent |= self._compare(admitted, terms)
        if urgent or self.unreviewed >= _COMPARISONS_PER_REVIEW or len(self.profile.arrivals) >= _ITEMS_PER_REVIEW:
            self._review(terms)
            return True
        return False

    def _place(self, ticket: Ticket, terms: Terms) -> tuple[int, int]:
        if not ticket.scores:
            return 0, BINS
        return self.sides.lane(ticket.outcome) if terms.sided else 0, rank_of(ticket.score)

    def _compare(self, event: Observation, terms: Terms) -> bool:
        lane, rank = self._place(event.ticket, terms)
        # A failure may be hiding a wrong answer, so it counts as one.
        lost = event.comparison != "agrees"
        stake = min(event.ticket.stake, event.chance)
        above_bar = rank < (self.widest if any(self.widest) else self.prospects)[lane]
        was_suspected = self.drift.suspected
        losers = paths_for(terms).first_to_accept(lane, rank) if lost else None
        self.bets.settle(stake / event.chance, losers)
        self._guard_outcomes(event, terms, rank, stake)
        if rank < BINS:
            if self.progress.comparisons >= _SETTLED:
                self.drift.compare(lost, self.profile.error_rates.item(lane, rank), above_bar)
            self.profile.compare(lane, rank, lost)
            self._learn_scores(event.ticket.scores, lost)
        self.progress.compare(not lost)
        self.staked += stake / event.chance
        self.unreviewed += 1
        early = self.progress.comparisons < _COMPARISONS_PER_REVIEW
        return (lost and (above_bar or early)) or self.drift.suspected != was_suspected

    def _guard_outcomes(self, event: Observation, terms: Terms, rank: int, stake: float) -> None:
        local, flagship = event.ticket.outcome, event.flagship_outcome
        if flagship is None or event.comparison == "failed" or terms.max_miss == 1:
            return
        differs = event.comparison == "differs"
        if terms.sided:
            if side := self.sides.side(flagship, terms.max_miss):
                side.compare(rank, differs, stake, event.chance)
        elif differs and rank < self.prospects[0] and local is not None:
            self.options.missed(flagship, local, rank, stake / event.chance, terms.max_miss)
            if event.ticket.accepted:
                self.options.probe(flagship)
        else:
            self.options.kept(flagship, stake / event.chance)

    def _learn_scores(self, scores: tuple[float, ...], lost: bool) -> None:
        self.width = len(scores)
        if self.width > 1:
            self.combiner = self.combiner or Combiner.untrained(self.width)
            self.combiner.learn(scores, not lost)

    def _review(self, terms: Terms) -> None:
        self.unreviewed = 0
        paths = paths_for(terms)
        forecast = self.profile.review(terms.max_error, self.drift.creep, self.audit_rate)
        self.bets.review(self.progress.comparisons)
        earned = plausible = forecast.worthwhile
        if terms.sided:
            earned, plausible = (list(map(min, limits, earned)) for limits in self.sides.review(terms.max_miss))
        solvent = self.credit.covers(_ITEMS_PER_REVIEW, terms.max_error)
        steps = [step if solvent or path.level == 1 else 0 for path, step in zip(paths, self.bets.earned, strict=True)]
        offer = paths.offer(forecast, terms, earned)
        self.limits, self.coverage, self.level = paths.widest(offer, steps)
        if plausible != earned:
            offer = paths.offer(forecast, terms, plausible)
        self.prospects, self.prospect, _ = paths.widest(offer)
        self.widest = list(map(max, self.widest, self.limits))
        self.audit_rate = self._pace_audits(terms)
        self._size_bets(terms, forecast)

    def _pace_audits(self, terms: Terms) -> float:
        if not self.coverage:
            return 1.0
        if self.drift.suspected:
            return pacing.MOST_AUDITS
        rate = pacing.audit_rate(terms.max_error, self.accepted, self.coverage, self.prospect)
        return max(rate, pacing.PROBING_AUDITS) if self.options.probes else rate

    def _size_bets(self, terms: Terms, forecast: Forecast) -> None:
        paths = paths_for(terms)
        # A bold bet loses most of its wealth to one error, so a short clean run must not be taken at its word.
        believed = self.staked * terms.max_error / (self.staked * terms.max_error + _PRIOR_ERRORS)
        coverage, forecast_loss = forecast.figures[:2]
        prior = np.minimum(coverage / _NARROW, 1 / paths.lanes) * (_PRIOR_SPEND * terms.max_error)
        by_lane = forecast_loss * believed + prior * (1 - believed)
        loss, audited = paths.along(by_lane), paths.along(by_lane, self.limits)
        self.bets.size(loss, audited + self.audit_rate * (loss - audited))
