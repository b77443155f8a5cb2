"""What each page is made of. Nothing here holds up the event loop, and every page renders without the store."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from fastapi import Response
from sqlalchemy import Connection

from cascadegate.cascade import gauges
from cascadegate.cascade.cascade import Cascade
from cascadegate.errors import Refusal, StoreError
from cascadegate.records import is_request_id
from cascadegate.server.status import history, review
from cascadegate.server.status.advice import advise
from cascadegate.server.status.examples import examples
from cascadegate.server.status.figures import Figures
from cascadegate.server.status.rendering import render
from cascadegate.store import feedback, journal

T = TypeVar("T")

HEADERS = {
    "cache-control": "no-store",
    "x-content-type-options": "nosniff",
    "x-frame-options": "DENY",
    "referrer-policy": "same-origin",
}

_PATIENCE = 5
_PER_PAGE = 50
_TASKS_AT_A_GLANCE, _DECISIONS_AT_A_GLANCE, _REVIEWS_AT_A_GLANCE = 6, 10, 3
# The store's own threads are left to the writes.
_readers = ThreadPoolExecutor(2, thread_name_prefix="status")


async def overview(cascade: Cascade) -> Response:
    router = cascade.router

    def from_store(connection: Connection) -> dict[str, Any]:
        return {
            "routes": history.route_histories(connection, router.settings.routes, slice(_TASKS_AT_A_GLANCE)),
            "decisions": history.latest_decisions(connection, _DECISIONS_AT_A_GLANCE),
            "waiting": review.waiting(connection, _REVIEWS_AT_A_GLANCE),
        }

    stored = await _read_if_up(cascade, from_store)
    await gauges.refresh(cascade)
    figures = await asyncio.to_thread(lambda: Figures(router.routes, router.backends, cascade.metrics.registry()))
    boxed = list(examples(router))
    return await _page(cascade, "overview", stored, figures=figures, advice=advise(figures), examples=boxed)


async def tasks(cascade: Cascade, route: str, page: int) -> Response:
    if (config := cascade.settings.routes.get(route)) is None:
        raise Refusal(404, "route_not_found", "The config has no route of that name.")
    shown = slice((page - 1) * _PER_PAGE, page * _PER_PAGE)
    stored = await _read_if_up(cascade, lambda link: history.route_histories(link, {route: config}, shown)[route])
    return await _page(cascade, "tasks", stored, route=route, page=page, shown=shown)


async def decisions(cascade: Cascade, request_id: str) -> Response:
    def from_store(connection: Connection) -> object:
        if not request_id:
            return history.latest_decisions(connection, _PER_PAGE)
        if not is_request_id(request_id):
            return []
        found = journal.find(connection, request_id) or feedback.under_review(connection, request_id)
        return [found] if found else []

    return await _page(cascade, "decisions", await _read_if_up(cascade, from_store), request_id=request_id)


async def queue(cascade: Cascade) -> Response:
    return await _page(cascade, "review", await _read_if_up(cascade, lambda link: review.waiting(link, _PER_PAGE)))


async def read(cascade: Cascade, reader: Callable[[Connection], T]) -> T:
    """Raises `StoreError` if the store is down."""

    def in_transaction() -> T:
        with cascade.keeper.store.transaction() as connection:
            return reader(connection)

    if cascade.keeper.up:
        await asyncio.shield(cascade.keeper.flush())
    return await asyncio.wrap_future(_readers.submit(in_transaction))


async def _read_if_up(cascade: Cascade, reader: Callable[[Connection], T]) -> T | None:
    try:
        return await asyncio.wait_for(read(cascade, reader), _PATIENCE)
    except (StoreError, TimeoutError):
        return None


async def _page(cascade: Cascade, name: str, stored: object, **context: Any) -> Response:
    context |= {"name": name, "stored": stored, "settings": cascade.settings, "now": time.time()}
    return await asyncio.to_thread(render, f"{name}.html", HEADERS, context)
