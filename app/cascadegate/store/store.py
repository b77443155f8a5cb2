import asyncio
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from sqlalchemy import Connection, Table, delete, func, select
from sqlalchemy.exc import DBAPIError, OperationalError, SQLAlchemyError

from cascadegate.config.settings import StoreConfig
from cascadegate.errors import ConfigError, StoreError
from cascadegate.records import Decision
from cascadegate.store import database, feedback, journal, schema, tallies, tasks
from cascadegate.store.rows import Batch, Entry, Feedback, Merged, Sealed, StoredTask

if TYPE_CHECKING:
    from cascadegate.store.examples import Examples

T = TypeVar("T")
_MOST_REVIEWS = 10_000
_TRANSCRIPT_BYTES = 1 << 30


class Store:
    """Every method blocks. On the event loop, go through `call`."""

    def __init__(self, config: StoreConfig) -> None:
        self.config = config
        self._engine = database.connect(config.url)
        self._threads = ThreadPoolExecutor(3, thread_name_prefix="store")
        self._migrated = False

    def open(self) -> None:
        """Raises `ConfigError` for a store that can never work, and `StoreError` for one that may yet."""
        if self._migrated:
            return
        try:
            database.migrate(self._engine)
        except DBAPIError as error:
            cause = _cause(error)
            if isinstance(error, OperationalError) and (self._engine.name != "sqlite" or "locked" in cause):
                raise StoreError(cause) from None
            raise ConfigError(f"store.url: {cause}") from None
        self._migrated = True

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._engine.dispose()

    async def call(self, method: Callable[..., T], *args: Any) -> T:
        return await asyncio.wrap_future(self._threads.submit(method, *args))

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """For the functions of this package's other modules."""
        self.open()
        try:
            with self._engine.begin() as connection:
                yield connection
        except SQLAlchemyError as error:
            raise StoreError(_cause(error)) from None

    def shelf(self) -> "Examples":
        from cascadegate.store.examples import Examples

        return Examples(self._engine)

    def ping(self) -> None:
        with self.transaction() as connection:
            connection.execute(delete(schema.tasks).where(schema.tasks.c.key == ""))

    def write(self, batch: Batch) -> dict[str, Merged]:
        entries = [row for row in batch.rows if isinstance(row, Entry)]
        sealed = [
            {"name": row.name, "time": row.time, "payload": row.payload}
            for row in batch.rows
            if isinstance(row, Sealed)
        ]
        totals = {(route, tallies.WHOLE_ROUTE): one for route, one in batch.routes.items()}
        totals |= {(update.info.route, update.key): update.totals for update in batch.tasks}
        with self.transaction() as connection:
            database.limit_idle_locks(connection)
            results = tasks.merge(connection, batch.tasks)
            tallies.add(connection, totals)
            journal.append(connection, entries)
            feedback.queue(connection, entries)
            if sealed:
                connection.execute(database.upsert(connection, schema.transcripts).on_conflict_do_nothing(), sealed)
        return results

    def tasks(self, limit: int | None) -> list[StoredTask]:
        """The most recently used first."""
        with self.transaction() as connection:
            return tasks.latest(connection, limit)

    def task(self, key: str) -> StoredTask | None:
        with self.transaction() as connection:
            return tasks.find(connection, key)

    def task_versions(self, since: float) -> dict[str, int]:
        with self.transaction() as connection:
            return tasks.versions(connection, since)

    def forget(self, task: StoredTask) -> None:
        """Drops a task's evidence, and whatever a learning rung keeps for it."""
        with self.transaction() as connection:
            tasks.remove(connection, task.key)
        for subject in task.totals.subjects:
            self.shelf().forget(subject)

    def decision(self, request_id: str) -> Decision | None:
        with self.transaction() as connection:
            return journal.find(connection, request_id) or feedback.under_review(connection, request_id)

    def add_feedback(self, given: Feedback) -> bool:
        with self.transaction() as connection:
            return feedback.add(connection, given)

    def evictions(self, since: float) -> list[tuple[bytes, float]]:
        with self.transaction() as connection:
            return [(one.cache_key, one.time) for one in feedback.since(connection, since) if one.cache_key]

    def transcript(self, name: bytes) -> bytes | None:
        with self.transaction() as connection:
            query = select(schema.transcripts.c.payload).where(schema.transcripts.c.name == name)
            payload: bytes | None = connection.scalar(query)
        return payload

    def delete_transcript(self, name: bytes) -> None:
        with self.transaction() as connection:
            connection.execute(delete(schema.transcripts).where(schema.transcripts.c.name == name))

    def prune(self) -> None:
        config, before = self.config, time.time() - self.config.retention_days * 86400
        with self.transaction() as connection:
            tasks.prune(connection, before, config.max_tasks)
            tallies.prune(connection, before)
            journal.prune(connection, before, config.max_decisions)
            _prune(connection, schema.feedback, before, config.max_decisions)
            _prune(connection, schema.transcripts, before, min(config.max_decisions, _transcripts_that_fit(connection)))
            _prune(connection, schema.reviews, before, _MOST_REVIEWS)
        try:
            self.shelf().expire(before)
        except SQLAlchemyError as error:
            raise StoreError(_cause(error)) from None


def _prune(connection: Connection, table: Table, before: float, keep: int) -> None:
    last_surplus = connection.scalar(select(table.c.time).order_by(table.c.time.desc()).offset(keep).limit(1))
    connection.execute(delete(table).where(table.c.time <= max(before, last_surplus or 0)))


def _transcripts_that_fit(connection: Connection) -> int:
    """Each holds a whole conversation, so a count alone would not bound them. The newest stand for the rest."""
    table = schema.transcripts
    sizes = select(func.length(table.c.payload).label("size")).order_by(table.c.time.desc()).limit(1000).subquery()
    return int(_TRANSCRIPT_BYTES / (connection.scalar(select(func.avg(sizes.c.size))) or 1))


def _cause(error: SQLAlchemyError) -> str:
    return str(error.orig if isinstance(error, DBAPIError) else error).partition("\n")[0]
