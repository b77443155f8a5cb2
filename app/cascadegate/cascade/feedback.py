"""A caller's or a reviewer's word on an answer."""

import time
from collections.abc import Mapping
from typing import Any, Literal

from cascadegate.budget.evidence import Complaint
from cascadegate.cascade.cascade import Cascade
from cascadegate.cascade.route import Route
from cascadegate.errors import InvalidRequest
from cascadegate.jsontext import as_text, decode_or
from cascadegate.protocols.base import Agreement, Item
from cascadegate.protocols.chat.completion import checksum, checksum_of_call, essence, option_name
from cascadegate.protocols.systemone.answers import side_of
from cascadegate.records import Decision, ItemRecord, Lesson, marks
from cascadegate.store.rows import Feedback

_SIDES = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}


def item_of(decision: Decision, question: str | None) -> ItemRecord:
    if question is None and len(decision.items) > 1:
        raise InvalidRequest(("question",), "is required, since the request had several questions", "missing")
    for item in decision.items:
        if question in (None, item.id):
            return item
    raise InvalidRequest(("question",), "is not a question of that request")


async def give_feedback(
    cascade: Cascade,
    decision: Decision,
    item: ItemRecord,
    *,
    correct: bool | None,
    label: Any,
    source: Literal["caller", "reviewer"],
) -> Feedback:
    """Raises `StoreError` if it could not be kept."""
    route, store = cascade.router.routes.get(decision.route), cascade.keeper.store
    agreement = route.bars.of(Item(item.id, item.kind, b"")).agreement if route else Agreement()
    truth = _decision_for(item, label, agreement) if label is not None else _implied(item, correct)
    if correct is None:
        correct = truth == item.decision
    step = next((step for step in item.steps if step.backend == item.backend), None)
    feedback = Feedback(
        request_id=decision.id,
        question=item.id,
        route=decision.route,
        task=step.task if step else item.steps[0].task if item.steps else "",
        local=step is not None,
        correct=correct,
        decision=truth,
        label=as_text(label) if label is not None and cascade.tasks.keep_text else None,
        source=source,
        time=time.time(),
        cache_key=None if correct else item.cache_key,
    )
    if route and route.cache and feedback.cache_key:
        route.cache.evict(feedback.cache_key)
    # Saying the same thing twice must not count twice.
    if not await store.call(store.add_feedback, feedback):
        return feedback
    if route:
        cascade.metrics.feedback(route.name, "correct" if correct else "wrong").inc()
        _teach(route, item, truth, label)
    if (
        step
        and not correct
        and step.score is not None
        and (task := await cascade.task(step.task))
        and not task.info.fixed
    ):
        cascade.tasks.observe(task, Complaint(step.score, None if item.kind == "completion" else step.decision))
    return feedback


def _decision_for(item: ItemRecord, label: Any, agreement: Agreement) -> str:
    text = as_text(label)
    if item.kind == "noul":
        if (yes := _SIDES.get(text.strip().lower())) is None:
            raise InvalidRequest(("label",), "must be true or false for a noul")
        return side_of(float(yes), agreement.thresholds)
    if item.kind in ("choice", "score"):
        if (mark := marks([text])[0]) not in item.options:
            kind = "one of the question's options" if item.kind == "choice" else "a level, counted from 0"
            raise InvalidRequest(("label",), f"must be {kind}")
        return str(item.options.index(mark))
    if item.options:
        return checksum_of_call(item.options[0], text)
    return checksum([essence(text, agreement.extract)])


def _implied(item: ItemRecord, correct: bool | None) -> str | None:
    if correct:
        return item.decision
    return {"yes": "no", "no": "yes"}.get(item.decision or "") if item.kind == "noul" else None


def _teach(route: Route, item: ItemRecord, truth: str | None, label: Any) -> None:
    for lesson in item.lessons:
        if (target := _target(lesson, truth, label)) and lesson.backend in route.backends:
            route.backends[lesson.backend].teach(lesson, target, human=True)


def _target(lesson: Lesson, truth: str | None, label: Any) -> list[float] | None:
    if lesson.field is not None:
        fields = decode_or(label) if isinstance(label, str) else label
        known = isinstance(fields, Mapping) and lesson.field in fields
        return lesson.target({option_name(fields[lesson.field]): 1.0}) if known else None
    if truth and truth.isdigit():
        return [float(index == int(truth)) for index in range(len(lesson.options))]
    return lesson.target({truth: 1.0}) if truth else None
