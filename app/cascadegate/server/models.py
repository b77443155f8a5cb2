from fastapi import APIRouter

from cascadegate.cascade.router import Router
from cascadegate.jsontext import Json
from cascadegate.server.dependencies import KnownCaller, TheCascade

router = APIRouter(tags=["models"])

_USUAL_QUESTION_MODEL = "jev-latest"


@router.get("/v1/models")
async def models(cascade: TheCascade, _: KnownCaller) -> Json:
    """The model names that the routes spell out, in one body that both SDKs read."""
    described = model_names(cascade.router)
    return {
        "object": "list",
        "data": [as_openai_model(name) for name in described],
        "models": [
            {"name": name, "description": text, "release_date": "1970-01-01"} for name, text in described.items()
        ],
    }


def as_openai_model(name: str) -> Json:
    return {"id": name, "object": "model", "created": 0, "owned_by": "cascadegate"}


def model_names(routes: Router) -> dict[str, str]:
    described: dict[str, str] = {}
    for route in routes.routes.values():
        literal = [name for name in route.config.models if not set(name) & set("*?[")]
        likely = [route.flagship.target.model, _USUAL_QUESTION_MODEL if route.config.api == "systemone" else None]
        for name in literal + [name for name in likely if name and route.takes(route.apis[0], name)]:
            described.setdefault(name, f"Route {route.name}: {', then '.join(route.config.ladder)}")
    return described
