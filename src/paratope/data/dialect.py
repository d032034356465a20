"""How a file is laid out, judged from its first lines: separator, header, units, decimal marks.

`detect` looks at a sample; `split` then reads any number of rows, one at a time if need be.
"""

import csv
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from paratope.data import cells
from paratope.data.header import Header, Row, find_header, is_comment
from paratope.errors import InputError

SAMPLE_ROWS = 500
MAX_COLUMNS = 2_000
SPACES = " "
_SEPARATORS = ("\t", ";", "|", ",", SPACES)
_BOM = "\ufeff"
_ROWS_JUDGED = 20
_JUMBLE = re.compile(r"[-+.\s]*\d[-+.,;eE\d\s]*")  # numbers run together, such as `5;20`
# Between spaces, a cell is quoted, or a word with perhaps a unit: `t (s)`.
_SPACED_CELL = re.compile(r'"([^"]*)"|([^\W\d]\S* [(\[][^\s)\]]+[)\]]|[^ \t\r\n]+)')


@dataclass(frozen=True)
class Layout:
    separator: str | None  # None for a worksheet
    header: Header
    marks: tuple[str | None, ...]  # each column's decimal mark, where the sample shows it

    def is_data(self, row: Row) -> bool:
        return row.line > self.header.last_line and not is_comment(row)

    def aligned(self, row: Row) -> list[str] | None:
        """One cell for each column, or None if there is no telling which cell is which."""
        width = len(self.marks)
        if len(row.cells) == width:
            return row.cells
        if self.separator == SPACES or "".join(row.cells[width:]).strip():
            return None
        return row.cells[:width] + [""] * (width - len(row.cells))

    def plain_block(self, lines: list[str]) -> np.ndarray | None:
        """The lines as a matrix if they hold only plain numbers, which NumPy reads far faster."""
        if "," in self.marks:
            if self.separator == "," or "." in self.marks or any("." in line for line in lines):
                return None
            lines = [line.replace(",", ".") for line in lines]
        delimiter = None if self.separator == SPACES else self.separator
        try:
            with warnings.catch_warnings(action="ignore"):  # of lines that are all empty
                block = np.loadtxt(lines, delimiter=delimiter, comments=None, ndmin=2)
        except ValueError:
            return None
        is_whole = block.shape == (len(lines), len(self.marks)) and np.isfinite(block).all()
        return block if is_whole else None


def detect(lines: Sequence[str], decimal: str | None = None) -> Layout:
    """The layout of a text file that begins with `lines`. `decimal` is ".", "," or unknown."""
    separator = _separator(lines)
    rows = list(split(lines, separator))
    if separator == SPACES:
        rows = _with_spaced_names(rows, lines)
    return describe(rows, separator, decimal)


def describe(rows: Sequence[Row], separator: str | None, decimal: str | None) -> Layout:
    """The layout of a table that is already cut into cells."""
    check_width(max((len(row.cells) for row in rows), default=0))
    header = find_header(rows, spaced=separator == SPACES)
    data = [row.cells for row in rows if row.line > header.last_line and not is_comment(row)]
    columns = [[row[at] for row in data if at < len(row)] for at in range(len(header.names))]
    own = [decimal or cells.decimal_mark(column) for column in columns]
    common = max(".,", key=own.count) if any(own) else None
    if common is None and separator == ";":
        _refuse_thousands_points(columns)
    return Layout(separator, header, tuple(mark or common for mark in own))


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"The table has {columns:,} columns; the limit is {MAX_COLUMNS:,}.")


def split(lines: Iterable[str], separator: str, first: int = 1) -> Iterator[Row]:
    """The rows that hold anything, each with the number of its line."""
    lines = (line.lstrip(_BOM) for line in lines)  # Files that were joined have several.
    if separator == SPACES:
        for number, line in enumerate(lines, first):
            if found := _SPACED_CELL.findall(line):
                yield Row(number, [quoted or bare for quoted, bare in found])
        return
    # A quotation mark in a comment must not open a cell that swallows the rows below it.
    lines = (line.replace('"', "") if line.startswith("# ") else line for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    start = first
    try:
        for record in reader:
            if any(map(str.strip, record)):
                yield Row(start, record)
            start = first + reader.line_num
    except csv.Error as error:
        raise unclosed_quote(start) from error


def unclosed_quote(line: int) -> InputError:
    return InputError(f"Line {line} has a cell that never ends. Is a quotation mark missing?")


class _Merit(NamedTuple):
    fits_header: bool
    tidiness: int
    splits: bool
    rows: int  # that hold a value


def _separator(lines: Sequence[str]) -> str:
    """Of those that give many rows a value, the one that fits the header and leaves no jumble."""
    merits = {separator: _merit(lines, separator) for separator in _SEPARATORS}
    most = max(merit.rows for merit in merits.values())
    return max(merits, key=lambda each: (10 * merits[each].rows >= most, merits[each]))


def _merit(lines: Sequence[str], separator: str) -> _Merit:
    # Line by line, so that a stray quotation mark spoils only its own.
    rows = [row for line in lines for row in split([line], separator) if not is_comment(row)]
    valued = [row for row in rows if not _is_text(row)]
    width = _usual_width(valued[-_ROWS_JUDGED:])
    has_header = any(len(row.cells) == width and _is_text(row) for row in rows)
    others = (
        cell
        for row in valued[-_ROWS_JUDGED:]
        for cell in row.cells[:50]
        if not cells.is_value(cell)
    )
    jumbles = sum(bool(_JUMBLE.fullmatch(cell)) for cell in others)
    return _Merit(has_header, -jumbles, width > 1, len(valued))


def _usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(len(row.cells) for row in reversed(rows))
    return widths.most_common(1)[0][0] if rows else 0


def _is_text(row: Row) -> bool:
    return not any(map(cells.is_value, row.cells))


def _with_spaced_names(rows: list[Row], lines: Sequence[str]) -> list[Row]:
    """In aligned columns, names such as `flow rate` are told apart by wider gaps."""
    width = _usual_width(rows)
    for at, row in enumerate(rows):
        if len(row.cells) > width and _is_text(row):
            names = re.split(r"\s{2,}|\t", lines[row.line - 1].lstrip(_BOM).strip())
            if len(names) == width:
                rows[at] = Row(row.line, names)
    return rows


def _refuse_thousands_points(columns: list[list[str]]) -> None:
    """Semicolons hint at a decimal comma, and then 987 beside 1.234 may be one thousand more."""
    for column in columns:
        pointed = [cell for cell in column if "." in cell and cells.readings(cell)]
        if pointed and any(re.fullmatch(r"\s*-?\d{2,3}\s*", cell) for cell in column):
            raise cells.ambiguous_number(pointed[0])
