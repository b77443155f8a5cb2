"""What a finished request leaves behind: evidence, lessons, totals, and a record."""

import asyncio
import time

from cascadegate.backends.transport import Transport
from cascadegate.budget.breakeven import Sample
from cascadegate.budget.evidence import Comparison, Observation
from cascadegate.cascade.ladder import Climb
from cascadegate.cascade.progress import Attempt, Progress
from cascadegate.cascade.services import GateServices
from cascadegate.cascade.tasks import Tasks
from cascadegate.gates.base import Candidate
from cascadegate.jsontext import as_text, dumps
from cascadegate.reasons import Outcome, Reason
from cascadegate.records import Decision, ItemRecord, Lesson
from cascadegate.telemetry.log import warn


class Settlement:
    def __init__(self, climb: Climb, outcome: Outcome, reason: Reason | None, status: int, tasks: Tasks) -> None:
        visit = climb.visit
        self.climb = climb
        self._tasks = tasks
        seconds = time.monotonic() - visit.started
        self.decision = Decision(
            visit.id, visit.route.name, visit.call.api, b"", outcome, reason, status, seconds, 0.0, visit.spends, []
        )

    @property
    def must_wait(self) -> bool:
        climb = self.climb
        judged = climb.visit.route.config.gate.agree.judge and any(one.flagship for one in climb.items)
        return bool(judged) or not all(task.done() for task in climb.lower.background)

    async def wait(self, transport: Transport) -> None:
        """Lets attempts in shadow end, and asks the judge about answers that are not plainly the same."""
        visit = self.climb.visit
        await asyncio.gather(*self.climb.lower.background, return_exceptions=True)
        for progress in self.climb.items if visit.route.config.gate.agree.judge else ():
            for attempt in progress.attempts:
                if progress.flagship and attempt.ticket and attempt.answer and attempt.sound:
                    services = GateServices(visit, attempt.rung, transport)
                    candidate = Candidate(visit.call, attempt.item, attempt.answer, attempt.bar.agreement, services)
                    try:
                        same = await services.agree(candidate, progress.flagship)
                        attempt.step.comparison = "agrees" if same else "differs"
                    except Exception as error:
                        warn(f"The judge of route {visit.route.name} failed", error)
                        attempt.step.comparison = "failed"

    def close(self) -> Decision:
        climb, decision = self.climb, self.decision
        decision.owner = climb.visit.caller.seal(decision.id)
        self._account()
        share = 1 / len(climb.items)
        cost, baseline = decision.cost * share, decision.baseline * share
        for progress in climb.items:
            decision.items.append(record := self._record(progress))
            for attempt in progress.attempts:
                step = attempt.step
                if attempt.ticket or progress.asked_flagship:
                    self._observe(progress, attempt)
                local = record.outcome == "local" and record.backend == step.backend
                attempt.task.totals.count(local, step.reason, cost, baseline, record.lessons)
                self._tasks.touch(attempt.task)
            if record.lessons and progress.flagship:
                self._teach(progress, record.lessons)
        if self._tasks.keep_text:
            decision.request = dumps(climb.visit.call.body)
        return decision

    def _account(self) -> None:
        climb, decision = self.climb, self.decision
        route, call = climb.visit.route, climb.visit.call
        top, lower, flagship_cost, cheap_cost = None, [], 0.0, 0.0
        for spend in decision.spends:
            if spend.backend == route.flagship.backend.name and spend.purpose != "gate":
                top, flagship_cost = spend, flagship_cost + spend.cost
                continue
            cheap_cost += spend.cost
            if spend.purpose == "serve":
                lower.append(spend)
        if decision.status != 200 and decision.outcome != "not_answered":
            # An error or a departed caller shows neither a saving nor a loss.
            decision.baseline = flagship_cost
            return
        answered = top if climb.flagship.reply else None
        whole = answered if climb.flagship.took_all else None
        estimate = route.estimator.baseline(len(call.content), whole, lower, like_tokens=not call.items[0].question)
        decision.baseline = max(estimate, flagship_cost) if decision.status == 200 else flagship_cost
        # A hedge that lost has reached the flagship all the same. An embedded model on its own is no flagship.
        escalated = climb.flagship.items_sent if route.lower or not route.offline else 0
        sample = Sample(
            items=len(climb.items),
            escalated=escalated,
            tried=bool(lower),
            shadow=decision.outcome == "shadow",
            cheap_cost=cheap_cost,
            flagship_cost=flagship_cost,
            baseline=decision.baseline,
            waited=climb.waited,
            flagship_seconds=answered.seconds if answered else None,
        )
        route.economy.add(sample)

    def _observe(self, progress: Progress, attempt: Attempt) -> None:
        step, ticket, flagship = attempt.step, attempt.ticket, progress.flagship
        if attempt.answer is None or not (attempt.sound or ticket):
            return
        # Any other failure counts against the rung, which callers who leave or bring bad keys must not be able to do.
        if flagship is None and (self.decision.outcome == "cancelled" or (progress.excused and not progress.served)):
            return
        step.chance = progress.chance
        step.comparison = step.comparison or _compare(progress, attempt)
        # A bet is sound only if the flagship had at least the chance of seeing the item that its stake assumed.
        if ticket is None or progress.chance < ticket.stake or not progress.chance:
            return
        outcome = flagship.decision(attempt.bar.agreement) if flagship and attempt.item.question else None
        observation = Observation(
            ticket, progress.chance, step.comparison, outcome, flagship.model if flagship else None
        )
        self._tasks.observe(attempt.task, observation)

    def _teach(self, progress: Progress, lessons: tuple[Lesson, ...]) -> None:
        assert progress.flagship
        for lesson in lessons:
            if target := lesson.target(progress.flagship.distribution(lesson.field)):
                self.climb.visit.route.backends[lesson.backend].teach(lesson, target, human=False)

    def _record(self, progress: Progress) -> ItemRecord:
        item, served = progress.item, progress.served
        outcome = "cancelled" if self.decision.outcome == "cancelled" else progress.outcome
        record = ItemRecord(item.id, item.kind, outcome, progress.reason, None, False, None, item.options, [])
        record.cache_key = progress.cache_key
        if served:
            record.reason, record.backend, record.unsure = served.reason, served.backend, served.unsure
        for attempt in progress.attempts:
            record.steps.append(step := attempt.step)
            if answer := attempt.answer:
                record.lessons += answer.lessons
                if step.decision is None and not answer.fault:
                    step.decision = answer.decision(progress.bar.agreement)
                if served and served.answer is answer:
                    record.decision = step.decision
        if served and record.decision is None:
            record.decision = served.answer.decision(progress.bar.agreement)
        if progress.flagship:
            record.lessons += progress.flagship.lessons
        if self._tasks.keep_text:
            last = served.answer if served else progress.rejected
            record.question = dumps(item.question) if item.question else None
            record.answer = as_text(last.shown) if last else None
        return record


def _compare(progress: Progress, attempt: Attempt) -> Comparison:
    if progress.flagship is None or attempt.answer is None:
        return "failed" if progress.asked_flagship and not progress.excused else "unseen"
    return "agrees" if attempt.sound and attempt.answer.agrees(progress.flagship, attempt.bar.agreement) else "differs"
