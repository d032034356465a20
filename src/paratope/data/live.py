"""Reading a table one row at a time, from a file or a pipe that may still be written to."""

import io
import math
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from paratope.data import dialect
from paratope.data.cells import is_summary, read_number
from paratope.data.dates import day_comes_first, days_since, read_dates
from paratope.data.files import BINARY, MAX_LINE_LENGTH, blaming, check_line, encoding_of, table_in
from paratope.data.header import Row
from paratope.data.selection import choose_columns, numbers, plain_numbers
from paratope.data.table import MAX_BYTES, MOST_SUMMARIES, Table, TableBuilder
from paratope.errors import InputError
from paratope.saving.files import read_to_end, trying_to

_LIVE_SAMPLE = 32  # lines with a digit, to wait for before judging the layout
_POLL_SECONDS = 0.2


@dataclass(frozen=True)
class Wanted:
    """What the user said about the table."""

    target: str | None = None
    inputs: Sequence[str] = ()
    sheet: str | None = None
    decimal: str | None = None
    day_first: bool | None = None
    origins: dict[str, str] = field(default_factory=dict)  # of date columns, if already fixed


@dataclass(frozen=True)
class Feed:
    names: tuple[str, ...]
    target_name: str
    origins: dict[str, str]
    left_out: list[str]  # remarks on the other columns
    rows: Iterator[Sequence[float]]  # the inputs and then the target, with NaN for a gap


@contextmanager
def open_feed(path: str, wanted: Wanted, follow: bool = False) -> Iterator[Feed]:
    """The path `-` is standard input. With `follow`, the rows end only if the file is replaced."""
    with trying_to("read", path):
        file = sys.stdin.buffer if path == "-" else Path(path).open("rb")  # noqa: SIM115
    with file:
        data = io.BufferedReader(_Arrivals(file, Path(path) if follow else None), 2**16)
        with blaming(path):
            if wanted.sheet is None and not data.peek().startswith(BINARY):
                feed = _from_lines(_lines(data), wanted, is_live=follow or not is_file(path))
            elif follow:
                raise InputError("--follow is for text files.")
            else:
                whole = read_to_end(data, "It", MAX_BYTES)
                feed = _from_table(table_in(whole, wanted.sheet, wanted.decimal), wanted)
        yield feed


def is_file(path: str) -> bool:
    """As against a pipe."""
    return path != "-" and Path(path).is_file()


class _Arrivals(io.RawIOBase):
    """Hands over whatever bytes have come, without waiting for a buffer to fill."""

    def __init__(self, file: Any, followed: Path | None) -> None:
        self._file, self._followed = file, followed

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not (count := self._file.readinto1(buffer)) and self._may_grow():
            time.sleep(_POLL_SECONDS)
        return count

    def _may_grow(self) -> bool:
        """Not once a log has been rotated or cut short, and a new one begun."""
        if self._followed is None:
            return False
        try:
            now = self._followed.stat()
        except FileNotFoundError:
            return True
        is_same = os.path.samestat(now, os.fstat(self._file.fileno()))
        return is_same and now.st_size >= self._file.tell()


def _lines(data: Any) -> Iterator[str]:
    head = data.peek().rstrip(bytes(range(128, 256)))  # Its last character may be cut in two.
    text = io.TextIOWrapper(data, encoding_of(head), errors="replace")
    while line := text.readline(MAX_LINE_LENGTH + 1):
        check_line(line)
        yield line


def _from_table(table: Table, wanted: Wanted) -> Feed:
    places, goal, left_out = choose_columns(table, wanted.target, wanted.inputs, may_fill=True)
    origins = dict(wanted.origins)

    def values(place: int) -> np.ndarray:
        if table.columns[place].kind == "empty":
            return table.columns[place].values
        if place == goal:
            return plain_numbers(table, place)
        return numbers(table, place, origins, wanted.day_first)

    *names, target = (table.header.names[place] for place in (*places, goal))
    rows = map(np.ndarray.tolist, np.column_stack([*map(values, places), values(goal)]))
    return Feed(tuple(names), target, origins, left_out, rows)


def _from_lines(lines: Iterator[str], wanted: Wanted, is_live: bool) -> Feed:
    """The first lines settle the layout and the columns, as a table of their own."""
    sample, with_digits = [], 0
    for line in islice(lines, dialect.SAMPLE_ROWS):
        sample.append(line)
        with_digits += any(map(str.isdigit, line))
        if is_live and with_digits >= _LIVE_SAMPLE:
            break
    layout = dialect.detect(sample, wanted.decimal)
    builder = TableBuilder(layout)
    builder.add_rows(dialect.split(sample, str(layout.separator)))
    opening = builder.finish()
    feed = _from_table(opening, wanted)

    def reader(name: str) -> Callable[[list[str]], float]:
        place = layout.header.names.index(name)
        if (origin := feed.origins.get(name)) is None:
            return lambda cells: read_number(cells[place], layout.marks[place])
        day_first = wanted.day_first
        if day_first is None:  # One date alone may be ambiguous, though the sample is not.
            day_first = day_comes_first(opening.columns[place].texts.values())
        return lambda cells: days_since(origin, read_dates([cells[place]], day_first)).item()

    readers = [*map(reader, (*feed.names, feed.target_name))]

    def values(row: Row) -> list[float]:
        if row.cells[-1].endswith("\n"):
            raise dialect.unclosed_quote(row.line)
        cells = layout.aligned(row)
        return [read(cells) if cells else math.nan for read in readers]

    rows = filter(layout.is_data, dialect.split(chain(sample, lines), str(layout.separator)))
    return replace(feed, rows=map(values, _without_summaries(rows)))


def _without_summaries(rows: Iterator[Row]) -> Iterator[Row]:
    """A row labelled Total waits. If data follows it, such labels were never summaries."""
    held: list[Row] = []
    for row in rows:
        if len(held) < MOST_SUMMARIES and any(map(is_summary, row.cells)):
            held.append(row)
        elif held:
            yield from chain(held, [row], rows)
        else:
            yield row
