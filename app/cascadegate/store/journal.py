"""Decisions. One row holds a whole batch, since a row for each would cost as much as serving the request."""

from collections.abc import Iterator, Sequence

import msgspec
from sqlalchemy import Connection, delete, func, insert, select

from cascadegate.compression import zstd
from cascadegate.records import Decision, time_of
from cascadegate.store.rows import Entry
from cascadegate.store.schema import journal

encode = msgspec.msgpack.Encoder().encode
decode = msgspec.msgpack.Decoder(Decision).decode
_decode_batch = msgspec.msgpack.Decoder(list[Decision]).decode

_PER_ROW = 500
_ROWS_PER_READ = 50
_LONGEST_REQUEST = 3600


def entry(decision: Decision) -> Entry:
    return Entry(decision.time, encode(decision), decision.request is not None and bool(decision.for_review))


def append(connection: Connection, entries: Sequence[Entry]) -> None:
    for start in range(0, len(entries), _PER_ROW):
        some = entries[start : start + _PER_ROW]
        times = [one.time for one in some]
        payload = zstd.compress(encode([msgspec.Raw(one.payload) for one in some]), 1)
        connection.execute(
            insert(journal), {"earliest": min(times), "latest": max(times), "decisions": len(some), "payload": payload}
        )


def find(connection: Connection, request_id: str) -> Decision | None:
    at = time_of(request_id)
    query = select(journal.c.payload).where(
        journal.c.latest.between(at, at + _LONGEST_REQUEST), journal.c.earliest <= at
    )
    found = (one for payload in connection.scalars(query).all() for one in _unpack(payload) if one.id == request_id)
    return next(found, None)


def scan(connection: Connection, *, newest_first: bool = False) -> Iterator[Decision]:
    page = select(journal.c.id, journal.c.payload).order_by(journal.c.id.desc() if newest_first else journal.c.id)
    query = page
    while rows := connection.execute(query.limit(_ROWS_PER_READ)).all():
        for row in rows:
            yield from reversed(_unpack(row.payload)) if newest_first else _unpack(row.payload)
        query = page.where(journal.c.id < rows[-1].id if newest_first else journal.c.id > rows[-1].id)


def prune(connection: Connection, before: float, keep: int) -> None:
    newer = func.sum(journal.c.decisions).over(order_by=journal.c.id.desc()).label("newer")
    counted = select(journal.c.id, newer).subquery()
    last_surplus = connection.scalar(select(func.max(counted.c.id)).where(counted.c.newer > keep)) or 0
    connection.execute(delete(journal).where((journal.c.latest < before) | (journal.c.id <= last_surplus)))


def _unpack(payload: bytes) -> list[Decision]:
    return _decode_batch(zstd.decompress(payload))
