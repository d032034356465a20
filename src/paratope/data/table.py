"""A table as it was read: every column and row, with whatever was no plain number kept as text."""

import math
import re
import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import takewhile
from typing import Literal

import numpy as np

from paratope.data import cells
from paratope.data.blocks import Block
from paratope.data.dates import is_clock, is_date
from paratope.data.header import Header
from paratope.data.lines import SPACES, pattern_of, shape_of, split
from paratope.data.options import ReadOptions
from paratope.data.packed import refuse_wrapped_series
from paratope.data.roles import ROWS, TEXTS, Role, overflows, value_places
from paratope.errors import InputError
from paratope.wording import counted, numbered

MAX_BYTES = 512 * 2**20  # of a file, packed or unpacked
_NUMERAL = re.compile(r"-?\d+(\.\d+)?|\d+[eE]\d+")
_CELLS_AT_ONCE = 20_000
_MOST_SUMMARIES = 4  # rows at the end of a table, with no label
_LEAP = 3.0  # times a column's largest step from row to row


@dataclass(frozen=True)
class Column:
    values: np.ndarray  # NaN where a cell holds no finite number; 50 for 50%
    texts: dict[int, str]  # by row: what those cells do hold unless nothing, and percentages
    mark: str | None = None  # the decimal mark, where the column or its neighbours show it
    codes: frozenset[str] = frozenset()  # texts that were taken for missing-value codes
    source: Callable[[], Sequence[str]] = tuple  # reads the cells again, as they are written

    @cached_property
    def kind(self) -> Literal["numbers", "dates", "times", "text", "empty"]:
        is_gap = np.isnan(self.values)
        counts = Counter[str]()
        for text, n in Counter(map(self.texts.get, np.flatnonzero(is_gap).tolist())).items():
            if text is not None and text not in self.codes:
                counts[pattern_of(text)] += n
        words = {text: n for text, n in counts.items() if cells.kind_of(text) != cells.Kind.GAP}
        if (numbers := np.count_nonzero(~is_gap)) >= sum(words.values()):
            return "numbers" if numbers else "empty"
        if 2 * sum(n for text, n in words.items() if is_date(text)) > sum(words.values()):
            return "dates"
        clocks = sum(n for text, n in words.items() if is_clock(text))
        return "times" if 2 * clocks > sum(words.values()) else "text"

    @property
    def is_time(self) -> bool:
        return self.kind in ("dates", "times")

    @property
    def filled(self) -> int:
        """How many of its cells hold a value."""
        return len(self.texts) if self.is_time else int(np.count_nonzero(~np.isnan(self.values)))

    @cached_property
    def percent_rows(self) -> list[int]:
        return [
            row for row, text in self.texts.items() if "%" in text and self.values[row] < np.inf
        ]

    def take(self, rows: Sequence[int]) -> "Column":
        def source() -> list[str]:
            cells = self.source()
            return [cells[row] for row in rows] if cells else []

        texts = {at: self.texts[row] for at, row in enumerate(rows) if row in self.texts}
        return replace(self, values=self.values[[*rows]], texts=texts, source=source)

    def written(self) -> list[str]:
        """Each cell's text; that of a plain number is its shortest spelling."""
        spelled = ("" if math.isnan(value) else f"{value:.15g}" for value in self.values.tolist())
        return [self.texts.get(row, text) for row, text in enumerate(spelled)]

    def numerals(self) -> dict[int, str]:
        """By row, the numbers that are written as labels may be: `007`, `1.10`, `2E5`."""
        if np.isnan(self.values).all():
            return {}
        written = (cell.strip().replace(self.mark or ".", ".") for cell in self.source())
        return {
            row: text
            for row, text in enumerate(written)
            if _NUMERAL.fullmatch(text) and float(text) == self.values[row]
        }

    def labels(self) -> list[str]:
        """As `written`, but numerals keep their spelling where that tells them apart."""
        own = self.numerals()
        if not cells.differ_in_spelling(own.values()):
            return self.written()
        return [cells.plainly(own[at]) if at in own else t for at, t in enumerate(self.written())]


@dataclass(frozen=True)
class Table:
    header: Header
    columns: tuple[Column, ...]
    lines: np.ndarray  # each row's line in the file
    remarks: tuple[str, ...] = ()  # on what was passed over, and why
    unread: Mapping[int, str] = field(default_factory=dict)  # why some lines gave no cells
    excluded: tuple[int, ...] = ()  # the lines that the user has left out

    def take(self, rows: Sequence[int]) -> "Table":
        columns = tuple(column.take(rows) for column in self.columns)
        return replace(self, columns=columns, lines=self.lines[[*rows]])

    def without(self, lines: Sequence[int]) -> "Table":
        if not (lines := sorted({*lines})):
            return self
        if strays := sorted({*lines}.difference(self.lines.tolist())):
            raise InputError(
                f"Line {strays[0]} is none of the table's rows, which are on lines "
                f"{self.lines[0]} to {self.lines[-1]}."
            )
        if not (kept := np.flatnonzero(~np.isin(self.lines, lines)).tolist()):
            raise InputError("Every row is left out.")
        remarks = (f"{numbered('line', lines)}, on request", *self.remarks)
        return replace(self.take(kept), remarks=remarks, excluded=tuple(lines))


