"""Dates as days since an origin."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from paratope.data.cells import is_date
from paratope.errors import InputError

_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2((?:\d\d){1,2})(?!\d)")


def read_dates(texts: Sequence[str], day_first: bool | None = None) -> np.ndarray:
    """Moments as datetime64, with NaT for what is no date. Time zones are converted to UTC."""
    import pandas as pd

    dates = [text.strip() if is_date(text) else "" for text in texts]
    if day_first is None and (day_first := day_comes_first(dates)) is None:
        _refuse_ambiguous(dates)

    def year_first(match: re.Match[str]) -> str:
        day, month = (match[1], match[3]) if day_first else (match[3], match[1])
        century = "" if len(match[4]) == 4 else "19" if match[4] >= "69" else "20"
        return f"{century}{match[4]}-{month:0>2}-{day:0>2}" if int(month) <= 12 else "no date"

    spelled = [
        year_first(match) + date[match.end() :] if (match := _YEAR_LAST.match(date)) else date
        for date in dates
    ]
    return as_moments(pd.to_datetime(spelled, format="mixed", errors="coerce", utc=True))


def day_comes_first(texts: Iterable[str]) -> bool | None:
    """None unless the dates settle it."""
    matches = _with_year_last(texts)
    day_first = any(int(match[1]) > 12 or match[2] == "." for match in matches)
    month_first = any(int(match[3]) > 12 for match in matches)
    return None if day_first == month_first else day_first


def _refuse_ambiguous(dates: Iterable[str]) -> None:
    for match in _with_year_last(dates):
        if int(match[1]) != int(match[3]):
            raise InputError(
                f"The date {match[0]} is ambiguous: does the day or the month come first? "
                "Say which with --day-first or --month-first."
            )


def _with_year_last(texts: Iterable[str]) -> list[re.Match[str]]:
    return [match for text in texts if (match := _YEAR_LAST.match(text)) and is_date(text)]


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
