"""What the user says about a table's file, where the file leaves it open."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    sheet: str | None = None
    encoding: str | None = None  # of a text file
    header: int | None = None  # the line of the names, counting from 1; 0 if there is none
    rows: range | None = None  # the lines of the data, counting from 1
    excluded: Sequence[int] = ()  # lines among those, which the user leaves out
    decimal: str | None = None  # "." or ","
    date_order: str | None = None  # "dmy", "mdy" or "ymd"
    missing: Sequence[str] = ()  # each a code, NAME=CODE, or "none" against the usual codes
    expected: Sequence[str] = ()  # columns that are asked for, which point to their header
    keeps_empty_rows: bool = False  # such as `,,`, for which a prediction is owed too
    scales_percent: bool = True  # 50% is 0.5; models of format version 1 learned it as 50

    @property
    def seeks_usual_codes(self) -> bool:
        return "none" not in map(str.lower, self.missing)
