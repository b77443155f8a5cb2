import asyncio
from typing import TYPE_CHECKING

import typer

from cascadegate.cli.options import ConfigPath
from cascadegate.cli.serve import describe

if TYPE_CHECKING:
    from cascadegate.config.settings import Settings


def check(config: ConfigPath = None) -> None:
    """Validate the config and probe each backend. No model is asked anything, so it costs nothing."""
    from cascadegate.config.source import ConfigSource

    source = ConfigSource(config)
    settings = source.load()
    settings.check_keys()
    settings.check_exposure()
    source.extend_import_path()
    findings = asyncio.run(_probe_all(settings))
    typer.echo("\n".join(["The config is valid. Routes:", *describe(settings), "Backends:"]))
    for name, (works, finding) in findings.items():
        typer.echo(f"  {name}: {'ok' if works else 'FAILED'}, {finding}")
    if not all(works for works, _ in findings.values()):
        raise typer.Exit(1)


async def _probe_all(settings: "Settings") -> dict[str, tuple[bool, str]]:
    from cascadegate.backends.probe import probe
    from cascadegate.backends.transport import Transport
    from cascadegate.cascade.router import Router

    transport = Transport()
    try:
        backends = Router(settings, transport).backends
        return dict(zip(backends, await asyncio.gather(*map(probe, backends.values())), strict=True))
    finally:
        await transport.close()
