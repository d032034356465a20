"""The CSV log: a row for each finished evaluation, on disk before anything else happens."""

import csv
import io
import math
import os
from collections import deque
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from paratope.errors import InputError
from paratope.saving.files import trying_to
from paratope.saving.outputs import lock
from paratope.tracking.tracker import Best
from paratope.tuning.program import Reading

RECENT_ROWS = 1000  # Older rows say little about where the optimum is now.


class LoggedTrial(NamedTuple):
    params: dict[str, Any]
    value: float
    named: dict[str, float]  # Measured constraints and context.


def columns(names: Sequence[str], readings: Sequence[str]) -> list[str]:
    tried, believed = [*names, "value"], [f"best {name}" for name in (*names, "value")]
    status = "tracker status" if "status" in (*names, *readings) else "status"
    return ["evaluation", "finished", "seconds", *tried, *readings, *believed, status, "failure"]


class Log:
    """A log that is open for appending, and locked against a second run."""

    def __init__(
        self,
        path: Path,
        names: Sequence[str],
        readings: Sequence[str] = (),
        choices: Collection[str] = (),
    ) -> None:
        """`choices` names the variables whose values are texts."""
        self.choices = set(choices)
        self.path, self.names, self.readings = path, list(names), list(readings)
        self.columns, self._has_status = columns(names, readings), True
        if taken := [name for name in (*names, *readings) if self.columns.count(name) > 1]:
            raise InputError(f"The log has its own column {taken[0]!r}; rename that variable.")
        self.rows = self.failures = 0
        self.recent: deque[LoggedTrial] = deque(maxlen=RECENT_ROWS)
        with trying_to("write", path):
            self._file = path.open("a+b")
        try:
            lock(self._file, path)
            self._read_back()
        except InputError:
            self.close()
            raise

    def close(self) -> None:
        with suppress(OSError):  # What a full disk did not take has been reported.
            self._file.close()

    def append(
        self, params: dict[str, Any], reading: Reading, best: Best | None, status: str
    ) -> None:
        finished = datetime.now().astimezone().isoformat(timespec="milliseconds")
        value = "" if reading.failure else reading.value
        believed = (
            [*map(_as_cell, best.params.values()), best.value] if best else [""] * (len(params) + 1)
        )
        failure = reading.failure.replace(";", ",")  # Some spreadsheets begin a cell at a ;
        timing = [self.rows + 1, finished, f"{reading.seconds:.3f}"]
        named = [reading.named.get(name, "") for name in self.readings]
        ending = [status, failure] if self._has_status else [failure]
        self._write_row(
            [*timing, *map(_as_cell, params.values()), value, *named, *believed, *ending]
        )
        self._count(LoggedTrial(params, reading.value, reading.named))

    def _count(self, row: LoggedTrial) -> None:
        self.rows += 1
        if math.isnan(row.value):
            self.failures += 1
        self.recent.append(row)

    def _write_row(self, cells: Iterable[Any]) -> None:
        line = io.StringIO()
        csv.writer(line, lineterminator="\n").writerow(cells)
        with trying_to("write", self.path):
            self._file.write(line.getvalue().encode())
            self._file.flush()
            os.fsync(self._file.fileno())

    def _read_back(self) -> None:
        """Take in the rows of an earlier run. No cell holds a line break, so a line is a row."""
        self._file.seek(0)
        if not (line := self._file.readline()):
            self._write_row(self.columns)
            return
        without_status = [*self.columns[:-2], "failure"]  # As 0.1.0 began it.
        if _cells(line) == without_status:
            self.columns, self._has_status = without_status, False
        if _cells(line) != self.columns:
            raise InputError(
                f"{self.path} is not a log of these variables, as Paratope writes it: its first "
                f"line would be {','.join(self.columns)}. Give another --log."
            )
        for number, line in enumerate(self._file, start=2):
            cells = _cells(line)
            if len(cells) < len(self.columns) and not line.endswith(b"\n"):
                # A power cut or a full disk tore the last row. Its trial is still pending.
                self._file.truncate(self._file.tell() - len(line))
                return
            if any(cells):
                self._read_row(number, cells)
        if not line.endswith(b"\n"):
            self._file.write(b'"\n' if line.count(b'"') % 2 else b"\n")

    def _read_row(self, number: int, cells: list[str]) -> None:
        try:
            row = dict(zip(self.columns, cells, strict=True))
            params = {
                name: as_text(row[name]) if name in self.choices else float(row[name])
                for name in self.names
            }
            named = {name: float(row[name]) for name in self.readings if row[name]}
            self._count(LoggedTrial(params, float(row["value"] or "nan"), named))
        except ValueError:
            raise InputError(
                f"Line {number} of {self.path} is damaged. Mend or delete that line."
            ) from None


def _as_cell(value: float | str) -> float | str:
    """An apostrophe keeps a spreadsheet from taking a text such as -O2 for a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@'")) else value


def as_text(cell: str) -> str:
    """The text of a choice, from its cell."""
    return cell.removeprefix("'")


def _cells(line: bytes) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader([line.decode("utf-8-sig", "replace")]))]
    except csv.Error:
        return ["unreadable"]
