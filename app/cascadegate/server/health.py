"""What an orchestrator and Prometheus ask for. These need no key, and are all that the second listener serves."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from prometheus_client.exposition import choose_encoder

from cascadegate.cascade import gauges
from cascadegate.server.dependencies import TheCascade

PATHS = ("/healthz", "/readyz", "/metrics")

router = APIRouter(tags=["operations"])


@router.get("/healthz")
async def healthz() -> dict[str, str]:
    """The process is serving."""
    return {"status": "ok"}


@router.get("/readyz", responses={503: {"description": "A model is still loading."}})
async def readyz(cascade: TheCascade) -> JSONResponse:
    """Every model that loads at start-up has loaded, or has failed on a route that can do without it."""
    waiting = cascade.router.not_ready()
    return JSONResponse({"status": "loading" if waiting else "ready", "waiting_for": waiting}, 503 if waiting else 200)


@router.get("/metrics", response_class=Response)
async def metrics(cascade: TheCascade, request: Request) -> Response:
    """The Prometheus metrics of all workers."""
    await gauges.refresh(cascade)
    write, content_type = choose_encoder(request.headers.get("accept", ""))
    return Response(write(cascade.metrics.registry()), headers={"content-type": content_type})
