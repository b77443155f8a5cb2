"""The first format."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, LargeBinary, String

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "journal",
        Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
        Column("earliest", Double, nullable=False),
        Column("latest", Double, nullable=False, index=True),
        Column("decisions", Integer, nullable=False),
        Column("payload", LargeBinary, nullable=False),
    )
    op.create_table(
        "tasks",
        Column("key", String(32), primary_key=True),
        Column("version", BigInteger, nullable=False),
        Column("updated", Double, nullable=False, index=True),
        Column("seen", BigInteger, nullable=False),
        Column("info", LargeBinary, nullable=False),
        Column("totals", LargeBinary, nullable=False),
        Column("state", LargeBinary, nullable=False),
    )
    op.create_table(
        "tallies",
        Column("route", String(64), primary_key=True),
        Column("task", String(32), primary_key=True),
        Column("minute", BigInteger, primary_key=True, index=True),
        Column("seen", BigInteger, nullable=False),
        Column("local", BigInteger, nullable=False),
        Column("cost", Double, nullable=False),
        Column("baseline", Double, nullable=False),
    )
    op.create_table(
        "feedback",
        Column("item", String(64), primary_key=True),
        Column("time", Double, nullable=False, index=True),
        Column("task", String(32), nullable=False, index=True),
        Column("local", Boolean, nullable=False),
        Column("correct", Boolean, nullable=False),
        Column("payload", LargeBinary, nullable=False),
    )
    op.create_table(
        "reviews",
        Column("request_id", String(32), primary_key=True),
        Column("time", Double, nullable=False, index=True),
        Column("open", Boolean, nullable=False),
        Column("payload", LargeBinary, nullable=False),
    )
    op.create_table(
        "transcripts",
        Column("name", LargeBinary, primary_key=True),
        Column("time", Double, nullable=False, index=True),
        Column("payload", LargeBinary, nullable=False),
    )
    op.create_table(
        "learned_tasks",
        Column("key", String(128), primary_key=True),
        Column("epoch", String(32), nullable=False),
        Column("revision", BigInteger, nullable=False),
        Column("used_at", Double, nullable=False, index=True),
    )
    op.create_table(
        "examples",
        Column("key", String(128), primary_key=True),
        Column("human", Boolean, primary_key=True),
        Column("revision", BigInteger, primary_key=True),
        Column("lesson", LargeBinary, nullable=False),
        Column("target", LargeBinary, nullable=False),
    )
