"""The tables. A change here needs a migration, and a new fixture in the tests."""

from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, LargeBinary, MetaData, String, Table

REVISION = "0001"
"""The newest migration. A store that is already there opens without loading Alembic."""

metadata = MetaData()

journal = Table(
    "journal",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("earliest", Double, nullable=False),
    Column("latest", Double, nullable=False, index=True),
    Column("decisions", Integer, nullable=False),
    Column("payload", LargeBinary, nullable=False),
)

tasks = Table(
    "tasks",
    metadata,
    Column("key", String(32), primary_key=True),
    Column("version", BigInteger, nullable=False),
    Column("updated", Double, nullable=False, index=True),
    Column("seen", BigInteger, nullable=False),
    Column("info", LargeBinary, nullable=False),
    Column("totals", LargeBinary, nullable=False),
    Column("state", LargeBinary, nullable=False),
)

tallies = Table(
    "tallies",
    metadata,
    Column("route", String(64), primary_key=True),
    Column("task", String(32), primary_key=True),
    Column("minute", BigInteger, primary_key=True, index=True),
    Column("seen", BigInteger, nullable=False),
    Column("local", BigInteger, nullable=False),
    Column("cost", Double, nullable=False),
    Column("baseline", Double, nullable=False),
)

feedback = Table(
    "feedback",
    metadata,
    Column("item", String(64), primary_key=True),
    Column("time", Double, nullable=False, index=True),
    Column("task", String(32), nullable=False, index=True),
    Column("local", Boolean, nullable=False),
    Column("correct", Boolean, nullable=False),
    Column("payload", LargeBinary, nullable=False),
)

reviews = Table(
    "reviews",
    metadata,
    Column("request_id", String(32), primary_key=True),
    Column("time", Double, nullable=False, index=True),
    Column("open", Boolean, nullable=False),
    Column("payload", LargeBinary, nullable=False),
)

transcripts = Table(
    "transcripts",
    metadata,
    Column("name", LargeBinary, primary_key=True),
    Column("time", Double, nullable=False, index=True),
    Column("payload", LargeBinary, nullable=False),
)
