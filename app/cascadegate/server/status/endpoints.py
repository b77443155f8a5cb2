"""The operator's URLs. They are all one level deep, so that relative links work under a reverse proxy's prefix."""

import asyncio
from importlib import import_module
from typing import Literal
from urllib.parse import parse_qsl

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import RedirectResponse, StreamingResponse

from cascadegate.cascade.feedback import give_feedback
from cascadegate.errors import InvalidRequest, Refusal
from cascadegate.server.body import read_body
from cascadegate.server.dependencies import TheCascade, require_admin
from cascadegate.server.status import export, review

_FORM_BYTES = 1 << 20


async def _load_pages() -> None:
    """Jinja is imported when the first page is asked for, and off the event loop."""
    await asyncio.to_thread(import_module, "cascadegate.server.status.pages")


router = APIRouter(dependencies=[Depends(require_admin), Depends(_load_pages)], include_in_schema=False)


@router.get("/")
async def overview(cascade: TheCascade) -> Response:
    from cascadegate.server.status import pages

    return await pages.overview(cascade)


@router.get("/tasks")
async def tasks(cascade: TheCascade, route: str = "", page: int = 1) -> Response:
    from cascadegate.server.status import pages

    return await pages.tasks(cascade, route, max(1, page))


@router.get("/decisions")
async def decisions(cascade: TheCascade, id: str = "") -> Response:
    from cascadegate.server.status import pages

    return await pages.decisions(cascade, id.strip())


@router.get("/review")
async def queue(cascade: TheCascade) -> Response:
    from cascadegate.server.status import pages

    return await pages.queue(cascade)


@router.get("/review.{form}")
async def download(cascade: TheCascade, form: Literal["csv", "jsonl"], route: str = "") -> Response:
    from cascadegate.server.status import pages

    file = await pages.read(cascade, lambda connection: export.write(connection, form, route))
    headers = pages.HEADERS | {"content-disposition": f'attachment; filename="review.{form}"'}
    return StreamingResponse(export.blocks(file), headers=headers, media_type=export.MEDIA_TYPES[form])


@router.post("/review")
async def label(cascade: TheCascade, request: Request) -> Response:
    # The guard has refused a foreign Origin. This covers a browser whose Origin was stripped on the way.
    if request.headers.get("sec-fetch-site", "same-origin") != "same-origin":
        raise Refusal(403, "foreign_origin", "Requests from other web pages are refused.")
    content = await read_body(request.receive, dict(request.scope["headers"]), _FORM_BYTES)
    try:
        form = dict(parse_qsl(content.decode(), max_num_fields=8))
    except ValueError:
        raise InvalidRequest((), "is not a form") from None
    if (decision := await cascade.recall(form.get("request_id", ""))) is None:
        raise Refusal(404, "request_not_found", "No request has that id, or its record has expired.")
    item = review.pick(decision.items, form, "item")
    await give_feedback(cascade, decision, item, correct=None, label=review.label_from(item, form), source="reviewer")
    return RedirectResponse("./#review" if form.get("from") == "overview" else "review", 303)
