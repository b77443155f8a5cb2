"""The learner's labelled examples. They hold features of a request's state, never its text."""

import time
import uuid
from collections.abc import Collection, Sequence

from msgspec.structs import asdict
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Connection,
    Double,
    Engine,
    Index,
    LargeBinary,
    String,
    Table,
    delete,
    insert,
    select,
    update,
)
from sqlalchemy.exc import IntegrityError

from cascadegate.learning.shelf import Example, Version
from cascadegate.store.schema import metadata

KEYS_PER_QUERY = 500

learned_tasks = Table(
    "learned_tasks",
    metadata,
    Column("key", String(128), primary_key=True),
    Column("epoch", String(32), nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("used_at", Double, nullable=False, index=True),
)

examples = Table(
    "examples",
    metadata,
    Column("key", String(128), primary_key=True),
    Column("item", String(32), primary_key=True),
    Column("revision", BigInteger, nullable=False),
    Column("human", Boolean, nullable=False),
    Column("lesson", LargeBinary, nullable=False),
    Column("target", LargeBinary, nullable=False),
    Index("ix_examples_key_revision", "key", "revision"),
)


class Examples:
    """A `Shelf` in SQL.

    Every writer first updates the task's row and holds its lock until it commits. So a task's revisions become
    visible in order, which a PostgreSQL sequence would not promise.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def add(self, key: str, examples: Sequence[Example], keep: int) -> None:
        try:
            self._add(key, examples, keep)
        except IntegrityError:
            # Another replica began the task at the same moment. Its row exists now.
            self._add(key, examples, keep)

    def versions(self, keys: Collection[str]) -> dict[str, Version]:
        wanted, found = list(keys), {}
        with self._engine.connect() as connection:
            for start in range(0, len(wanted), KEYS_PER_QUERY):
                query = select(learned_tasks).where(learned_tasks.c.key.in_(wanted[start : start + KEYS_PER_QUERY]))
                found |= {row.key: Version(row.epoch, row.revision) for row in connection.execute(query)}
        return found

    def read(self, key: str, after: int, until: int) -> list[Example]:
        query = (
            select(examples.c.item, examples.c.lesson, examples.c.target, examples.c.human)
            .where(examples.c.key == key, examples.c.revision > after, examples.c.revision <= until)
            .order_by(examples.c.revision)
        )
        with self._engine.connect() as connection:
            return [Example(*row) for row in connection.execute(query)]

    def keys(self) -> list[str]:
        with self._engine.connect() as connection:
            return list(connection.scalars(select(learned_tasks.c.key).order_by(learned_tasks.c.key)))

    def forget(self, key: str) -> bool:
        """Whether there was such a task."""
        return self._remove(learned_tasks.c.key == key) > 0

    def expire(self, before: float) -> int:
        """Forgets the tasks that were last in use before this Unix time, and counts them."""
        return self._remove(learned_tasks.c.used_at < before)

    def _add(self, key: str, batch: Sequence[Example], keep: int) -> None:
        with self._engine.begin() as connection:
            revision = _reserve(connection, key, len(batch)) - len(batch)
            stored = (examples.c.key == key) & examples.c.item.in_([example.item for example in batch])
            settled = set(connection.scalars(select(examples.c.item).where(stored, examples.c.human)))
            rows = {}
            for position, example in enumerate(batch, revision + 1):
                if example.human or example.item not in settled:
                    rows[example.item] = {"key": key, "revision": position, **asdict(example)}
                if example.human:
                    settled.add(example.item)
            if rows:
                connection.execute(delete(examples).where(examples.c.key == key, examples.c.item.in_(rows)))
                connection.execute(insert(examples), list(rows.values()))
            if revision + len(batch) > keep:
                _trim(connection, key, keep)

    def _remove(self, condition: ColumnElement[bool]) -> int:
        with self._engine.begin() as connection:
            keys = list(connection.scalars(delete(learned_tasks).where(condition).returning(learned_tasks.c.key)))
            for start in range(0, len(keys), KEYS_PER_QUERY):
                connection.execute(delete(examples).where(examples.c.key.in_(keys[start : start + KEYS_PER_QUERY])))
        return len(keys)


def _reserve(connection: Connection, key: str, count: int) -> int:
    """Locks the task, and gives the last of `count` new revisions."""
    revision: int | None = connection.scalar(
        update(learned_tasks)
        .where(learned_tasks.c.key == key)
        .values(revision=learned_tasks.c.revision + count, used_at=time.time())
        .returning(learned_tasks.c.revision)
    )
    if revision is not None:
        return revision
    connection.execute(
        insert(learned_tasks).values(key=key, epoch=uuid.uuid4().hex, revision=count, used_at=time.time())
    )
    return count


def _trim(connection: Connection, key: str, keep: int) -> None:
    newest_first = select(examples.c.revision).where(examples.c.key == key).order_by(examples.c.revision.desc())
    surplus = connection.scalar(newest_first.offset(keep).limit(1))
    if surplus is not None:
        connection.execute(delete(examples).where(examples.c.key == key, examples.c.revision <= surplus))
