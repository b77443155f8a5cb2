from pathlib import Path
from typing import Annotated

import typer

ConfigPath = Annotated[
    Path | None,
    typer.Option("--config", "-c", envvar="CASCADE_CONFIG", help="A YAML file. Without one, the built-in routes."),
]
