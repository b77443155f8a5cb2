from typing import Annotated, Any, Self

from platformdirs import user_data_path
from pydantic import Field, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, PydanticBaseSettingsSource, SettingsConfigDict

from cascadegate.config.backends import BackendConfig, RemoteBackend
from cascadegate.config.fields import Count, Name, Seconds, Section
from cascadegate.config.routes import RouteConfig
from cascadegate.errors import ConfigError
from cascadegate.network import is_loopback

Port = Annotated[int, Field(ge=1, le=65535)]


class StoreConfig(Section):
    url: str = Field(default_factory=lambda: f"sqlite:///{user_data_path('cascadegate') / 'cascade.db'}", repr=False)
    """A SQLite or PostgreSQL URL. The default is `cascade.db` in the user's data folder."""
    keep_text: bool = False
    """Also store requests and answers, which the review queue needs."""
    retention_days: Annotated[float, Field(gt=0)] = 30
    """Days for which decisions, feedback and idle tasks are kept."""
    max_decisions: Count = 500_000
    """Decisions kept at most."""
    max_tasks: Count = 4096
    """Tasks kept at most, in memory and in the store. The least recently used go first."""


class Limits(Section):
    body_bytes: Count = 32 << 20
    """The largest request body, before and after decompression."""
    json_depth: Annotated[int, Field(ge=8, le=256)] = 64
    """The deepest nesting in a request body."""
    questions: Count = 2048
    """The most questions in one request."""
    reply_bytes: Count = 64 << 20
    """The largest reply from a backend, after decompression."""
    in_flight: Count = 4096
    """The most requests at once, per worker."""


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="CASCADE_",
        env_nested_delimiter="__",
        env_ignore_empty=True,
        extra="forbid",
        use_attribute_docstrings=True,
    )

    host: str = "127.0.0.1"
    """The address to listen on."""
    port: Port = 8400
    """The port to listen on."""
    metrics_host: str | None = None
    """The address of a second listener, with only metrics and health. The default is `host`."""
    metrics_port: Port | None = None
    """The port of that listener. Without it there is none."""
    workers: Count = 1
    """Processes that serve requests."""
    api_keys: Annotated[list[SecretStr], NoDecode] = []
    """The keys that callers must present, separated by commas in `CASCADE_API_KEYS`."""
    admin_key: SecretStr | None = None
    """The password of the status, review and export pages."""
    allowed_hosts: list[str] = []
    """More names that the `Host` header may have on a loopback listener, for a reverse proxy in front."""
    shutdown_grace: Seconds = 30
    """Seconds that requests in flight get to finish at shutdown."""
    store: StoreConfig = Field(default_factory=StoreConfig)
    """Where evidence is kept."""
    limits: Limits = Limits()
    """What is refused as too large."""
    backends: dict[Name, BackendConfig]
    """Models, by a name of your own."""
    routes: Annotated[dict[Name, RouteConfig], Field(min_length=1)]
    """Ladders and gates, by a name of your own. The first match wins."""

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        # `load` merges the environment itself, between the file and the command line.
        return (init_settings,)

    @field_validator("api_keys", mode="before")
    @classmethod
    def _split_keys(cls, keys: Any) -> Any:
        if isinstance(keys, str) and not (keys := keys.replace(",", " ").split()):
            raise ValueError("holds no key")
        return keys

    @model_validator(mode="after")
    def _references_resolve(self) -> Self:
        if self.metrics_host and not self.metrics_port:
            raise ValueError("metrics_host: needs metrics_port as well")
        for route_name, route in self.routes.items():
            for path, name in route.backends_named.items():
                if name not in self.backends:
                    known = ", ".join(self.backends) or "none"
                    raise ValueError(f"routes.{route_name}.{path}: no backend is named {name!r} (defined: {known})")
            flagship = self.backends[route.ladder[-1]]
            if route.api != "systemone" and flagship.api in ("systemone", "encoder"):
                raise ValueError(
                    f"routes.{route_name}.ladder: {route.ladder[-1]!r} only answers questions,"
                    f" so it cannot be the flagship of a {route.api} route"
                )
        return self

    def check_keys(self) -> None:
        """Raises unless every key that the config names is in the environment."""
        for name, backend in self.backends.items():
            if isinstance(backend, RemoteBackend) and backend.api_key_env and not backend.api_key:
                raise ConfigError(
                    f"backends.{name}.api_key_env: the variable that it names is not set."
                    " Set it, or remove this line to pass on each caller's own key."
                )

    def check_exposure(self) -> None:
        """Raises if anyone on the network could spend a backend's key."""
        if is_loopback(self.host) or self.api_keys:
            return
        for name, backend in self.backends.items():
            if isinstance(backend, RemoteBackend) and backend.holds_credentials:
                raise ConfigError(
                    f"host: {self.host} is open to the network and backend {name!r} holds a key,"
                    " so set CASCADE_API_KEYS to the keys that callers must present."
                )
