from typing import Annotated

import typer

from cascadegate.cli.options import AsJson, ConfigPath
from cascadegate.errors import ConfigError


def report(
    config: ConfigPath = None,
    route: Annotated[str | None, typer.Option(help="Only this route.")] = None,
    limit: Annotated[int, typer.Option(min=0, help="The most tasks to print, the busiest first. JSON has all.")] = 20,
    as_json: AsJson = False,
) -> None:
    """Show each task's state, bar, local share, error and savings, and why nothing is local yet."""
    from contextlib import closing

    from cascadegate.analysis import report_text, terminal
    from cascadegate.analysis.report import Report, build_report
    from cascadegate.config.source import ConfigSource
    from cascadegate.store.store import Store

    settings = ConfigSource(config).load()
    with closing(Store(settings.store)) as store:
        found = build_report(store, settings.routes)
    if route:
        known = dict.fromkeys([*settings.routes, *(task.route for task in found.tasks)])
        if route not in known:
            raise ConfigError(f"--route: no route is named {route!r}. Routes: {', '.join(known)}")
        routes = [one for one in found.routes if one.name == route]
        found = Report(routes, [task for task in found.tasks if task.route == route])
    if as_json:
        terminal.show_json(found)
    else:
        terminal.show(report_text.describe(found, limit))
