from collections.abc import Mapping
from typing import Any

from cascadegate.backends.backend import Backend
from cascadegate.backends.build import build_backend
from cascadegate.backends.encoder import ShelfFactory
from cascadegate.backends.loader import Loader
from cascadegate.backends.transport import Transport
from cascadegate.cascade.caller import Caller
from cascadegate.cascade.route import Route
from cascadegate.config.backends import RemoteBackend
from cascadegate.config.settings import Settings
from cascadegate.errors import InvalidRequest, Refusal
from cascadegate.protocols.base import Call

_LONGEST_MODEL_NAME = 256


class Router:
    """One config, made into backends and routes."""

    def __init__(
        self,
        settings: Settings,
        transport: Transport,
        shelf: ShelfFactory | None = None,
        running: Mapping[str, Backend] | None = None,
    ) -> None:
        """In-process backends that are `running` already are kept if their config is the same."""
        self.settings = settings
        named = {name for route in settings.routes.values() for name in route.backends_named.values()}
        kept = {name: backend for name, backend in (running or {}).items() if backend.loader}
        self.backends = {
            name: kept[name]
            if name in kept and kept[name].config == config
            else build_backend(name, config, transport, settings.limits.reply_bytes, shelf)
            for name, config in settings.backends.items()
            if name in named
        }
        self.routes = {
            name: Route(name, config, self.backends, shared_keys=bool(settings.api_keys))
            for name, config in settings.routes.items()
        }

    def preload(self) -> None:
        for loader in self._preloaded().values():
            loader.start()

    def not_ready(self) -> list[str]:
        needed = {route.flagship.backend.name for route in self.routes.values()}
        loaders = self._preloaded()
        for name in needed & loaders.keys():
            loaders[name].start()  # No request comes to an unready proxy, so nothing else would try again.
        return [name for name, one in loaders.items() if one.model is None and (name in needed or not one.failed)]

    def match(self, call: Call, caller: Caller) -> Route:
        if len(call.model) > _LONGEST_MODEL_NAME:
            raise InvalidRequest(("model",), f"must be at most {_LONGEST_MODEL_NAME} characters")
        for route in self.routes.values():
            if route.takes(call.api, call.model):
                self.require_key(route, caller)
                return route
        known = [model for route in self.routes.values() if call.api in route.apis for model in route.config.models]
        message = f"No route takes the model {call.model!r} for {call.api}. Models: {', '.join(known) or 'none'}."
        raise Refusal(404, "model_not_found", message)

    def require_key(self, route: Route, caller: Caller) -> None:
        if not route.needs_key or (route.passes_key and caller.key):
            return
        variable = "TYPESAFE_API_KEY" if route.flagship.target.api == "systemone" else "OPENAI_API_KEY"
        ways = ["Send yours as `Authorization: Bearer KEY`"] if route.passes_key else []
        ways.append(f"start the proxy with a key ({variable} for the built-in routes, `api_key_env` in a config)")
        if any("offline" in other.config.models for other in self.routes.values()):
            ways.append('ask for the model "offline", which needs none')
        advice = ", or ".join(ways)
        message = f"The flagship {route.flagship.backend.name!r} needs a key. {advice[0].upper()}{advice[1:]}."
        raise Refusal(401, "missing_api_key", message)

    def _preloaded(self) -> dict[str, Loader[Any]]:
        return {
            name: backend.loader
            for name, backend in self.backends.items()
            if backend.loader and not isinstance(backend.config, RemoteBackend) and backend.config.preload
        }
