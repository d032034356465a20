"""The options of every command that reads a table."""

import re
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Annotated

from typer import Argument

from paratope.cli.topics import Topic, flag, option
from paratope.data.options import ReadOptions
from paratope.errors import InputError


class Decimal(StrEnum):
    point = "point"
    comma = "comma"


File = Annotated[
    str, Argument(metavar="FILE", help="CSV, TSV, text, Excel or Parquet; - for standard input.")
]
Target = Annotated[
    str | None,
    option(Topic.COLUMNS, "NAME", "The column to explain. Default: the last one of numbers."),
]
Inputs = Annotated[
    list[str] | None,
    option(Topic.COLUMNS, "A,B", "The columns to use. Default: all others of numbers."),
]
Sheet = Annotated[
    str | None,
    option(Topic.READING, "NAME", "A workbook's sheet. Default: the first with a table."),
]
Encoding = Annotated[
    str | None,
    option(Topic.READING, "NAME", "As in cp1250 or shift_jis. Default: UTF-8, UTF-16 or cp1252."),
]
DecimalMark = Annotated[
    Decimal | None,
    option(Topic.READING, "point|comma", "The decimal mark, where 1,234 could be either."),
]
DayFirst = Annotated[
    bool | None, flag(Topic.READING, "--day-first/--month-first", "How to read 01/02/2024.")
]
YearFirst = Annotated[bool, flag(Topic.READING, "--year-first", "Read 24-01-05 as 5 January 2024.")]
HeaderLine = Annotated[
    int | None, option(Topic.READING, "LINE", "The line of the names, from 1; 0 for none.", min=0)
]
Rows = Annotated[
    str | None, option(Topic.READING, "FIRST-LAST", "The lines of the data, as in 12-80 or 12-.")
]
Exclude = Annotated[
    list[str] | None,
    option(Topic.COLUMNS, "LINES", "Lines of the file to leave out, as in 7,23."),
]
Missing = Annotated[
    list[str] | None,
    option(
        Topic.READING,
        "CODES",
        "More codes that mean no value, as in -1, depth=0 or NA; none keeps even -999.",
    ),
]


@dataclass
class TableOptions:
    file: File
    sheet: Sheet = None
    encoding: Encoding = None
    header: HeaderLine = None
    rows: Rows = None
    decimal: DecimalMark = None
    day_first: DayFirst = None
    year_first: YearFirst = False
    missing: Missing = None
    exclude: Exclude = None

    def reading(self, expected: Sequence[str | None]) -> ReadOptions:
        layout, dates = (self.sheet, self.header, self.rows), (self.day_first, self.year_first)
        found = read_options(*layout, self.decimal, *dates, self.missing, expected, self.encoding)
        return replace(found, excluded=lines_in(self.exclude))


def read_options(
    sheet: str | None,
    header: int | None,
    rows: str | None,
    decimal: Decimal | None,
    day_first: bool | None,
    year_first: bool,
    missing: Sequence[str] | None,
    expected: Sequence[str | None],
    encoding: str | None = None,
) -> ReadOptions:
    """The flags above, in one. `expected` are the names of columns that other flags ask for."""
    if year_first and day_first is not None:
        raise InputError("--year-first excludes --day-first and --month-first.")
    try:
        " ".encode(encoding or "utf-8")
    except (LookupError, ValueError) as error:
        raise InputError(f"--encoding takes a name such as cp1250; not {encoding!r}.") from error
    return ReadOptions(
        sheet=sheet,
        encoding=encoding,
        header=header,
        rows=None if rows is None else _span_in(rows),
        decimal=decimal and {Decimal.point: ".", Decimal.comma: ","}[decimal],
        date_order="ymd" if year_first else {True: "dmy", False: "mdy", None: None}[day_first],
        missing=names_in(missing),
        expected=[name for name in expected if name],
    )


def _span_in(text: str) -> range:
    if match := re.fullmatch(r"\s*(\d{0,12})\s*[-:–]\s*(\d{0,12})\s*", text):
        lines = range(int(match[1] or 1), int(match[2]) + 1 if match[2] else sys.maxsize)
        if lines and lines.start:
            return lines
    raise InputError(f"Write --rows as the first and the last line, as in 12-80; not {text!r}.")


def lines_in(values: Sequence[str] | None) -> tuple[int, ...]:
    words = " ".join(names_in(values)).split()
    if bad := [word for word in words if not re.fullmatch(r"[0-9]{1,12}", word)]:
        raise InputError(f"Write --exclude as numbers of lines, as in 7,23; not {bad[0]!r:.40}.")
    return tuple(sorted({*map(int, words)}))


def names_in(values: Sequence[str] | None, whole: Collection[str] = ()) -> list[str]:
    """The items of an option that may be repeated or hold commas. Names in `whole` are not cut."""
    lists = ([value] if value in whole else value.split(",") for value in values or ())
    return [name.strip() for names in lists for name in names if name.strip()]


def pairs_in(values: Sequence[str] | None, flag: str, example: str) -> dict[str, str]:
    pairs = [item.rpartition("=") for item in names_in(values)]
    for name, _, value in pairs:
        if not name:
            raise InputError(f"Write {flag} as in {flag} {example}, not {value!r}.")
    return {name.strip(): value.strip() for name, _, value in pairs}


def numbers_in(values: Sequence[str] | None, flag: str, example: str) -> dict[str, float]:
    pairs = pairs_in(values, flag, example)
    try:
        return {name: float(value) for name, value in pairs.items()}
    except ValueError as error:
        raise InputError(f"Each {flag} must be a number: {error}.") from error


def bounds_in(values: Sequence[str] | None, flag: str = "--bound") -> dict[str, list[str | None]]:
    pairs = pairs_in(values, flag, "k=0:1")
    if not all(ends.count(":") == 1 for ends in pairs.values()):
        raise InputError(f"Write each {flag} as in k=0:1, or as in k=0: to leave an end open.")
    return {name: [end.strip() or None for end in ends.split(":")] for name, ends in pairs.items()}


def functions_in(definitions: list[str] | None) -> dict[str, str] | None:
    parts = [definition.partition("=") for definition in definitions or ()]
    if not all(sign for _, sign, _ in parts):
        raise InputError('Write each --function as in "gate(z) = 1/(1 + exp(-z))".')
    return {signature.strip(): body for signature, _, body in parts} or None
