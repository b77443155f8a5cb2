"""Items and cost by the minute, for each route and each task."""

import time
from collections.abc import Mapping

from sqlalchemy import Connection, delete, func, select

from cascadegate.store.database import upsert
from cascadegate.store.rows import Tally, Totals
from cascadegate.store.schema import tallies

WHOLE_ROUTE = ""
_SUMS = ("seen", "local", "cost", "baseline")
_MOST_TASK_ROWS = 200_000


def add(connection: Connection, totals: Mapping[tuple[str, str], Totals]) -> None:
    """`totals` is by route and task."""
    minute = int(time.time() // 60)
    rows = [
        {"route": route, "task": task, "minute": minute}
        | dict(zip(_SUMS, (one.items, one.local, one.cost, one.baseline), strict=True))
        for (route, task), one in sorted(totals.items())
        if one.items
    ]
    if rows:
        insert = upsert(connection, tallies)
        sums = {name: tallies.c[name] + insert.excluded[name] for name in _SUMS}
        connection.execute(insert.on_conflict_do_update(index_elements=list(tallies.primary_key), set_=sums), rows)


def series(
    connection: Connection, route: str, task: str = WHOLE_ROUTE, since: float = 0, minutes: int = 1
) -> list[Tally]:
    """Oldest first, in spans of so many minutes. Spans with no items are left out."""
    span = (tallies.c.minute // minutes).label("span")
    query = select(span, *(func.sum(tallies.c[name]) for name in _SUMS))
    query = query.where(tallies.c.route == route, tallies.c.task == task, tallies.c.minute >= int(since // 60))
    rows = connection.execute(query.group_by("span").order_by("span"))
    return [Tally(at * minutes * 60, int(seen), int(local), cost, baseline) for at, seen, local, cost, baseline in rows]


def prune(connection: Connection, before: float) -> None:
    of_tasks = tallies.c.task != WHOLE_ROUTE
    newest_first = select(tallies.c.minute).where(of_tasks).order_by(tallies.c.minute.desc())
    last_surplus = connection.scalar(newest_first.offset(_MOST_TASK_ROWS).limit(1)) or 0
    too_old = tallies.c.minute < int(before // 60)
    connection.execute(delete(tallies).where(too_old | (of_tasks & (tallies.c.minute <= last_surplus))))
