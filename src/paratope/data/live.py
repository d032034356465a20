"""Reading a table one row at a time, from a file or a pipe that may still be written to."""

import io
import re
import sys
import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from paratope.data.files import BINARY, MAX_LINE_LENGTH, blaming, check_line, encoding_of, table_in
from paratope.data.growing import FollowedLog, open_shared
from paratope.data.packed import refuse_packed_format
from paratope.data.rows import Chosen, RowReader, Wanted, choose, read_opening
from paratope.data.table import MAX_BYTES, Table
from paratope.errors import InputError
from paratope.saving.files import read_to_end, trying_to

_NUMBER = re.compile(r"-?\d+\.?\d*(?:[eE][-+]?\d+)?")


class Row(NamedTuple):
    values: Sequence[float]  # the inputs and then the target, with NaN for a gap
    key: int  # a hash of all its numbers, whichever columns are used


@dataclass(frozen=True)
class Feed:
    chosen: Chosen
    head: Sequence[str]
    rows: Iterator[Row]


class ReplacedEarly(Exception):
    """A followed log gave way to another before it held a table."""


@contextmanager
def open_feed(path: str, wanted: Wanted, follow: bool = False) -> Iterator[Feed]:
    """The path `-` is standard input. With `follow`, the rows end only if the file is replaced."""
    with trying_to("read", path):
        file = sys.stdin.buffer if path == "-" else open_shared(Path(path))
    with file:
        raw: Any = getattr(file, "raw", file)  # It hands over whatever has come, without waiting.
        data = io.BufferedReader(FollowedLog(raw, Path(path)) if follow else raw, 2**16)
        with blaming(path):
            if wanted.options.sheet is None and not data.peek().startswith(BINARY):
                refuse_packed_format(data.peek())
                lines = _Lines(data, wanted.options.encoding, wanted.whole_lines or follow)
                feed = _from_lines(lines, wanted, follow, is_live=follow or not is_file(path))
            elif follow:
                raise InputError("--follow is for text files.")
            else:
                whole = read_to_end(data, "It", MAX_BYTES)
                feed = _from_table(table_in(whole, wanted.options), wanted)
        yield feed


def is_file(path: str) -> bool:
    """As against a pipe."""
    return path != "-" and Path(path).is_file()


class _Lines(Iterator[str]):
    """Ctrl-C first ends the lines, so that those which wait for a layout are not lost."""

    def __init__(self, data: Any, encoding: str | None, only_whole: bool) -> None:
        head = data.peek().rstrip(bytes(range(128, 256)))  # Its last character may be cut in two.
        self._text = io.TextIOWrapper(data, encoding or encoding_of(head), errors="replace")
        self._only_whole = only_whole
        self.has_ended = self.is_interrupted = False

    def __next__(self) -> str:
        try:
            line = "" if self.has_ended else self._text.readline(MAX_LINE_LENGTH + 1)
        except KeyboardInterrupt:
            line, self.is_interrupted = "", True
        except UnicodeError as error:  # UTF-16 with no byte order mark
            raise InputError(f"The text is not in that encoding: {error}.") from error
        check_line(line)
        if self._only_whole and line.strip() and not line.endswith("\n"):
            message = f"The last line, {line!r:.60}, has no end yet, and is left until it has."
            warnings.warn(message, stacklevel=2)
            line = ""
        if not line:
            self.has_ended = True
            raise StopIteration
        return line

    def pass_on_interrupt(self) -> None:
        if self.is_interrupted:
            raise KeyboardInterrupt


def _from_table(table: Table, wanted: Wanted) -> Feed:
    chosen = choose(table, wanted)
    lines = map(" ".join, zip(*(column.written() for column in table.columns), strict=True))
    return Feed(chosen, (), map(Row, map(np.ndarray.tolist, chosen.rows), map(_key, lines)))


def _from_lines(lines: _Lines, wanted: Wanted, follow: bool, is_live: bool) -> Feed:
    opening = read_opening(lines, wanted.options, is_live)
    try:
        opening, reader = _with_reader(opening, wanted)
    except InputError as error:
        lines.pass_on_interrupt()
        if follow and lines.has_ended:
            raise ReplacedEarly from error
        raise

    def rows() -> Iterator[Row]:
        for number, line in enumerate(chain(opening, lines), 1):
            if values := reader.read(line, number):
                yield Row(values, _key(line))
        lines.pass_on_interrupt()

    return Feed(reader.chosen, opening[: reader.start], rows())


def _with_reader(opening: list[str], wanted: Wanted) -> tuple[list[str], RowReader]:
    try:
        return opening, RowReader(opening, wanted)
    except InputError:
        # A log that was cut goes on without names. One that has other names stays an error.
        if not wanted.head or RowReader(opening, Wanted(options=wanted.options)).start:
            raise
    return [*wanted.head, *opening], RowReader([*wanted.head, *opening], wanted)


def _key(line: str) -> int:
    """Of the numbers, not of their spelling: a program that writes a log anew may change that."""
    return zlib.crc32(np.array([*map(float, _NUMBER.findall(line))], "<f8").tobytes())
