"""A request for each route, to start the box that tries one."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from cascadegate.cascade.route import Route
from cascadegate.cascade.router import Router
from cascadegate.jsontext import Json
from cascadegate.reasons import Api
from cascadegate.server.gated import PATHS

_PROMPT = "What is the capital of France? Answer in one word."
_BODIES: dict[Api, Json] = {
    "chat": {"messages": [{"role": "user", "content": _PROMPT}], "max_tokens": 32},
    "completions": {"prompt": _PROMPT, "max_tokens": 32},
    "responses": {"input": _PROMPT},
    "systemone": {
        "state": "I was charged twice for my order. Please send the money back.",
        "questions": {"refund": {"type": "noul", "instructions": "Does the customer ask for a refund?"}},
    },
}


class Example(NamedTuple):
    route: str
    path: str
    body: str


def examples(router: Router) -> Iterator[Example]:
    """Those that need no key come first."""
    paths = {api: path for path, api in PATHS.items()}
    for route in sorted(router.routes.values(), key=lambda route: not route.offline):
        body = {"model": _model_for(route), **_BODIES[route.config.api]}
        yield Example(route.name, paths[route.config.api].lstrip("/"), json.dumps(body, indent=2))


def _model_for(route: Route) -> str:
    api = route.config.api
    literal = [name for name in route.config.models if not set(name) & set("*?[")]
    likely = [*literal, route.flagship.target.model, "jev-latest" if api == "systemone" else "gpt-4o"]
    return next((name for name in likely if name and route.takes(api, name)), route.config.models[0].replace("*", ""))
