from typing import Annotated

import typer

from cascadegate.cli.options import ConfigPath
from cascadegate.errors import ConfigError


def forget(
    task: Annotated[
        str | None, typer.Argument(help="A task's key, as `report` shows it, or its question's id.")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every task, and everything that was learned.")] = False,
    config: ConfigPath = None,
) -> None:
    """Drop a task's evidence and what the encoder learned for it. A running proxy follows by itself."""
    from cascadegate.config.source import ConfigSource
    from cascadegate.store.store import Store

    if bool(task) == everything:
        raise ConfigError("name a task, or give --all")
    settings = ConfigSource(config).load()
    store = Store(settings.store)
    try:
        found = [one for one in store.tasks(None) if everything or task in (one.key, one.info.name)]
        if not found and not everything:
            raise ConfigError(f"the store has no task {task!r}; `cascadegate report` lists them")
        for one in found:
            store.forget(one)
            typer.echo(f"Forgot {one.key}: {one.info.name!r} on route {one.info.route}")
        if everything:
            typer.echo(f"Forgot {store.shelf().expire(float('inf'))} more learned questions.")
    finally:
        store.close()
