import codecs
from pathlib import Path
from typing import Annotated

import typer

ConfigPath = Annotated[
    Path | None,
    typer.Option("--config", "-c", envvar="CASCADE_CONFIG", help="A YAML file. Without one, the built-in routes."),
]
RouteName = Annotated[str | None, typer.Option("--route", help="Needed when the config has several that fit.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON in place of tables.")]


def _known_encoding(name: str | None) -> str | None:
    try:
        return name and codecs.lookup(name).name
    except LookupError:
        raise typer.BadParameter("is not an encoding that Python knows") from None


Encoding = Annotated[str | None, typer.Option(help="The file's text encoding.", callback=_known_encoding)]
