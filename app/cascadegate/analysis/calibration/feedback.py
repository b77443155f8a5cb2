"""Feedback as cases. The store has each local answer's score and decision, so no text and no call is needed."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping

from cascadegate.analysis.calibration.sheets import Book
from cascadegate.analysis.calibration.trials import Reading
from cascadegate.protocols.base import Item
from cascadegate.records import Decision, ItemRecord, Step
from cascadegate.store import feedback, journal
from cascadegate.store.rows import Feedback
from cascadegate.store.store import Store


def fill_from_feedback(books: Mapping[str, Book], store: Store, route: str, flagship: str) -> None:
    """`books` are by backend."""
    for decision, given in _decisions(store, route):
        top = [spend for spend in decision.spends if spend.backend == flagship and spend.purpose != "gate"]
        flagship_seconds = top[-1].seconds if top and not top[-1].error else math.nan
        for backend, book in books.items():
            spends = [spend for spend in decision.spends if spend.backend == backend or spend.purpose == "gate"]
            local = sum(spend.seconds for spend in spends), sum(spend.cost for spend in spends)
            request = book.add_request(len(decision.items), local, (flagship_seconds, decision.baseline))
            for item in decision.items:
                step = next((step for step in item.steps if step.backend == backend), None)
                if step and (word := given.get(item.id)) and (right := _was_right(step, item, word)) is not None:
                    reason = None if step.scores else step.reason or "no_score"
                    reading = Reading(reason, step.decision, step.level, min(step.scores, default=None))
                    flagship_wrong = math.nan if word.local else not word.correct
                    book.sheet(Item(item.id, item.kind, b"")).add(
                        request, reading, right, word.decision, flagship_wrong
                    )


def _was_right(step: Step, item: ItemRecord, word: Feedback) -> bool | None:
    """Unknown when another rung's different answer was called wrong, with no label."""
    if item.backend == step.backend or step.comparison == "agrees" or step.decision == item.decision:
        return word.correct
    return None if word.decision is None else step.decision == word.decision


def _decisions(store: Store, route: str) -> Iterator[tuple[Decision, dict[str, Feedback]]]:
    with store.transaction() as connection:
        by_request: defaultdict[str, dict[str, Feedback]] = defaultdict(dict)
        for word in feedback.since(connection):
            if word.route == route:
                by_request[word.request_id][word.question] = word
        for decision in journal.scan(connection, newest_first=True):
            if not by_request:
                break
            if given := by_request.pop(decision.id, None):
                yield decision, given
        for request_id, given in by_request.items():
            if reviewed := feedback.under_review(connection, request_id):
                yield reviewed, given
