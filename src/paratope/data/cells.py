"""What one cell of a table holds: a number however it is spelled, a date, a gap, or text."""

import math
import re
from collections.abc import Iterable

from paratope.errors import InputError


def _number_pattern(mark: str, groupers: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?P<grouper>[{groupers}])\d{{3}}(?:(?P=grouper)\d{{3}})*)"
    fraction = r"\.\d*" if mark == "." else r",\d+"
    return re.compile(rf"[-+]?(?:{whole}(?:{fraction})?|[{mark}]\d+)(?:e[-+]?\d+|D[-+]\d+)?")


_NUMBER = {".": _number_pattern(".", ", '’"), ",": _number_pattern(",", ". '’")}
_PLAIN = {  # Fortran writes 1.5D+03.
    ".": str.maketrans("D", "e", ", '’"),
    ",": str.maketrans("D,", "e.", ". '’"),
}
_SPELLINGS = str.maketrans("−–－．，\u00a0\u2009\u202fE", "---.,   e")
_ACCOUNTED = re.compile(r"\((.+)\)|(.+)-")
_GAP = re.compile(r"|[-–—?.]+|n/?a|n\.a\.|[-+]?(nan|inf|infinity)|null|none|#[a-z/0]+[!?]?", re.I)
_SUMMARY = re.compile(r"\s*(grand )?(totals?|sum|summe|mean|average)\W*", re.I)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d\d){{1,2}}|\d{{4}}-[01]\d"
    rf"|(?:\d\d?\.?[- ])?{_MONTH}[- ](?:\d\d?,? )?(?:\d\d){{1,2}})(?:,?[ T]\d\d?:\d\d[\w:.+ -]*)?",
    re.I,
)
LONGEST_VALUE = 400


def readings(cell: str) -> dict[str, float]:
    """The number in a cell, under each decimal mark with which it is one."""
    if len(cell) > LONGEST_VALUE:
        return {}
    text = cell.translate(_SPELLINGS).strip().strip("$€£% ")
    if accounted := _ACCOUNTED.fullmatch(text):  # (5) and 5- both mean -5
        text = "-" + (accounted[1] or accounted[2])
    found = {
        mark: float(text.translate(_PLAIN[mark]))
        for mark, pattern in _NUMBER.items()
        if pattern.fullmatch(text)
    }
    if len(found) == 2 and re.search("[.,].*e", text):  # 1.234e5 has no thousands set apart.
        del found["," if "." in text else "."]
    return found


def read_number(cell: str, mark: str | None) -> float:
    """The cell's number or NaN, given its column's decimal mark if that is known."""
    found = readings(cell)
    if mark is not None:
        return found.get(mark, math.nan)
    if "," in cell and len(found) == 2:
        raise ambiguous_number(cell)
    return next(iter(found.values()), math.nan)


def ambiguous_number(cell: str) -> InputError:
    found = readings(cell)
    return InputError(
        f"The number {cell.strip()!r} is ambiguous: it is {found['.']:g} with a decimal point and "
        f"{found[',']:g} with a decimal comma. Say which with --decimal point or --decimal comma."
    )


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that most of the cells which can be read only one way call for."""
    votes = [next(iter(found)) for found in map(readings, cells) if len(found) == 1]
    return max(".,", key=votes.count) if votes else None


def is_gap(cell: str) -> bool:
    """Empty, or a way of saying so, such as `n/a` or `#DIV/0!`."""
    return bool(_GAP.fullmatch(cell.strip()))


def is_summary(cell: str) -> bool:
    """The label of a row of totals or means."""
    return bool(_SUMMARY.fullmatch(cell))


def is_date(cell: str) -> bool:
    return bool(_DATE.fullmatch(cell.strip()))


def is_value(cell: str) -> bool:
    return bool(readings(cell)) or is_date(cell)
