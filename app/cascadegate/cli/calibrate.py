import sys
from pathlib import Path
from typing import Annotated

import typer

from cascadegate.cli.options import AsJson, ConfigPath, Encoding, RouteName
from cascadegate.errors import ConfigError

_FILE, _GOAL, _FLAGSHIP, _RUN = "The cases", "What is acceptable", "The flagship", "The run"


def _option(panel: str, text: str, *names: str, metavar: str | None = None) -> object:
    return typer.Option(*names, help=text, rich_help_panel=panel, metavar=metavar)


def calibrate(
    cases: Annotated[Path | None, typer.Argument(help="CSV, xlsx or JSON Lines, gzipped or not.")] = None,
    config: ConfigPath = None,
    route: RouteName = None,
    local: Annotated[list[str] | None, typer.Option(help="A backend to try as the lower rung. Repeat to rank.")] = None,
    model: Annotated[str | None, typer.Option(help="The model that callers ask for.")] = None,
    questions: Annotated[Path | None, _option(_FILE, "System One questions, as JSON or YAML.")] = None,
    input_column: Annotated[str | None, _option(_FILE, "The column with the state or prompt.")] = None,
    sheet: Annotated[str | None, _option(_FILE, "The workbook's sheet.")] = None,
    encoding: Encoding = None,
    feedback: Annotated[bool, _option(_FILE, "Also use the store's feedback.", "--feedback")] = False,
    recorded: Annotated[bool, _option(_FILE, "Use the file's recorded answers; call no model.", "--recorded")] = False,
    max_error: Annotated[float | None, _option(_GOAL, "Wrong local answers, of all. Default: the route's.")] = None,
    max_local_error: Annotated[float | None, _option(_GOAL, "The same, of local answers alone.")] = None,
    ask_flagship: Annotated[bool, _option(_FLAGSHIP, "Ask it the labelled cases too.", "--ask-flagship")] = False,
    flagship_key_env: Annotated[str | None, _option(_FLAGSHIP, "The variable with its key.", metavar="NAME")] = None,
    flagship_latency: Annotated[float | None, _option(_FLAGSHIP, "Its usual seconds, if it is not asked.")] = None,
    yes: Annotated[bool, _option(_FLAGSHIP, "Agree to the stated cost.", "--yes", "-y")] = False,
    concurrency: Annotated[int, _option(_RUN, "Cases at once. More is quicker, and may inflate latencies.")] = 1,
    checkpoint: Annotated[Path | None, _option(_RUN, "Where to keep progress. Default: your cache folder.")] = None,
    fresh: Annotated[bool, _option(_RUN, "Discard the checkpoint.", "--fresh")] = False,
    html: Annotated[Path, _option(_RUN, "Where to write the report.")] = Path("calibration.html"),
    all_bars: Annotated[bool, _option(_RUN, "Print every bar that was tried.", "--all-bars")] = False,
    as_json: AsJson = False,
) -> None:
    """Run the lower rung on your cases, and find the loosest fixed bars that they can defend."""
    from cascadegate.analysis import terminal
    from cascadegate.analysis.calibration import page, text
    from cascadegate.analysis.calibration.calibrate import calibrate as find_bars
    from cascadegate.analysis.calibration.options import Options
    from cascadegate.analysis.cases.file import CaseFile, Layout
    from cascadegate.analysis.routes import pick_route
    from cascadegate.config.source import ConfigSource

    if not cases and not feedback:
        raise ConfigError("name a file of cases, or give --feedback")
    if html.suffix.lower() not in (".html", ".htm") or not html.parent.is_dir():
        raise ConfigError("--html: must be a file that ends in .html, in a folder that exists")
    source = ConfigSource(config)
    settings = source.load()
    source.extend_import_path()
    file = CaseFile(cases, Layout(questions, input_column, encoding, sheet)) if cases else None
    options = Options(
        route=pick_route(settings, route, file),
        built_in=config is None,
        candidates=local or [],
        model=model,
        max_error=max_error,
        max_local_error=max_local_error,
        ask_flagship=ask_flagship,
        flagship_key_env=flagship_key_env,
        flagship_latency=flagship_latency,
        recorded=recorded,
        feedback=feedback,
        concurrency=concurrency,
        checkpoint=checkpoint,
        fresh=fresh,
    )
    try:
        findings = find_bars(settings, options, file, lambda lines: _confirm(lines, agreed=yes))
    except KeyboardInterrupt:
        typer.echo("Stopped. Run the same command again, without --fresh, to resume.", err=True)
        raise typer.Exit(130) from None
    if as_json:
        terminal.show_json(findings)
    else:
        terminal.show(text.describe(findings, all_bars=all_bars))
    try:
        html.write_text(page.render(findings), encoding="utf-8")
    except OSError as error:
        raise ConfigError(f"--html: {html}: {error.strerror}") from None
    typer.echo(f"The report is in {html}", err=True)
    if findings.failed_calls:
        raise typer.Exit(1)


def _confirm(lines: list[str], *, agreed: bool) -> None:
    typer.echo("\n  ".join(["This run makes calls that may cost money.", *lines]), err=True)
    if agreed:
        return
    if not sys.stdin.isatty():
        raise ConfigError("nothing was called. Give --yes to agree to this cost.")
    typer.confirm("Go on?", abort=True, err=True)
