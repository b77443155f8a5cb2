"""Feedback, and the queue of items that wait for a person's."""

import hashlib
from collections.abc import Iterator, Sequence

import msgspec
from sqlalchemy import Connection, func, select, update

from cascadegate.records import Decision, ItemRecord
from cascadegate.store import journal
from cascadegate.store.database import upsert
from cascadegate.store.rows import Entry, Feedback
from cascadegate.store.schema import feedback, reviews

_decode = msgspec.msgpack.Decoder(Feedback).decode
_ROWS_PER_READ = 100


def add(connection: Connection, given: Feedback) -> bool:
    """Later feedback on an item replaces the earlier. Returns whether it says anything new."""
    key = _key(given.request_id, given.question)
    earlier = find(connection, given.request_id, given.question)
    values = {"time": given.time, "task": given.task, "local": given.local, "correct": given.correct}
    values["payload"] = journal.encode(given)
    insert = upsert(connection, feedback).values(item=key, **values)
    connection.execute(insert.on_conflict_do_update(index_elements=[feedback.c.item], set_=values))
    decision = under_review(connection, given.request_id)
    if decision and all(find(connection, decision.id, item.id) for item in decision.for_review):
        connection.execute(update(reviews).where(reviews.c.request_id == decision.id).values(open=False))
    return earlier is None or (earlier.correct, earlier.decision) != (given.correct, given.decision)


def find(connection: Connection, request_id: str, question: str) -> Feedback | None:
    payload = connection.scalar(select(feedback.c.payload).where(feedback.c.item == _key(request_id, question)))
    return _decode(payload) if payload else None


def since(connection: Connection, time: float = 0) -> list[Feedback]:
    query = select(feedback.c.payload).where(feedback.c.time >= time).order_by(feedback.c.time)
    return list(map(_decode, connection.scalars(query)))


def counts(connection: Connection) -> dict[tuple[str, bool, bool], int]:
    """By task, whether the answer was local, and whether it was correct."""
    columns = (feedback.c.task, feedback.c.local, feedback.c.correct)
    rows = connection.execute(select(*columns, func.count()).group_by(*columns))
    return {(task, local, correct): count for task, local, correct, count in rows}


def queue(connection: Connection, entries: Sequence[Entry]) -> None:
    """A copy of each decision is kept, so that it outlasts its place in the journal."""
    rows = [
        {"request_id": journal.decode(one.payload).id, "time": one.time, "open": True, "payload": one.payload}
        for one in entries
        if one.needs_review
    ]
    if rows:
        connection.execute(upsert(connection, reviews).on_conflict_do_nothing(), rows)


def under_review(connection: Connection, request_id: str) -> Decision | None:
    payload = connection.scalar(select(reviews.c.payload).where(reviews.c.request_id == request_id))
    return journal.decode(payload) if payload else None


def review_items(connection: Connection, *, open_only: bool) -> Iterator[tuple[Decision, ItemRecord, Feedback | None]]:
    """Newest first."""
    page = select(reviews.c.request_id, reviews.c.payload).order_by(reviews.c.request_id.desc()).limit(_ROWS_PER_READ)
    query = page = page.where(reviews.c.open) if open_only else page
    while rows := connection.execute(query).all():
        for decision in (journal.decode(row.payload) for row in rows):
            for item in decision.for_review:
                given = find(connection, decision.id, item.id)
                if not (open_only and given):
                    yield decision, item, given
        query = page.where(reviews.c.request_id < rows[-1].request_id)


def _key(request_id: str, question: str) -> str:
    """A question's id can be any text, of any length."""
    return request_id + hashlib.sha256(question.encode()).hexdigest()[:32]
