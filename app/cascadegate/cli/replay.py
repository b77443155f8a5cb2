from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cascadegate.cli.options import AsJson, ConfigPath, Encoding, RouteName
from cascadegate.errors import ConfigError

if TYPE_CHECKING:
    from cascadegate.config.settings import Settings


def replay(
    recording: Annotated[
        Path | None, typer.Argument(help="Recorded answers as JSON Lines. Without it, the store's decisions.")
    ] = None,
    config: ConfigPath = None,
    route: RouteName = None,
    gate: Annotated[str | None, typer.Option(metavar="YAML", help="A gate to try in place of the route's.")] = None,
    hedge_after: Annotated[float | None, typer.Option(help="Seconds, in place of the route's.")] = None,
    seed: Annotated[int, typer.Option(help="Decides the audits, and the order under --shuffle.")] = 0,
    shuffle: Annotated[bool, typer.Option("--shuffle", help="Play a recording in random order.")] = False,
    encoding: Encoding = None,
    as_json: AsJson = False,
) -> None:
    """Show what a config would have done, against the flagship alone. No model is called."""
    from contextlib import closing

    from cascadegate.analysis import terminal
    from cascadegate.analysis.cases.file import CaseFile, Layout
    from cascadegate.analysis.replay import recorded, stored, text
    from cascadegate.analysis.routes import pick_route
    from cascadegate.config.source import ConfigSource
    from cascadegate.store.store import Store

    source = ConfigSource(config)
    settings = source.load()
    source.extend_import_path()
    file = CaseFile(recording, Layout(encoding=encoding)) if recording else None
    name = pick_route(settings, route, file)
    settings = _changed(settings, name, gate, hedge_after)
    if file:
        result = recorded.replay_recorded(settings, name, file, seed=seed, shuffle=shuffle)
    elif shuffle:
        raise ConfigError("--shuffle: needs a recording, since the store is played in its own order")
    else:
        with closing(Store(settings.store)) as store:
            result = stored.replay_store(settings, name, store, seed=seed)
    if as_json:
        terminal.show_json(result)
    else:
        terminal.show(text.describe(result))


def _changed(settings: "Settings", name: str, gate: str | None, hedge_after: float | None) -> "Settings":
    import yaml

    from cascadegate.config.source import ConfigSource

    document = settings.model_dump(exclude_unset=True, by_alias=True)
    if hedge_after is not None:
        document["routes"][name]["hedge_after"] = hedge_after
    if gate is not None:
        try:
            document["routes"][name]["gate"] = yaml.safe_load(gate)
        except yaml.YAMLError:
            raise ConfigError("--gate: must be YAML or JSON, such as '{min_score: 0.9}'") from None
    # Variables have had their say in `settings`, and must not now outrank the command line.
    changed = ConfigSource(preset=document, overrides={"routes": document["routes"]}).load()
    return settings.model_copy(update={"routes": changed.routes})
