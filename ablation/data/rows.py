"""Delimited text as people save it, as columns of cells that remember their lines."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress, repeat
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ablation.errors import InputError

MAX_TABLE_BYTES = 1 << 30
HEADER_WITHIN_LINES = 50
_DELIMITERS = "\t,;"
# The plural is the weak tables' heading, and people mix the two up.
_SYNONYMS = {"eventlabels": "eventlabel"}


@dataclass(frozen=True)
class Rows:
    """The wanted columns of a table, stripped of spaces and without blank rows."""

    path: Path
    columns: dict[str, list[str]]
    lines: Sequence[int]

    def __len__(self) -> int:
        return len(self.lines)

    def error(self, row: int, cause: str) -> InputError:
        return InputError(f"{self.path}:{self.lines[row]}: {cause}")

    def where(self, keep: Sequence[object]) -> "Rows":
        columns = {name: list(compress(cells, keep)) for name, cells in self.columns.items()}
        return Rows(self.path, columns, list(compress(self.lines, keep)))

    def numbers(self, column: str) -> NDArray[np.float64]:
        """Finite numbers, written with decimal points or with decimal commas."""
        cells = self.columns[column]
        try:
            values = np.fromiter(map(float, cells), np.float64, len(cells))
        except ValueError:
            values = np.array([self._with_comma(column, row) for row in range(len(cells))])
            if point := next((cell for cell in cells if "." in cell), None):
                row = next(row for row, cell in enumerate(cells) if "," in cell)
                raise self.error(
                    row,
                    f'{column} "{cells[row]}" has a comma, but "{point}" in the same column has a point. '
                    "Use one decimal mark, and no thousands separator.",
                ) from None
        if not (finite := np.isfinite(values)).all():
            row = int(finite.argmin())
            raise self.error(row, f'{column} is "{cells[row]}". Give a finite number.')
        return values

    def _with_comma(self, column: str, row: int) -> float:
        cell = self.columns[column][row]
        try:
            return float(cell.replace(",", "."))
        except ValueError:
            found = f'"{cell[:60]}"' if cell else "empty"
            raise self.error(row, f"{column} is {found}. Give a plain number, such as 1.25.") from None


def read_rows(path: Path, columns: Sequence[str], *, others: bool = False) -> Rows:
    """Read `columns` from tab, comma or semicolon separated text.

    Headings match whatever their case, spacing and order, and may follow a title. With `others`, every other
    column that has a heading comes too, under that heading.
    """
    text = _read_text(path)
    head = text.split("\n", HEADER_WITHIN_LINES)[:HEADER_WITHIN_LINES]
    header_line, delimiter, headings = _find_header(path, head, columns)
    body = text[sum(len(line) + 1 for line in head[:header_line]) :].rstrip("\n")
    if body.startswith(f'"1"{delimiter}') and len(_cells(body.partition("\n")[0], delimiter)) == len(headings) + 1:
        headings.insert(0, "")  # R numbers the rows, and gives the header no cell for that.
    keys = [_key(heading) for heading in headings]
    places = {name: keys.index(_key(name)) for name in columns}
    repeated = [name for name in columns if keys.count(_key(name)) > 1]
    if others:
        rest = {place: name for place, name in enumerate(headings) if name and place not in places.values()}
        repeated += [name for name in rest.values() if headings.count(name) > 1]
        places |= {name: place for place, name in rest.items()}
    if repeated:
        raise InputError(f'{path}:{header_line}: two columns are headed "{repeated[0]}". Remove or rename one.')

    cells, lines = _split(path, body, delimiter, len(headings), header_line + 1)
    found = {name: list(map(str.strip, cells[place :: len(headings)])) for name, place in places.items()}
    rows = Rows(path, found, lines)
    for name, column in found.items() if '"' in body else ():
        # Two stray quotation marks would swallow the rows between them.
        if (row := next((row for row, cell in enumerate(column) if "\n" in cell), None)) is not None:
            raise rows.error(row, f"{name} holds a line break. Look for a stray quotation mark.")
    if all(found[columns[0]]):
        return rows
    return rows.where(list(map(any, zip(*found.values(), strict=True))))


def _read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise InputError(f"{path}: a table may hold {MAX_TABLE_BYTES >> 30} GiB at most. Is this the right file?")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f'{path}:{line}: this is not UTF-8 text. In Excel, save the table as "CSV UTF-8".') from None
    except OSError as error:
        raise InputError(f"{path}: cannot read this table: {error.strerror}.") from None


def _key(heading: str) -> str:
    key = re.sub(r"[\s_-]", "", heading).casefold()
    return _SYNONYMS.get(key, key)


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True))


def _find_header(path: Path, head: list[str], columns: Sequence[str]) -> tuple[int, str, list[str]]:
    fewest, place, among = list(columns), str(path), ""
    for number, line in enumerate(head, start=1):
        for delimiter in _DELIMITERS:
            cells = _cells(line, delimiter)
            keys = set(map(_key, cells))
            missing = [name for name in columns if _key(name) not in keys]
            if not missing:
                return number, delimiter, [cell.strip() for cell in cells]
            if len(missing) < len(fewest):
                fewest, place, among = missing, f"{path}:{number}", f" among {', '.join(cells)[:120]}"
    raise InputError(
        f"{place}: no column is headed {' or '.join(fewest)}{among}. "
        f"The table needs a header with {', '.join(columns)}, separated by tabs, commas or semicolons."
    )


def _split(path: Path, body: str, delimiter: str, width: int, first: int) -> tuple[list[str], Sequence[int]]:
    """All cells in one flat list, `width` a row, and each row's line."""
    lines = body.split("\n")
    if '"' not in body and set(map(str.count, lines, repeat(delimiter))) == {width - 1}:
        # What programs write needs no parser, and this is several times faster than one.
        return body.replace("\n", delimiter).split(delimiter), range(first, first + len(lines))

    reader = csv.reader(io.StringIO(body + "\n"), delimiter=delimiter, skipinitialspace=True)
    cells: list[str] = []
    numbers: list[int] = []
    line = first
    try:
        for row in reader:
            if any(cell.strip() for cell in row[width:]):
                raise InputError(
                    f"{path}:{line}: this row has {len(row)} cells, but the header has {width}. "
                    f"Give every column a heading, and put quotes around a cell that holds {delimiter!r}."
                )
            if reader.line_num == len(lines) and row and row[-1].endswith("\n"):
                raise InputError(f"{path}:{line}: a quotation mark opens here and never closes. Remove or close it.")
            cells += row[:width] + [""] * (width - len(row))
            numbers.append(line)
            line = first + reader.line_num
    except csv.Error as error:
        raise InputError(f"{path}:{line}: cannot read this row ({error}). Look for a stray quotation mark.") from None
    return cells, numbers
