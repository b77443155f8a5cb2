"""CSV files and workbooks: find the header, then name each row's cells by it."""

import csv
import io
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import charset_normalizer
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from cascadegate.analysis.cases.fields import InputError, Row, format_of, is_blank, opened, plain, shown

_Cells = tuple[int, Sequence[Any]]
_Source = Callable[[], Iterable[_Cells]]

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_DELIMITERS = ",;\t|"
_USUAL_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_MOST_TITLE_ROWS = 50
_LONGEST_CELL = 1 << 30


class Table:
    """The header is the row that has one of `inputs`, and the most of `others` besides."""

    def __init__(
        self, path: Path, inputs: Sequence[str], others: Collection[str], encoding: str | None, sheet: str | None
    ) -> None:
        self.notes: list[str] = []
        self._path = path
        self._inputs = inputs
        self._known = {*inputs, *others}
        workbook = format_of(path) in _WORKBOOKS
        sources = self._sheets(sheet) if workbook else self._dialects(encoding)
        found = {name: header for name, source in sources.items() if (header := self._header(source))}
        if not found:
            raise InputError(
                f"{path}: no header row has a column named {' or '.join(inputs)}."
                " Rename the column that holds the input, or name it with --input-column."
            )
        best = max(found, key=lambda name: self._merit(found[name][1]))
        rivals = [name for name in found if self._merit(found[name][1])[0] == self._merit(found[best][1])[0]]
        if workbook and len(rivals) > 1:
            raise InputError(f"{path}: the sheets {', '.join(map(shown, rivals))} hold cases. Pick one with --sheet.")
        if workbook and len(found) > 1:
            self.notes.append(f"Only the sheet {shown(best)} was read. --sheet picks another.")
        self._source = sources[best]
        self._header_line, self.columns = found[best]
        if twice := [name for name, count in Counter(self.columns).items() if count > 1 and name in self._known]:
            raise InputError(f"{path}, line {self._header_line}: the column {shown(twice[0])} appears twice.")
        self._width = len(self.columns) if not workbook else None

    def __iter__(self) -> Iterator[Row]:
        position = next(index for index, name in enumerate(self.columns) if name in self._inputs)
        for line, cells in self._source():
            if line <= self._header_line or all(map(is_blank, cells)):
                continue
            if self._width and not all(map(is_blank, cells[self._width :])):
                raise InputError(
                    f"{self._path}, line {line}: has {len(cells)} cells and the header has {self._width}."
                    " Put quotes around text that holds the separator."
                )
            # Files that were joined repeat their header.
            heading = str(cells[position]) if position < len(cells) else ""
            if len(heading) > 100 or plain(heading) != self.columns[position] or _names(cells) != self.columns:
                yield line, dict(zip(self.columns, cells, strict=False))

    def _merit(self, names: list[str]) -> tuple[int, int]:
        return len(self._known.intersection(names)), len(names)

    def _header(self, source: _Source) -> tuple[int, list[str]] | None:
        candidates = []
        filled = ((line, cells) for line, cells in source() if not all(map(is_blank, cells)))
        # Under the wrong separator, quotes are out of place.
        with suppress(InputError):
            for line, cells in islice(filled, _MOST_TITLE_ROWS):
                if not set(names := _names(cells)).isdisjoint(self._inputs):
                    candidates.append((line, names))
        return max(candidates, key=lambda one: self._merit(one[1])[0], default=None)

    def _dialects(self, encoding: str | None) -> dict[str, _Source]:
        with opened(self._path) as file:
            allowed = [encoding] if encoding else _USUAL_ENCODINGS
            text = charset_normalizer.from_bytes(file.read(), cp_isolation=allowed, threshold=1.0).best()
        if text is None:
            raise InputError(f"{self._path}: is not text in {' or '.join(allowed)}. Name its encoding with --encoding.")
        if text.encoding == "cp1252" and not encoding:
            self.notes.append("The file is not UTF-8 and was read as Windows-1252. --encoding names another.")
        csv.field_size_limit(_LONGEST_CELL)
        content = str(text).encode()
        return {delimiter: partial(self._split, content, delimiter) for delimiter in _DELIMITERS}

    def _split(self, content: bytes, delimiter: str) -> Iterator[_Cells]:
        # A StringIO would hold four bytes for each character.
        with io.TextIOWrapper(io.BytesIO(content), "utf-8-sig") as lines:
            reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True), 1
            try:
                for cells in reader:
                    yield line, cells
                    line = reader.line_num + 1
            except csv.Error as error:
                raise InputError(
                    f"{self._path}, line {line}: a quote is out of place or never closed ({shown(str(error))})."
                    ' Inside a quoted cell, write a quote as "".'
                ) from None

    def _sheets(self, wanted: str | None) -> dict[str, _Source]:
        try:
            with opened(self._path) as file, CalamineWorkbook.from_filelike(file) as book:
                visible = [one.name for one in book.sheets_metadata if one.visible == SheetVisibleEnum.Visible]
                names = [name for name in book.sheet_names if plain(name) == plain(wanted)] if wanted else visible
                if not names:
                    raise InputError(f"{self._path}: has no such sheet, only {', '.join(map(shown, visible))}.")
                sheets = {
                    name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
                    for name in names
                }
        except CalamineError as error:
            raise InputError(f"{self._path}: is not a workbook that can be read ({shown(str(error))}).") from None
        return {name: partial(enumerate, rows, 1) for name, rows in sheets.items()}


def _names(cells: Sequence[Any]) -> list[str]:
    """A separator at the end of the header makes no column."""
    names = [plain(str(cell)) for cell in cells]
    while names and not names[-1]:
        names.pop()
    return names
