"""Output in which a user's text stays text: no markup is read, and no control character gets through."""

import io
import json
import sys
from collections.abc import Iterable, Sequence

import msgspec
from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

_PIPED_WIDTH = 160


def printable(text: str) -> str:
    return text if text.isprintable() else "".join(one if one.isprintable() else ascii(one)[1:-1] for one in text)


def line(text: str = "", style: str = "") -> Text:
    return Text(printable(text), style)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], stressed: int | None = None) -> Table:
    """The first column is text and the others are figures. The row at `stressed` stands out."""
    made = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for index, heading in enumerate(headings):
        made.add_column(Text(heading), justify="right" if index else "left", overflow="fold")
    for index, cells in enumerate(rows):
        made.add_row(*map(line, cells), style="bold green" if index == stressed else None)
    return made


def show(parts: Iterable[RenderableType]) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    console = Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else _PIPED_WIDTH)
    for part in parts:
        # Lines are left for the terminal to wrap, so that YAML can be copied as it is.
        console.print(part, soft_wrap=isinstance(part, Text))


def show_json(result: object) -> None:
    print(json.dumps(msgspec.to_builtins(result), indent=2))
