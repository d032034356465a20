"""What one cell of a table holds: a number however it is spelled, a date, a gap, or text."""

import math
import re
from collections.abc import Iterable
from enum import IntEnum, auto
from functools import lru_cache
from itertools import islice

from paratope.data.dates import is_clock, is_date
from paratope.errors import InputError


def _number_pattern(mark: str, groupers: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?P<grouper>[{groupers}])\d{{3}}(?:(?P=grouper)\d{{3}})*)"
    fraction = r"\.\d*" if mark == "." else r",\d+"
    return re.compile(rf"(?:[-+] ?)?(?:{whole}(?:{fraction})?|[{mark}]\d+)(?:e[-+]?\d+|D[-+]\d+)?")


_NUMBER = {".": _number_pattern(".", ", '’"), ",": _number_pattern(",", ". '’")}
_PLAIN = {  # Fortran writes 1.5D+03.
    ".": str.maketrans("D", "e", ", '’"),
    ",": str.maketrans("D,", "e.", ". '’"),
}
_SPELLINGS = str.maketrans("−–－．，\u00a0\u2009\u202fE", "---.,   e")
_ACCOUNTED = re.compile(r"\((.+)\)|(.+)-")
_GAP = re.compile(
    r"[-–—?.*]+|n/a|(?-i:NA|na)|n\.[ad]\.|[-+]?(nan|inf|infinity)|null|none|#[a-z/0-9]+[!?]?"
    r"|[<>] ?[\d.,]+",
    re.I,
)
_SUMMARY = re.compile(
    r"((\w+ )?(sub)?totals?|sum(me|mary)?|(mean|average|avg|median|m(in|ax)imum)( value)?"
    r"|statistics|mittelwert|st(an)?d\w*\W*(dev|err|abw)\w*|variance|coefficient of var\w*)\W*",
    re.I,
)
_STATISTIC = re.compile(
    r"\W*(n|count|min|max|range|r?s[de]m?|std|cv|slope|intercept|r.?[12²])\W*", re.I
)
LONGEST_VALUE = 400

_MOST_VOTES = 300  # for a decimal mark


class Kind(IntEnum):
    VALUE = auto()  # a number, a date or a clock time
    EMPTY = auto()
    GAP = auto()  # a way of saying that there is no value, such as n/a
    TEXT = auto()
    SUMMARY = auto()  # a label such as Total
    STATISTIC = auto()  # one such as Max or SD, which labels a summary only beside those
    NUMBERED = auto()  # such as #12
    COMMENT = auto()  # a whole line


WORDS = frozenset({Kind.TEXT, Kind.SUMMARY, Kind.STATISTIC, Kind.NUMBERED})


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


def plainly(numeral: str) -> str:
    """Without a fraction of zeros, which a spreadsheet adds or drops at will."""
    return re.sub(r"\.0+$", "", numeral)


def differ_in_spelling(numerals: Iterable[str]) -> bool:
    """Whether only their spelling tells some of them apart, as with 1.1 and 1.10."""
    spellings = {plainly(numeral).casefold() for numeral in set(numerals)}
    return len(spellings) > len({f"{float(each):.15g}" for each in spellings})


def ambiguous_number(cell: str) -> InputError:
    found = readings(cell)
    return InputError(
        f"The number {cell.strip()!r} is ambiguous: it is {found['.']:g} with a decimal point and "
        f"{found[',']:g} with a decimal comma. Say which with --decimal point or --decimal comma."
    )


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that most of the cells which can be read only one way call for."""
    marked = (readings(cell) for cell in cells if "." in cell or "," in cell)
    votes = [*islice((next(iter(found)) for found in marked if len(found) == 1), _MOST_VOTES)]
    return max(".,", key=votes.count) if votes else None


@lru_cache(2**16)
def kind_of(cell: str) -> Kind:
    if not (cell := cell.strip()):
        return Kind.EMPTY
    if readings(cell) or is_date(cell) or is_clock(cell):
        return Kind.VALUE
    if _GAP.fullmatch(cell):
        return Kind.NUMBERED if cell[1:].isdigit() and cell[0] == "#" else Kind.GAP
    if _SUMMARY.fullmatch(cell):
        return Kind.SUMMARY
    return Kind.STATISTIC if _STATISTIC.fullmatch(cell) else Kind.TEXT
