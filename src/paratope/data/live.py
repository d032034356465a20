"""Reading a table one row at a time, from a file or a pipe that may still be written to."""

import io
import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np

from paratope.data.files import BINARY, MAX_LINE_LENGTH, blaming, check_line, encoding_of, table_in
from paratope.data.options import ReadOptions
from paratope.data.rows import Chosen, RowReader, choose, read_opening
from paratope.data.table import MAX_BYTES, Table
from paratope.errors import InputError
from paratope.saving.files import read_to_end, trying_to

_POLL_SECONDS = 0.2


@dataclass(frozen=True)
class Wanted:
    """What the user said about the table."""

    target: str | None = None
    inputs: Sequence[str] = ()
    options: ReadOptions = field(default_factory=ReadOptions)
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
            if wanted.options.sheet is None and not data.peek().startswith(BINARY):
                feed = _from_lines(_lines(data), wanted, is_live=follow or not is_file(path))
            elif follow:
                raise InputError("--follow is for text files.")
            else:
                whole = read_to_end(data, "It", MAX_BYTES)
                feed = _from_table(table_in(whole, wanted.options), wanted)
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
        while not (size := self._file.readinto1(buffer)) and self._may_grow():
            time.sleep(_POLL_SECONDS)
        return size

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


def _feed(chosen: Chosen, rows: Iterator[Sequence[float]]) -> Feed:
    return Feed(chosen.names, chosen.target_name, chosen.origins, chosen.left_out, rows)


def _from_table(table: Table, wanted: Wanted) -> Feed:
    chosen = choose(table, wanted.options, wanted.target, wanted.inputs, wanted.origins)
    return _feed(chosen, map(np.ndarray.tolist, chosen.rows))


def _from_lines(lines: Iterator[str], wanted: Wanted, is_live: bool) -> Feed:
    opening = read_opening(lines, wanted.options, is_live)
    reader = RowReader(opening, wanted.options, wanted.target, wanted.inputs, wanted.origins)
    return _feed(reader.chosen, filter(None, map(reader.read, chain(opening, lines), count(1))))
