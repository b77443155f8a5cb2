"""Connections, and the few statements that differ between SQLite and PostgreSQL."""

import os
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Engine, Table, create_engine, event, inspect, make_url, text
from sqlalchemy.exc import ArgumentError

from cascadegate.errors import ConfigError
from cascadegate.store.schema import REVISION

IDLE_LOCK_SECONDS = 60
_LOCK_SECONDS = 2
_MIGRATION_LOCK = 0x6361736361
# Without these, a database that vanishes in silence would hold a connection for a quarter of an hour.
_POSTGRESQL = {"connect_timeout": 3, "tcp_user_timeout": 10_000, "keepalives_idle": 5, "keepalives_interval": 2}


def connect(location: str) -> Engine:
    """Opens nothing yet."""
    try:
        url = make_url(location.replace("postgres://", "postgresql://", 1))
    except (ArgumentError, ValueError):
        raise ConfigError("store.url: must be sqlite:///PATH or postgresql://USER@HOST/DATABASE") from None
    if url.get_backend_name() == "postgresql":
        try:
            url = url.set(drivername="postgresql+psycopg")
            return create_engine(url, hide_parameters=True, pool_pre_ping=True, connect_args=_POSTGRESQL)
        except ImportError:
            raise ConfigError("store.url: PostgreSQL needs the package's `postgres` extra") from None
    if url.drivername != "sqlite" or url.database in (None, "", ":memory:"):
        raise ConfigError("store.url: must be sqlite:///PATH or postgresql://USER@HOST/DATABASE")
    path = Path(url.database or "").expanduser()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists():
            os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
    except OSError as error:
        raise ConfigError(f"store.url: cannot create {path}: {error.strerror}") from None
    engine = create_engine(url.set(database=str(path)), hide_parameters=True, connect_args={"timeout": _LOCK_SECONDS})
    event.listen(engine, "connect", _prepare_sqlite)
    return engine


def _prepare_sqlite(connection: Any, _: object) -> None:
    # With a write-ahead log, a commit survives a killed process and readers never block the writer.
    connection.execute("PRAGMA journal_mode=WAL")
    connection.execute("PRAGMA synchronous=NORMAL")


def migrate(engine: Engine) -> None:
    with engine.connect() as connection:
        if _revision(connection) == REVISION:
            return
    from alembic import command
    from alembic.config import Config
    from alembic.util import CommandError

    config = Config()
    config.set_main_option("script_location", "cascadegate.store:migrations")
    with engine.begin() as connection:
        # Replicas start together, and only one of them may create the tables.
        sqlite = engine.dialect.name == "sqlite"
        connection.execute(text("BEGIN IMMEDIATE" if sqlite else f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"))
        config.attributes["connection"] = connection
        try:
            command.upgrade(config, "head")
        except CommandError:
            raise ConfigError("store.url: the store was written by a newer release, or by another program") from None


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("cascade_version"):
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM cascade_version"))
    return revision


def limit_idle_locks(connection: Connection) -> None:
    """A replica that freezes or is cut off in this transaction must not keep its rows from the others for good."""
    if connection.dialect.name == "postgresql":
        connection.execute(text(f"SET LOCAL idle_in_transaction_session_timeout = '{IDLE_LOCK_SECONDS}s'"))


def upsert(connection: Connection, table: Table) -> Any:
    """An INSERT that has `on_conflict_do_nothing` and `on_conflict_do_update`."""
    if connection.dialect.name == "sqlite":
        from sqlalchemy.dialects import sqlite

        return sqlite.insert(table)
    from sqlalchemy.dialects import postgresql

    return postgresql.insert(table)
