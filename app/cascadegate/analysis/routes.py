"""Which route a command works on, and as which model."""

import glob
from collections.abc import Iterable

from cascadegate.analysis.cases.file import CaseFile
from cascadegate.config.routes import RouteConfig
from cascadegate.config.settings import Settings
from cascadegate.errors import ConfigError


def pick_route(settings: Settings, name: str | None, file: CaseFile | None) -> str:
    """Without a name, the only route that fits."""
    routes = settings.routes
    if name in routes:
        return str(name)
    asks_questions = file.asks_questions if file else None
    fitting = [one for one, route in routes.items() if asks_questions in (None, route.api == "systemone")]
    if name is None and 1 in (len(fitting), len(routes)):
        return (fitting or list(routes))[0]
    problem = f"no route is named {name!r}" if name else "name a route"
    raise ConfigError(f"--route: {problem}. Routes: {', '.join(routes if name else fitting or routes)}")


def requested_model(settings: Settings, route: RouteConfig, backends: Iterable[str], given: str | None) -> str:
    """The `model` of each request, which goes to those of `backends` that name none."""
    if model := given or next((one for one in route.models if not glob.has_magic(one)), None):
        return model
    if route.api == "systemone":
        return "jev-latest"
    if unnamed := [name for name in backends if not settings.backends[name].model]:
        raise ConfigError(f"--model: is needed, since backend {unnamed[0]!r} takes the model that its caller asks for")
    return "cascadegate"
