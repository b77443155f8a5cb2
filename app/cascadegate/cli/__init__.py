"""The command line. Each command imports what it needs when it runs, so that all of them start quickly."""

import sys

import typer

from cascadegate.cli import calibrate, check, forget, pull, replay, report, serve
from cascadegate.errors import SafeToShow

app = typer.Typer(
    help="A proxy that answers with a cheap local model when a gate accepts, and pays a flagship only for the rest.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for command in (serve.serve, check.check, pull.pull, calibrate.calibrate, replay.replay, report.report, forget.forget):
    app.command()(command)


def main() -> None:
    try:
        app()
    except SafeToShow as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
