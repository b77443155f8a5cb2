"""Output in which a user's text stays text: no markup is read, and no control character gets through."""

import io
import json
import sys
from collections.abc import Iterable, Sequence

import msgspec
import rich.table
from rich import box
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.text import Text

_PIPED_WIDTH = 160
_GAP = 2


def printable(text: str) -> str:
    return text if text.isprintable() else "".join(one if one.isprintable() else ascii(one)[1:-1] for one in text)


def line(text: str = "", style: str = "") -> Text:
    return Text(printable(text), style)


class Table:
    """The first column is text and the others are figures. Those that do not fit go below, and are never cut."""

    def __init__(self, headings: Sequence[str], rows: Iterable[Sequence[str]], stressed: int | None = None) -> None:
        self._columns = [list(map(line, column)) for column in zip(headings, *rows, strict=True)]
        self._stressed = stressed

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        names, *figures = self._columns
        groups: list[list[list[Text]]] = [[names]]
        for column in figures:
            width = sum(max(cell.cell_len for cell in one) + _GAP for one in (*groups[-1], column)) - _GAP
            if width > options.max_width and len(groups[-1]) > 1:
                groups.append([names])
            groups[-1].append(column)
        for columns in groups:
            part = rich.table.Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
            for column in columns:
                part.add_column(column[0], justify="left" if column is names else "right", overflow="fold")
            for index, cells in enumerate(zip(*(column[1:] for column in columns), strict=True)):
                part.add_row(*cells, style="bold green" if index == self._stressed else None)
            yield from (part,) if columns is groups[0] else (Text(), part)


def show(parts: Iterable[RenderableType]) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    console = Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else _PIPED_WIDTH)
    for part in parts:
        # Lines are left for the terminal to wrap, so that YAML can be copied as it is.
        console.print(part, soft_wrap=isinstance(part, Text))


def show_json(result: object) -> None:
    print(json.dumps(msgspec.to_builtins(result), indent=2))
