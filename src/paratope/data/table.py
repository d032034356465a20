"""A table as it was read: every column and row, with whatever was no number kept as text."""

import math
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Literal

import numpy as np

from paratope.data import cells
from paratope.data.dialect import Layout
from paratope.data.header import Header, Row
from paratope.errors import InputError
from paratope.wording import counted

MAX_BYTES = 512 * 2**20  # of a file, packed or unpacked
_CELLS_AT_ONCE = 20_000
MOST_SUMMARIES = 3  # rows at the end of a table


@dataclass(frozen=True)
class Column:
    values: np.ndarray  # NaN where a cell holds no finite number
    texts: dict[int, str]  # what those cells do hold, by row, unless they are empty

    @cached_property
    def kind(self) -> Literal["numbers", "dates", "text", "empty"]:
        numbers = len(self.values) - int(np.isnan(self.values).sum())
        counts = Counter(self.texts.values())
        words = sum(count for text, count in counts.items() if not cells.is_gap(text))
        if numbers >= words:
            return "numbers" if numbers else "empty"
        dates = sum(count for text, count in counts.items() if cells.is_date(text))
        return "dates" if 2 * dates > words else "text"


@dataclass(frozen=True)
class Table:
    header: Header
    columns: tuple[Column, ...]
    lines: np.ndarray  # each row's line in the file
    remarks: tuple[str, ...] = ()  # on what was passed over, and why
    ragged: frozenset[int] = frozenset()  # lines with the wrong number of cells


class TableBuilder:
    """Collects a table in batches, so that its text is never held as cells all at once."""

    def __init__(self, layout: Layout) -> None:
        self.layout, self.width = layout, len(layout.marks)
        self.blocks: list[np.ndarray] = []
        self.texts: list[dict[int, str]] = [{} for _ in range(self.width)]
        self.lines = array("q")
        self.ragged: set[int] = set()
        self.comments = layout.header.skipped

    def add_numbers(self, block: np.ndarray, first_line: int) -> None:
        self.blocks.append(block)
        self.lines.extend(range(first_line, first_line + len(block)))

    def add_rows(self, rows: Iterable[Row]) -> None:
        rows = iter(rows)
        while batch := list(islice(rows, _CELLS_AT_ONCE // self.width)):
            start = len(self.lines)
            records = [record for row in batch if (record := self._record(row))]
            block = np.empty((len(records), self.width))
            for at, written in enumerate(zip(*records, strict=True)):
                column = read_column(written, self.layout.marks[at])
                block[:, at] = column.values
                self.texts[at].update((start + row, text) for row, text in column.texts.items())
            self.blocks.append(block)

    def _record(self, row: Row) -> list[str] | None:
        if not self.layout.is_data(row):
            self.comments += row.line > self.layout.header.last_line
            return None
        self.lines.append(row.line)
        if (record := self.layout.aligned(row)) is None:
            self.ragged.add(row.line)
        return record or [""] * self.width

    def finish(self, remarks: Sequence[str] = ()) -> Table:
        if not self.lines:
            raise InputError("No row of numbers was found.")
        summaries = _summary_rows(self.texts, len(self.lines))
        count = len(self.lines) - summaries
        columns = tuple(
            Column(values, {row: text for row, text in texts.items() if row < count})
            for values, texts in zip(np.vstack(self.blocks)[:count].T, self.texts, strict=True)
        )
        passed = {"title or comment line": self.comments, "summary row": summaries}
        remarks = (*remarks, *(counted(number, what) for what, number in passed.items() if number))
        lines = np.array(self.lines[:count])
        return Table(self.layout.header, columns, lines, remarks, frozenset(self.ragged))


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
    gaps = np.flatnonzero(np.isnan(values)).tolist()
    return Column(values, {row: text for row in gaps if (text := column[row].strip())})


def _summary_rows(texts: list[dict[int, str]], rows: int) -> int:
    """How many of the last rows are labelled as totals or means, unlike any row above them."""
    for labels in texts:
        count = 0
        while count < MOST_SUMMARIES and cells.is_summary(labels.get(rows - 1 - count, "")):
            count += 1
        if 0 < count == sum(map(cells.is_summary, labels.values())) < rows:
            return count
    return 0
