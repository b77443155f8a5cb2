"""Tasks. Each has one row for the whole fleet, so every replica's evidence goes into the same bets, in one order."""

import random
import time
from collections.abc import Sequence
from typing import Any

import msgspec
from sqlalchemy import Connection, Row, bindparam, case, delete, select, update

from cascadegate.budget.controller import Controller
from cascadegate.budget.record import Reset
from cascadegate.store.database import upsert
from cascadegate.store.rows import Merged, StoredTask, TaskInfo, TaskUpdate, Totals
from cascadegate.store.schema import tasks

_encode = msgspec.msgpack.Encoder().encode
_decode_info = msgspec.msgpack.Decoder(TaskInfo).decode
_decode_totals = msgspec.msgpack.Decoder(Totals).decode

_NO_TOTALS = _encode(Totals())
_KEYS_PER_QUERY = 500
_ESTABLISHED = 20


def merge(connection: Connection, updates: Sequence[TaskUpdate]) -> dict[str, Merged]:
    results: dict[str, Merged] = {}
    # Rows are locked in one order, so that replicas cannot deadlock.
    ordered = sorted(updates, key=lambda one: one.key)
    for start in range(0, len(ordered), _KEYS_PER_QUERY):
        results |= _merge(connection, ordered[start : start + _KEYS_PER_QUERY])
    return results


def _merge(connection: Connection, updates: Sequence[TaskUpdate]) -> dict[str, Merged]:
    now = time.time()
    blank = {"version": 0, "updated": now, "seen": 0, "totals": _NO_TOTALS, "state": b""}
    # This write locks each row, new or not, so that no replica can prune it before it is read.
    connection.execute(
        upsert(connection, tasks).on_conflict_do_update(index_elements=[tasks.c.key], set_={"updated": now}),
        [{"key": one.key, "info": _encode(one.info), **blank} for one in updates],
    )
    locked = select(tasks.c.key, tasks.c.version, tasks.c.totals, tasks.c.state)
    stored = {row.key: row for row in connection.execute(locked.where(tasks.c.key.in_([one.key for one in updates])))}
    results: dict[str, Merged] = {}
    changes = []
    for one in updates:
        row = stored[one.key]
        merged, resets = (None, one.resets) if row.version == one.version else _replay(one, row.state)
        totals = _decode_totals(row.totals)
        totals.add(one.totals)
        # A random version cannot come round again after the task has been forgotten.
        version = random.getrandbits(62) + 1
        results[one.key] = Merged(version, merged, resets)
        state = one.state if merged is None else merged
        changes.append(
            {"task": one.key, "version": version, "seen": totals.items, "totals": _encode(totals), "state": state}
        )
    connection.execute(update(tasks).where(tasks.c.key == bindparam("task")).values(updated=now), changes)
    return results


def _replay(update: TaskUpdate, state: bytes) -> tuple[bytes, list[Reset]]:
    if not update.events:
        return state, []
    controller = Controller.load(update.info.terms, state) if state else Controller(update.info.terms)
    resets = controller.replay(update.events)
    return controller.dump(), resets


def latest(connection: Connection, limit: int | None) -> list[StoredTask]:
    return list(map(_stored, connection.execute(select(tasks).order_by(tasks.c.updated.desc()).limit(limit))))


def versions(connection: Connection, since: float) -> dict[str, int]:
    """Of the tasks that have recurred, and were written since this Unix time."""
    query = select(tasks.c.key, tasks.c.version).where(tasks.c.updated >= since, tasks.c.seen > 1)
    return {row.key: row.version for row in connection.execute(query.order_by(tasks.c.updated))}


def keys_by_route(connection: Connection) -> dict[str, list[str]]:
    """The busiest first."""
    keys: dict[str, list[str]] = {}
    for key, info in connection.execute(select(tasks.c.key, tasks.c.info).order_by(tasks.c.seen.desc(), tasks.c.key)):
        keys.setdefault(_decode_info(info).route, []).append(key)
    return keys


def find(connection: Connection, key: str) -> StoredTask | None:
    return next(map(_stored, connection.execute(select(tasks).where(tasks.c.key == key)).all()), None)


def remove(connection: Connection, key: str) -> None:
    connection.execute(delete(tasks).where(tasks.c.key == key))


def prune(connection: Connection, before: float, keep: int) -> None:
    """A flood of one-off tasks must not push out the ones that have earned something."""
    dearest_first = (case((tasks.c.seen >= _ESTABLISHED, 0), else_=1), tasks.c.updated.desc())
    surplus = select(tasks.c.key).order_by(*dearest_first).offset(keep)
    connection.execute(delete(tasks).where((tasks.c.updated < before) | tasks.c.key.in_(surplus)))


def _stored(row: Row[Any]) -> StoredTask:
    return StoredTask(row.key, _decode_info(row.info), row.version, row.state, _decode_totals(row.totals), row.updated)
