from typing import TYPE_CHECKING, Annotated

import typer

from cascadegate.cli.options import ConfigPath
from cascadegate.errors import ConfigError

if TYPE_CHECKING:
    from cascadegate.config.settings import Settings


def serve(
    config: ConfigPath = None,
    host: Annotated[str | None, typer.Option(help="The address to listen on. Default: 127.0.0.1.")] = None,
    port: Annotated[int | None, typer.Option(help="Default: 8400.")] = None,
    workers: Annotated[int | None, typer.Option(help="Processes that serve requests. Default: 1.")] = None,
    metrics_host: Annotated[str | None, typer.Option(help="The address of the second listener.")] = None,
    metrics_port: Annotated[int | None, typer.Option(help="Opens a listener with only metrics and health.")] = None,
    local: Annotated[str | None, typer.Option(metavar="URL", help="The cheap server, in place of a file.")] = None,
    local_model: Annotated[str | None, typer.Option(help="The model to ask it for.")] = None,
    flagship: Annotated[str | None, typer.Option(metavar="URL", help="The flagship, in place of a file.")] = None,
    flagship_model: Annotated[str | None, typer.Option(help="The model to ask it for.")] = None,
) -> None:
    """Run the proxy."""
    from cascadegate.config.defaults import two_rungs
    from cascadegate.config.source import ConfigSource

    preset = None
    if local or flagship or local_model or flagship_model:
        if config or not (local and flagship):
            raise ConfigError("--local and --flagship go together, and take the place of --config")
        preset = two_rungs(local, local_model, flagship, flagship_model)
    given = {"host": host, "port": port, "workers": workers, "metrics_host": metrics_host, "metrics_port": metrics_port}
    source = ConfigSource(config, preset, {name: value for name, value in given.items() if value is not None})
    settings = source.load()
    settings.check_keys()
    settings.check_exposure()

    from cascadegate.server import supervisor

    sockets = supervisor.listen(settings)
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    heading = "Routes:" if config or preset else "No config was given, so these are the built-in routes:"
    typer.echo("\n".join([f"cascadegate is on http://{host}:{settings.port}", heading, *describe(settings)]), err=True)
    supervisor.serve(source, settings, sockets)


def describe(settings: "Settings") -> list[str]:
    lines = []
    for name, route in settings.routes.items():
        gate = route.gate
        bars = {
            "band": gate.band and list(gate.band),
            "min_confidence": gate.min_confidence,
            "min_score": gate.min_score,
        }
        terms = [f"{key} {value}" for key, value in bars.items() if value is not None]
        if route.under_budget:
            terms.append(f"error budget: max_error {gate.max_error}, in shadow until a bar is earned")
        if gate.mode == "shadow":
            terms.append("mode shadow")
        ladder = " -> ".join(route.ladder)
        lines.append(f"  {name}: {route.api} for {', '.join(route.models)}: {ladder} ({'; '.join(terms) or 'no bar'})")
    return lines
