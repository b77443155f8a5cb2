import typer

from cascadegate.cli.options import ConfigPath
from cascadegate.errors import ConfigError


def pull(config: ConfigPath = None) -> None:
    """Download the config's embedded models, so that the first request need not wait."""
    from cascadegate.backends import encoder
    from cascadegate.backends.embedded import engine
    from cascadegate.config.backends import RemoteBackend
    from cascadegate.config.source import ConfigSource

    backends = ConfigSource(config).load().backends
    embedded = {name: backend for name, backend in backends.items() if not isinstance(backend, RemoteBackend)}
    for name, backend in embedded.items():
        try:
            folder = (encoder if backend.api == "encoder" else engine).download(backend.model)
        except Exception as error:
            cause = str(error).strip().partition("\n")[0]
            raise ConfigError(f"backends.{name}.model: cannot get {backend.model}: {cause}") from None
        typer.echo(f"{name}: {backend.model} is in {folder}")
    if not embedded:
        typer.echo("This config has no embedded models.")
