"""Dates and clock times, as the time since one of `formula/origins`."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from paratope.errors import InputError
from paratope.formula.origins import IN_MINUTES, IN_SECONDS, SECONDS, unit_of

_CLOCK = re.compile(
    r"(?:(\d+)(?: days?,? |\.(?=.*:.*:)))?(\d+):([0-5]\d)(?::([0-5]\d))?([.,]\d+)? ?([ap]m)?", re.I
)
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH, _YEAR = rf"(?:{'|'.join(_MONTHS)})[a-z]*\.?", r"(?:\d\d){1,2}"
_DATE = re.compile(
    rf"(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]{_YEAR}|\d{{4}}[-/][01]\d|[01]?\d/\d{{4}}"
    rf"|(?:\d\d?\.?[-/ ])?{_MONTH}[-/ ](?:\d\d?,? )?{_YEAR}|\d{{4}}[-/ ]{_MONTH}(?:[-/ ]\d\d?)?)"
    r"(?:(?:,? +|T)(\d\d?:\d\d[\w:.,+ -]*))?",
    re.I,
)
_LAST_YEAR = 2049  # that two digits can mean, as in Excel
_DAY = SECONDS["day"]


def is_date(cell: str) -> bool:
    return bool(_DATE.fullmatch(cell))


def is_clock(cell: str) -> bool:
    return bool(_CLOCK.fullmatch(cell))


def since(origin: str) -> str:
    """Such as "days since 2024-02-01". Whether 1:30 is h:mm or m:ss, it is read as 90."""
    words = f"{unit_of(origin)}s since {origin}"
    return f"{words} (or seconds, if it is m:ss)" if origin == IN_MINUTES else words


def elapsed(
    texts: Sequence[str], origin: str, order: str | None = None, near: float = 0
) -> np.ndarray:
    """The time since an origin. A two-digit year is the one nearest to `near` days after it."""
    if unit_of(origin) != "day":
        return read_clocks(texts, origin)
    return days_since(origin, read_dates(texts, order, int(origin[:4]) + round(near / 365)))


def clock_origin(texts: Sequence[str]) -> str:
    matches = filter(None, map(_CLOCK.fullmatch, texts))
    return IN_SECONDS if any(match[4] or match[5] for match in matches) else IN_MINUTES


def read_clocks(texts: Sequence[str], origin: str, after: float = 0.0) -> np.ndarray:
    """NaN for what is no clock time. Times of day that are in order, from `after` on, count on
    past midnight."""
    size = SECONDS[unit_of(origin)]
    days, start = divmod(after * size, _DAY)
    seconds = np.array([_seconds(text) for text in texts])
    known = ~np.isnan(seconds)
    steps = np.diff(seconds[known], prepend=start)
    midnights = steps < -_DAY / 2
    if (seconds[known] < _DAY).all() and (after or (midnights | (steps >= 0)).all()):
        seconds[known] += _DAY * (days + np.cumsum(midnights))
    return seconds / size


def _seconds(text: str) -> float:
    if not (match := _CLOCK.fullmatch(text)):
        return np.nan
    days, hours, minutes, seconds, fraction = (
        float(part.replace(",", ".")) for part in match.groups("0")[:5]
    )
    if match[5] and not match[4]:  # 1:30.5
        hours, minutes, seconds = 0, hours, minutes
    if match[6]:
        hours = hours % 12 + (12 if match[6].lower() == "pm" else 0)
    return days * _DAY + hours * 3600 + minutes * 60 + seconds + fraction


def read_dates(
    texts: Sequence[str], order: str | None = None, near: int | None = None
) -> np.ndarray:
    """Moments as datetime64, with NaT for what is no date. Time zones are converted to UTC.

    A year of two digits is the one nearest to the year `near`, by default the column's middle.
    """
    import pandas as pd

    matches = [_DATE.fullmatch(text.strip()) for text in texts]
    dates = [*dict.fromkeys(match[1] for match in matches if match)]
    order = order or date_order(dates) or "dmy"
    days = {date: day for date in dates if (day := _day(date, order))}
    if near is None:
        _refuse_days_without_year(dates)
        near = _middle_year({int(year) for year, _, _ in days.values() if len(year) == 2})

    def in_full(year: str, month: int, day: int) -> str:
        century = 100 * round((near - int(year)) / 100) if len(year) == 2 else 0
        return f"{century + int(year):04}-{month:02}-{day:02}"

    spelled = [
        f"{in_full(*days[match[1]])} {match[2] or ''}" if match and match[1] in days else ""
        for match in matches
    ]
    return as_moments(pd.to_datetime(spelled, format="mixed", errors="coerce", utc=True))


def date_order(texts: Sequence[str]) -> str | None:
    """The one order of day, month and year in which the most dates exist; None if all agree."""
    dates = [match[1] for match in map(_DATE.fullmatch, texts) if match]
    dates = [date for date in dates if re.fullmatch(r"\d\d?\W\d\d?\W\d+", date)]
    readings = {order: [_day(date, order) for date in dates] for order in ("dmy", "mdy", "ymd")}
    if any("." in date for date in dates):
        del readings["mdy"]
    # With slashes or points the year is last, unless the first field is steadier than the last.
    steadiness = [len({re.split(r"\W", date)[at] for date in dates}) for at in (0, 2)]
    if (
        not any("-" in date for date in dates)
        and steadiness[0] >= steadiness[1]
        and all(any(days) for days in zip(*[*readings.values()][:-1], strict=True))
    ):
        del readings["ymd"]
    best = min(readings, key=lambda order: readings[order].count(None))
    for other in readings.values():
        for date, one, another in zip(dates, readings[best], other, strict=True):
            if one != another and other.count(None) == readings[best].count(None):
                raise InputError(
                    f"The date {date} is ambiguous: what comes first? "
                    "Say so with --day-first or --month-first, or with --year-first."
                )
    return None if readings[best] == readings["dmy"] == readings.get("mdy") else best


def _day(date: str, order: str) -> tuple[str, int, int] | None:
    """The year as written, the month and the day."""
    fields = re.findall(r"\d+|[a-z]+", date.lower())
    if len(fields[0]) == 4 and fields[0].isdigit():
        order = "ymd"
    elif len(fields) == 2 or fields[0].isalpha():
        order = "mdy" if len(fields) == 3 else "my"
    elif fields[1].isalpha() and (order == "mdy" or len(fields[2]) == 4):
        order = "dmy"
    year, month, day = (dict(zip(order, fields, strict=False)).get(key, "1") for key in "ymd")
    number = int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1
    exists = len(year) in (2, 4) and 1 <= number <= 12 and 1 <= int(day) <= 31
    return (year, number, int(day)) if exists else None


def _middle_year(years: set[int]) -> int:
    """Two-digit years run on from their longest gap, so that 65 to 75 stay in one century."""
    ordered = sorted(years) or [0]
    gaps = np.diff([*ordered, ordered[0] + 100])
    last = _LAST_YEAR - (_LAST_YEAR - ordered[gaps.argmax()]) % 100
    return last - int(100 - gaps.max()) // 2


def _refuse_days_without_year(dates: Sequence[str]) -> None:
    """Jan-23, Feb-23 are months. Jan-23, Jan-24, Jan-25 may be days."""
    pairs = [re.split(r"\W+", date) for date in dates if re.fullmatch(r"[^\d]+\d\d", date)]
    months, numbers = {pair[0] for pair in pairs}, {int(pair[-1]) for pair in pairs}
    if len(months) < len(numbers) and max(numbers) <= 31 and len(pairs) < 4 * len(numbers):
        raise InputError(f"Is {dates[0]} a day or a month? Write the year with four digits.")


def as_moments(values: Any) -> np.ndarray:
    import pandas as pd

    moments = pd.DatetimeIndex(pd.to_datetime(values, utc=True))
    return moments.tz_localize(None).to_numpy(dtype="datetime64[us]")


def origin_of(moments: np.ndarray) -> str:
    """The first day, as an ISO date."""
    known = moments[~np.isnat(moments)]
    return str(known.min().astype("datetime64[D]")) if known.size else "1970-01-01"


def days_since(origin: str, moments: np.ndarray) -> np.ndarray:
    return (moments - np.datetime64(origin)) / np.timedelta64(1, "D")
