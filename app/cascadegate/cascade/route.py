import fnmatch
import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass

from cascadegate.backends.backend import Backend
from cascadegate.budget.breakeven import Economy
from cascadegate.cascade.bills import Estimator
from cascadegate.cascade.cache import Cache
from cascadegate.config.backends import EncoderBackend, RemoteBackend
from cascadegate.config.routes import RouteConfig
from cascadegate.gates.bars import BarTable
from cascadegate.gates.gate import Gate
from cascadegate.gates.skip import SkipRules
from cascadegate.protocols.base import Target
from cascadegate.reasons import Api

_SHAPES_ANSWERS = {"api", "model", "system", "params", "learn"}
_SHAPES_SCORES = {"checks", "score", "agree", "local_tools", "task", "mode"}


@dataclass(eq=False)
class Rung:
    backend: Backend
    target: Target
    timeout: float
    scope: str
    """Differs between rungs whose evidence cannot be shared. Addresses and prices play no part in it."""
    in_background: int = 0
    takes_one_sample: bool = False
    """The server has refused `n`."""

    @property
    def learns(self) -> bool:
        return isinstance(self.backend.config, EncoderBackend) and bool(self.backend.config.learn)


class Route:
    def __init__(self, name: str, config: RouteConfig, backends: Mapping[str, Backend], *, shared_keys: bool) -> None:
        """With `shared_keys`, callers' keys are the proxy's own and must go no further."""
        self.name = name
        self.config = config
        self.backends = backends
        asks_questions = config.api == "systemone"
        self.apis: tuple[Api, ...] = ("chat", "completions", "responses") if config.api == "chat" else (config.api,)
        self.deadline = config.deadline or (9.5 if asks_questions else 590.0)
        self.call_timeout = 3.0 if asks_questions else 60.0
        *self.lower, self.flagship = (self._rung(backends[one], one == config.ladder[-1]) for one in config.ladder)
        self.gate = Gate(config.gate, f"routes.{name}.gate")
        self.bars = BarTable(config.gate, len(self.lower))
        self.pools_tasks = config.gate.task == "route"
        self.in_shadow = config.gate.mode == "shadow"
        self.audits = config.under_budget or config.gate.audit_rate > 0
        self.skips = SkipRules(config.gate)
        self.cache = Cache(config.cache, self._fingerprint()) if config.cache else None
        self.estimator = Estimator(self.flagship.backend.price)

        top = self.flagship.backend.config
        guard_money = config.under_budget and top.price is not None and config.gate.mode == "live"
        self.economy = Economy(guard_money=guard_money, max_added_latency=config.max_added_latency)
        self.offline = not isinstance(top, RemoteBackend)
        keyless = isinstance(top, RemoteBackend) and not top.holds_credentials
        self.passes_key = keyless and not shared_keys and (top.api == "systemone") == asks_questions
        self.needs_key = keyless and isinstance(top, RemoteBackend) and top.needs_key
        self._models = re.compile("|".join(map(fnmatch.translate, config.models)))

    def takes(self, api: Api, model: str) -> bool:
        return api in self.apis and self._models.match(model) is not None

    def _rung(self, backend: Backend, top: bool) -> Rung:
        config = backend.config
        target = Target(
            top=top,
            api=config.api,
            model=config.model,
            system=config.system,
            params=config.params,
            context=config.context if isinstance(config, RemoteBackend) else None,
            priced=config.price is not None,
            local_tools=frozenset(self.config.gate.local_tools),
        )
        shaping = [self.backends[name].config for name in (backend.name, self.config.ladder[-1])]
        parts = [
            self.name,
            backend.name,
            self.config.gate.model_dump_json(include=_SHAPES_SCORES, exclude_defaults=True),
        ]
        parts += [one.model_dump_json(include=_SHAPES_ANSWERS, exclude_defaults=True) for one in shaping]
        timeout = config.timeout or (self.deadline if top else self.call_timeout)
        return Rung(backend, target, timeout, hashlib.sha256("\0".join(parts).encode()).hexdigest())

    def _fingerprint(self) -> bytes:
        return "\0".join(
            [self.config.model_dump_json(), *(rung.scope for rung in (*self.lower, self.flagship))]
        ).encode()
