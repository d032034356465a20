"""Reading a table line by line, for rows that are still arriving."""

import math
import warnings
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from paratope.data import dates
from paratope.data.blocks import find_blocks, find_separator, the_table
from paratope.data.cells import read_number
from paratope.data.codes import USUAL, far_codes, given_numbers
from paratope.data.lines import shape_of, split
from paratope.data.options import ReadOptions
from paratope.data.roles import BLANKS, Role, role_of
from paratope.data.selection import choose_columns, explaining_names
from paratope.data.table import Table, aligned, read_block
from paratope.data.values import from_percent, numbers, plain_numbers, without_codes
from paratope.formula.levels import TRUTHS
from paratope.formula.origins import unit_of

_MOST_OPENING_LINES = 2000
_OPENING_ROWS = 28  # to wait for, before judging the layout of a table that is being written
_RECENT_ROWS = 500  # against which a missing-value code is judged


@dataclass(frozen=True)
class Wanted:
    """What the user said about the table, and what an earlier log settled."""

    target: str | None = None
    inputs: Sequence[str] = ()
    options: ReadOptions = field(default_factory=ReadOptions)
    origins: dict[str, str] = field(default_factory=dict)  # of date columns
    head: Sequence[str] = ()  # the lines above the rows, for a log that was cut and has none
    whole_lines: bool = False  # A last line without its end is left for later.


@dataclass(frozen=True)
class Chosen:
    """The columns that are used, and their numbers: the inputs and then the target."""

    names: tuple[str, ...]
    target_name: str
    origins: dict[str, str]
    left_out: list[str]  # remarks on the other columns and lines
    rows: np.ndarray  # NaN for a gap


def choose(table: Table, wanted: Wanted) -> Chosen:
    """Columns that are empty so far are kept."""
    options, found = wanted.options, dict(wanted.origins)
    table = without_codes(table, options)
    with explaining_names(table):
        places, goal, left_out = choose_columns(table, wanted.target, wanted.inputs, may_fill=True)

    def values(place: int) -> np.ndarray:
        if table.columns[place].kind == "empty":
            return table.columns[place].values
        if place == goal:
            return plain_numbers(table, place, options)
        return numbers(table, place, options, found)

    *names, target = (table.header.names[place] for place in (*places, goal))
    for place in (*places, goal):
        codes, name = table.columns[place].codes, table.header.names[place]
        left_out += [f"the missing-value code {code} in {name!r}" for code in sorted(codes)]
    rows = np.column_stack([*map(values, places), values(goal)])
    return Chosen(tuple(names), target, found, [*left_out, *table.remarks], rows)


def read_opening(lines: Iterator[str], options: ReadOptions, is_live: bool) -> list[str]:
    """Enough lines to judge the layout by. A live source is kept waiting for no more than that."""
    opening: list[str] = []
    first = max(options.header or 0, options.rows.start if options.rows else 0)
    for count, line in enumerate(lines, 1):
        opening.append(line.rstrip("\r\n").replace("\ufeff", ""))
        if count >= first + _MOST_OPENING_LINES:
            break
        if is_live and count >= first + _OPENING_ROWS and count % (1 + count // 32) == 0:
            blocks = find_blocks(opening[:], find_separator(opening, options), options)
            if blocks and blocks[0].size > _OPENING_ROWS:
                break
    return opening


class RowReader:
    """A file's opening settles its layout and its columns. `read` then takes each of its lines."""

    def __init__(self, opening: Sequence[str], wanted: Wanted) -> None:
        self._options = options = wanted.options
        lines = [*opening]
        self._block = the_table(find_blocks(lines, find_separator(lines, options), options))
        self.start = self._block.start  # how many lines stand above the rows
        self._head = set(lines[: self._block.start])
        table = read_block(lines, self._block, options)
        self.chosen = chosen = choose(table, wanted)
        numbered = zip(table.lines.tolist(), chosen.rows.tolist(), strict=True)
        self._opening = dict(numbered)
        self._cells = [
            _CellReader(table, name, options, chosen.origins.get(name), values)
            for name, values in zip((*chosen.names, chosen.target_name), chosen.rows.T, strict=True)
        ]
        self._is_elsewhere = False  # in another table
        self._is_after_text = False

    def read(self, line: str, number: int) -> list[float] | None:
        """The inputs and the target on the line of this number, from 1; None if it is no row."""
        block, line = self._block, line.rstrip("\r\n").replace("\ufeff", "")
        if number <= block.end or number not in (self._options.rows or [number]):
            return self._opening.get(number)
        role = role_of(shape_of(line, block.separator), block.shape, block.separator)
        is_open = not self._options.rows
        if role == Role.NAMES and line in self._head:
            self._is_elsewhere = False
        elif role == Role.NAMES and len(set(split(line, block.separator))) > 1 and is_open:
            self._is_elsewhere = True
            warnings.warn(f"Line {number} begins another table, which is left out.", stacklevel=2)
        if role in (Role.NAMES, Role.LABELLED, Role.TEXT):
            self._is_after_text = True
        elif role in (Role.DATA, Role.STATISTIC, Role.IN_MARGIN):
            self._is_after_text = False
        is_no_row = role in (Role.COMMENT, Role.NAMES, Role.TEXT, *BLANKS) or line in self._head
        if self._is_elsewhere or is_no_row or (role == Role.SUMMARY and is_open):
            return None
        cells = None if role == Role.MISFIT and self._is_after_text else aligned(line, block)
        return [each.read(cells[each.place]) if cells else math.nan for each in self._cells]


class _CellReader:
    """Reads one column's further cells as its opening was read."""

    def __init__(
        self, table: Table, name: str, options: ReadOptions, origin: str | None, read: np.ndarray
    ) -> None:
        self.place = table.header.names.index(name)
        column = table.columns[self.place]
        self._name, self._mark, self._origin, self._options = name, column.mark, origin, options
        self._holds_truths = column.kind != "numbers"
        self._codes = given_numbers(options.missing, table.header.names, self.place)
        if options.seeks_usual_codes:
            self._codes |= far_codes(column.values)
        self._recent = deque(column.values.tolist(), _RECENT_ROWS)
        self._order = origin and (options.date_order or dates.date_order([*column.texts.values()]))
        self._latest = float(np.nan_to_num(read).max())

    def read(self, cell: str) -> float:
        if self._origin:
            return self._time(cell.strip(), self._origin)
        if self._holds_truths and (truth := TRUTHS.get(cell.strip().casefold())) is not None:
            return float(truth)
        value = read_number(cell, self._mark)
        if "%" in cell:
            return from_percent(value, self._options)
        self._recent.append(value)
        is_suspect = self._options.seeks_usual_codes and value in USUAL and value not in self._codes
        if is_suspect and value in far_codes(np.array(self._recent)):
            self._codes.add(value)
            message = f"{value:.10g} in {self._name!r} is left out as a missing-value code."
            warnings.warn(f"{message} See --missing.", stacklevel=2)
        return math.nan if value in self._codes or math.isinf(value) else value

    def _time(self, cell: str, origin: str) -> float:
        if unit_of(origin) == "day":
            return dates.elapsed([cell], origin, self._order, self._latest).item()
        value = dates.read_clocks([cell], origin, after=self._latest).item()
        self._latest = self._latest if math.isnan(value) else value
        return value
