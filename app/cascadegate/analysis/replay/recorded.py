"""Recorded answers through the proxy's own ladder, one request after another."""

import math
import random
import re
import time
from array import array
from collections import Counter
from collections.abc import Iterable

from msgspec.structs import replace

from cascadegate.analysis.cases.fields import InputError
from cascadegate.analysis.cases.file import Case, CaseFile
from cascadegate.analysis.replay.result import Replay
from cascadegate.analysis.replay.tape import Take, Tape
from cascadegate.analysis.routes import requested_model
from cascadegate.analysis.timing import Latency
from cascadegate.backends.transport import Transport
from cascadegate.cascade.caller import Caller
from cascadegate.cascade.ladder import Climb
from cascadegate.cascade.route import Route
from cascadegate.cascade.settlement import Settlement
from cascadegate.cascade.tasks import Tasks
from cascadegate.cascade.visit import Visit
from cascadegate.config.settings import Settings
from cascadegate.errors import Refusal
from cascadegate.protocols.base import Wishes
from cascadegate.reasons import Reason
from cascadegate.records import Decision, new_request_id
from cascadegate.telemetry.metrics import Metrics


def replay_recorded(settings: Settings, name: str, file: CaseFile, *, seed: int, shuffle: bool) -> Replay:
    config = settings.routes[name]
    tape = Tape(file.path, settings, config, config.ladder[:-1])
    route = Route(name, config.model_copy(update={"cache": None}), tape.backends, shared_keys=False)
    cases: Iterable[Case] = file.cases(config.api, requested_model(settings, config, (), None))
    if shuffle:
        everything = list(cases)
        cases = random.Random(seed).sample(everything, len(everything))
    # The ladder tosses its audits with the shared generator, whose draws must not repeat the shuffle's.
    random.seed(f"audits {seed}")
    score = _Score(route, _extract(file))
    tape.clock.run(_play(cases, tape, route, Tasks(settings.store.max_tasks, keep_text=False), score))
    return score.result(["The route's cache is left out."] if config.cache else [])


def _extract(file: CaseFile) -> re.Pattern[str] | None:
    try:
        return re.compile(pattern) if (pattern := file.header.get("extract")) else None
    except (re.error, TypeError) as error:
        raise InputError(f"{file.path}: the header's `extract` is not a regular expression: {error}") from None


async def _play(cases: Iterable[Case], tape: Tape, route: Route, tasks: Tasks, score: "_Score") -> None:
    transport, metrics, caller = Transport(), Metrics(), Caller({})
    try:
        for case in cases:
            with tape.take(case) as take:
                climb = Climb(Visit(new_request_id(), case.call, caller, route, metrics), tasks, transport)
                try:
                    status = (await climb.run()).status
                except Refusal as refusal:
                    status = refusal.status
                    climb.give_up()
                seconds = time.monotonic() - climb.visit.started
                settlement = Settlement(climb, *climb.verdict(), status, tasks)
                await settlement.wait(transport)
                score.add(case, take, climb, settlement.close(), seconds)
            # There is no store to send these to.
            while tasks.changed:
                tasks.changed.popitem()[1].events.clear()
    finally:
        await transport.close()


class _Score:
    """Served answers against the flagship's recorded ones and the labels."""

    def __init__(self, route: Route, extract: re.Pattern[str] | None) -> None:
        self._route = route
        self._extract = extract
        self._counts: Counter[str] = Counter()
        self._reasons: Counter[Reason] = Counter()
        self._cost = self._flagship_cost = 0.0
        self._seconds, self._flagship_seconds = array("d"), array("d")

    def add(self, case: Case, take: Take, climb: Climb, decision: Decision, seconds: float) -> None:
        top, call, counts = self._route.flagship, case.call, self._counts
        query = call.query(call.items, top.target, Wishes())
        reply = take.reply(top.backend.name, query.body, draw=False)
        self._cost += decision.cost
        self._flagship_cost += top.backend.price.of(*reply.tokens(query))
        timed = all(take.seconds(name) is not None for name in self._route.backends)
        alone = take.seconds(top.backend.name)
        self._seconds.append(seconds if timed else math.nan)
        self._flagship_seconds.append(math.nan if alone is None else alone)
        counts["flagship_calls"] += sum(spend.backend == top.backend.name for spend in decision.spends)
        for progress, expected in zip(climb.items, call.read(reply, call.items, top.target), strict=True):
            agreement = progress.bar.agreement
            agreement = replace(agreement, extract=self._extract) if self._extract else agreement
            served = progress.served.answer if progress.served and decision.status == 200 else None
            counts["items"] += 1
            counts["local"] += progress.outcome == "local"
            counts["not_answered"] += served is None
            counts["differs"] += served is not None and not served.agrees(expected, agreement)
            if progress.outcome != "local" and progress.reason:
                self._reasons[progress.reason] += 1
            if label := case.labels.get(progress.item.id):
                counts["labelled"] += 1
                counts["right"] += served is not None and served.agrees(label, agreement)
                counts["flagship_right"] += expected.agrees(label, agreement)

    def result(self, notes: list[str]) -> Replay:
        counts, items, labelled = self._counts, self._counts["items"], self._counts["labelled"]
        priced = self._route.flagship.target.priced
        latency = Latency.of(self._seconds)
        if not priced:
            notes.append("Costs need the flagship's `price`.")
        if latency is None:
            notes.append("Latency, and so `hedge_after`, needs a `latency_ms` in every recorded answer.")
        return Replay(
            route=self._route.name,
            requests=len(self._seconds),
            items=items,
            flagship_calls=counts["flagship_calls"] / len(self._seconds),
            local_share=counts["local"] / items,
            disagreement=counts["differs"] / items,
            not_answered=counts["not_answered"] / items,
            accuracy=counts["right"] / labelled if labelled else None,
            flagship_accuracy=counts["flagship_right"] / labelled if labelled else None,
            cost=self._cost if priced else None,
            flagship_cost=self._flagship_cost if priced else None,
            latency=latency,
            flagship_latency=Latency.of(self._flagship_seconds),
            reasons=dict(self._reasons.most_common()),
            notes=notes,
        )