def read_block(lines: Sequence[str], block: Block, options: ReadOptions) -> Table:
    """A row for each line of the block, but for comments, repeated names and blank lines.

    With one column, a blank line is how an empty cell is saved.
    """
    width, roles = len(block.header.names), block.roles
    head = set(lines[: block.start])
    is_double_spaced = len(roles) > 5 and set(roles[1::2]) == {Role.BLANK}
    skipped = {Role.COMMENT, Role.BLANK, Role.EMPTY_CELLS}
    if options.keeps_empty_rows:
        skipped -= {Role.EMPTY_CELLS, Role.BLANK if width == 1 and not is_double_spaced else None}
    rows = [
        at
        for at, role in enumerate(roles, block.start)
        if role not in skipped and not (role in TEXTS and lines[at] in head)
    ]
    causes = {Role.SUMMARY: "a summary", Role.TEXT: "text"}
    unread = {at + 1: cause for at in rows if (cause := causes.get(roles[at - block.start]))}
    may_drop_rows = not (options.rows or options.keeps_empty_rows)
    top = _top_without_first_value(lines, block, rows) if may_drop_rows else 0

    def cells_at(at: int) -> list[str]:
        if (found := aligned(lines[at], block)) is None:
            unread.setdefault(at + 1, "the wrong number of cells")
        return found if found and at + 1 not in unread else [""] * width

    step = _CELLS_AT_ONCE // width + 1
    sample = map(cells_at, rows[top :: len(rows) // step + 1])
    marks = _decimal_marks([*zip(*sample, strict=True)], block.separator, options.decimal)
    values = np.empty((len(rows), width))
    texts: list[dict[int, str]] = [{} for _ in marks]
    for start in range(0, len(rows), step):
        batch = rows[start : start + step]
        own = [lines[at] for at in batch]
        if (plain := _plain(own, block.separator, marks)) is not None:
            values[start : start + step] = plain
            continue
        are_read = unread.keys().isdisjoint(at + 1 for at in batch)
        regular = _regular(own, block.separator, width) if are_read else None
        for place, written in enumerate(regular or zip(*map(cells_at, batch), strict=True)):
            column = read_column(written, marks[place])
            values[start : start + step, place] = column.values
            texts[place].update((start + row, text) for row, text in column.texts.items())
    if top and _stands_out(values, top):  # Such rows give each column's dose or gain.
        values[:top] = math.nan
        texts = [{row: text for row, text in own.items() if row >= top} for own in texts]
        unread |= {at + 1: "notes on the columns (see --rows)" for at in rows[:top]}
    if may_drop_rows:
        first = _first_summary(values, rows)
        values[first:] = math.nan
        unread |= {at + 1: "a summary" for at in rows[first:]}
    if not (block.header.lines or options.header == 0):
        refuse_wrapped_series(values)

    def column_at(place: int) -> list[str]:
        return [cells_at(at)[place] for at in rows]

    columns = tuple(
        Column(values[:, at], texts[at], marks[at], source=partial(column_at, at))
        for at in range(width)
    )
    return Table(block.header, columns, np.array(rows) + 1, _left_out(lines, block), unread)


def aligned(line: str, block: Block) -> list[str] | None:
    """One cell for each column, or None if there is no telling which cell is which."""
    found, width = split(line, block.separator), len(block.header.names)
    if len(found) == width:
        return found
    is_short = block.separator == SPACES and 0 < len(found) <= value_places(block.shape)[-1]
    if is_short or overflows(shape_of(line, block.separator), width):
        return None
    return found[:width] + [""] * (width - len(found))


def read_column(column: Sequence[str], mark: str | None) -> Column:
    """Plain numbers are read in one sweep, and any others by each distinct spelling."""
    values = None
    joined = "".join(column)
    if "_" not in joined and (mark != "," or "." not in joined):
        plain = (cell.replace(",", ".") for cell in column) if mark == "," else column
        with suppress(ValueError):
            values = np.fromiter(map(float, plain), float, len(column))
    if values is None:
        known = {cell: cells.read_number(cell, mark) for cell in dict.fromkeys(column)}
        values = np.fromiter(map(known.__getitem__, column), float, len(column))
    values[np.isinf(values)] = math.nan
    is_percent = ["%" in cell for cell in column] if "%" in joined else False
    kept = np.flatnonzero(np.isnan(values) | is_percent).tolist()
    texts = {row: text for row in kept if (text := column[row].strip())}
    return Column(values, texts, mark, source=lambda: column)


def _plain(lines: list[str], separator: str, marks: list[str | None]) -> np.ndarray | None:
    """The lines as a matrix if they hold only plain numbers, which NumPy reads far faster."""
    if "," in marks:
        if separator == "," or "." in marks or any("." in line for line in lines):
            return None
        lines = [line.replace(",", ".") for line in lines]
    with suppress(ValueError), warnings.catch_warnings(action="ignore"):  # of empty lines
        block = np.loadtxt(lines, delimiter=separator.strip(" ") or None, comments=None, ndmin=2)
        if block.shape == (len(lines), len(marks)) and np.isfinite(block).all():
            return block
    return None


def _regular(lines: list[str], separator: str, width: int) -> list[Sequence[str]] | None:
    """The lines' columns in one split, if each has so many cells, and no quotes or vectors."""
    joined = separator.join(lines)
    if separator == SPACES or any(each in joined for each in '"(['):
        return None
    if {line.count(separator) for line in lines} != {width - 1}:
        return None
    found = joined.split(separator)
    return [found[place::width] for place in range(width)]


def _top_without_first_value(lines: Sequence[str], block: Block, rows: list[int]) -> int:
    """How many rows under the names begin with nothing or with a label of their own, if they are
    few and all others begin with a value."""
    place = next(at for at, kind in enumerate(block.shape) if kind != cells.Kind.EMPTY)

    def first_cell(at: int) -> str:
        return "".join(split(lines[at], block.separator)[place : place + 1]).strip()

    def lacks_value(at: int) -> bool:
        return cells.kind_of(first_cell(at)) not in (cells.Kind.VALUE, cells.Kind.GAP)

    top = [*takewhile(lacks_value, rows[: _MOST_SUMMARIES + 1])]
    labels = [*filter(None, map(first_cell, top))]
    is_few = 0 < len(top) <= min(_MOST_SUMMARIES, len(rows) / 4) and len(set(labels)) == len(labels)
    if not (is_few and block.header.lines and len(block.shape) - place > 2):
        return 0
    readings = (at for at in rows[len(top) :] if block.roles[at - block.start] in ROWS)
    return 0 if any(map(lacks_value, readings)) else len(top)


def _stands_out(values: np.ndarray, top: int) -> bool:
    """Whether the top rows hold no number, or leap further than the rows below them ever do."""
    steps = np.nan_to_num(np.abs(np.diff(values, axis=0)))
    is_far = steps[:top] > _LEAP * steps[top:].max(axis=0)
    return bool(is_far.any() or np.isnan(values[:top]).all())


def _first_summary(values: np.ndarray, lines: list[int]) -> int:
    """Where unlabelled summaries begin: at the sums of all above, or their means after a blank."""
    for row in range(max(len(values) - _MOST_SUMMARIES, _MOST_SUMMARIES), len(values)):
        with np.errstate(all="ignore"):
            sums = np.nansum(values[:row], axis=0) / values[row]
            means = sums / np.count_nonzero(~np.isnan(values[:row]), axis=0)
        is_apart = lines[row] > lines[row - 1] + 1
        if _are_ones(sums) or (is_apart and _are_ones(means)):
            return row
    return len(values)


def _are_ones(ratios: np.ndarray) -> bool:
    return len(known := ratios[np.isfinite(ratios)]) > 1 and np.allclose(known, 1, rtol=1e-3)


def _decimal_marks(
    columns: list[Sequence[str]], separator: str, decimal: str | None
) -> list[str | None]:
    own = [decimal or cells.decimal_mark(column) for column in columns]
    common = max(".,", key=own.count) if any(own) else None
    # Semicolons hint at a decimal comma, and then 987 beside 1.234 may be one thousand more.
    if common is None and separator == ";":
        for column in columns:
            pointed = [cell for cell in column if "." in cell and cells.readings(cell)]
            if pointed and any(re.fullmatch(r"\s*-?\d{2,3}\s*", cell) for cell in column):
                raise cells.ambiguous_number(pointed[0])
    return [mark or common for mark in own]


def _left_out(lines: Sequence[str], block: Block) -> tuple[str, ...]:
    def filled(start: int, end: int) -> list[int]:
        indices = (at for at in range(start, end) if at not in block.header.lines)
        return [at + 1 for at in indices if lines[at].strip(" \t,;|")]

    remarks = []
    for where, found in ("above", filled(0, block.start)), ("below", filled(block.end, len(lines))):
        if found:
            span = f"lines {found[0]}-{found[-1]}" if found[1:] else f"line {found[0]}"
            why = block.header.why_unnamed if where == "above" else ""
            remarks.append(f"{span}, {where} the table" + (why and f": {why}"))
    if comments := block.roles.count(Role.COMMENT):
        remarks.append(f"{counted(comments, 'comment line')} within it")
    return tuple(remarks)
