"""The learner's labelled examples. They hold features of a request's state, never its text."""

import time
import uuid
from collections.abc import Collection, Iterator, Sequence

from msgspec.structs import asdict
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Connection,
    Double,
    Engine,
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
ROWS_PER_READ = 128
"""A driver builds a result's rows without releasing the GIL, so results are kept short."""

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
    Column("human", Boolean, primary_key=True),
    Column("revision", BigInteger, primary_key=True),
    Column("lesson", LargeBinary, nullable=False),
    Column("target", LargeBinary, nullable=False),
)


class Examples:
    """A `Shelf` in SQL.

    Every writer first updates the task's row and holds its lock until it commits. So a task's revisions become
    visible in order, which a PostgreSQL sequence would not promise.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def add(self, key: str, batch: Sequence[Example], keep: int) -> None:
        try:
            self._add(key, batch, keep)
        except IntegrityError:
            # Another replica began the task at the same moment. Its row exists now.
            self._add(key, batch, keep)

    def read(self, key: str) -> list[Example]:
        with self._engine.connect() as connection:
            return [*_read(connection, key, human=False), *_read(connection, key, human=True)]

    def versions(self, keys: Collection[str]) -> dict[str, Version]:
        with self._engine.connect() as connection:
            return {
                row.key: Version(row.epoch, row.revision)
                for some in _chunks(keys)
                for row in connection.execute(select(learned_tasks).where(learned_tasks.c.key.in_(some)))
            }

    def established(self, revision: int, limit: int) -> set[str]:
        query = select(learned_tasks.c.key).where(learned_tasks.c.revision >= revision)
        with self._engine.connect() as connection:
            return set(connection.scalars(query.order_by(learned_tasks.c.used_at.desc()).limit(limit)))

    def touch(self, keys: Collection[str]) -> None:
        # One row a transaction, so that two replicas can never hold each other's locks.
        for key in keys:
            with self._engine.begin() as connection:
                connection.execute(update(learned_tasks).where(learned_tasks.c.key == key).values(used_at=time.time()))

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
            last = _reserve(connection, key, len(batch))
            numbered = enumerate(batch, last - len(batch) + 1)
            connection.execute(insert(examples), [{"key": key, "revision": at, **asdict(one)} for at, one in numbered])
            if last > keep:
                for human in {example.human for example in batch}:
                    _trim(connection, _owned_by(key, human), keep)

    def _remove(self, condition: ColumnElement[bool]) -> int:
        with self._engine.begin() as connection:
            keys = list(connection.scalars(delete(learned_tasks).where(condition).returning(learned_tasks.c.key)))
            for some in _chunks(keys):
                connection.execute(delete(examples).where(examples.c.key.in_(some)))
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
    begin = insert(learned_tasks).values(key=key, epoch=uuid.uuid4().hex, revision=count, used_at=time.time())
    connection.execute(begin)
    return count


def _read(connection: Connection, key: str, human: bool) -> Iterator[Example]:
    columns = select(examples.c.revision, examples.c.lesson, examples.c.target)
    page = columns.where(_owned_by(key, human)).order_by(examples.c.revision).limit(ROWS_PER_READ)
    after = 0
    while rows := connection.execute(page.where(examples.c.revision > after)).all():
        yield from (Example(lesson, target, human) for _, lesson, target in rows)
        after = rows[-1].revision


def _trim(connection: Connection, owned: ColumnElement[bool], keep: int) -> None:
    newest_first = select(examples.c.revision).where(owned).order_by(examples.c.revision.desc())
    surplus = connection.scalar(newest_first.offset(keep).limit(1))
    if surplus is not None:
        connection.execute(delete(examples).where(owned, examples.c.revision <= surplus))


def _owned_by(key: str, human: bool) -> ColumnElement[bool]:
    return (examples.c.key == key) & (examples.c.human == human)


def _chunks(keys: Collection[str]) -> Iterator[list[str]]:
    listed = list(keys)
    return (listed[start : start + KEYS_PER_QUERY] for start in range(0, len(listed), KEYS_PER_QUERY))
