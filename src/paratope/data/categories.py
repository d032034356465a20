"""Which columns are categories, and the codes that stand for their levels."""

import math
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np

from paratope.data.cells import Kind, differ_in_spelling, kind_of, plainly
from paratope.data.frames import as_objects
from paratope.data.table import Column
from paratope.errors import InputError
from paratope.formula.levels import MOST_LEVELS, TRUTHS, Category, Level, number_of
from paratope.wording import listed

UNSEEN = -1.0  # the code of a text that is no level
_MOST_GAPS = 0.05  # A column of text with more holds remarks, and is not worth the rows it loses.
# Among texts, other gaps are levels: NA is North America, and None or - a common treatment.
_NO_LEVEL = re.compile(r"n/a|N/A|n\.[ad]\.|nan|NaN|null|NULL|#\D.*|[?.]+")
_LABELS = re.compile(
    r"(?<![a-z])(id|batch|lot|run|group|subject|patient|sample|site|plot|block|tree|unit|machine|"
    r"operator|material|type|class|animal|specimen|sensor|station|experiment|trial|series|seed)"
    r"(?![a-z])"
)


class _Numeral(str):
    """A number as a file spells it. It is that number, unless it stands among texts, or beside
    another spelling of itself, as 1.10 may beside 1.1."""


def as_levels(values: Any) -> list[Level | None]:
    """A column of any library as Python's numbers, truth values and texts; None for a gap."""
    import pandas as pd

    objects = np.atleast_1d(np.asarray(as_objects(values), dtype=object)).ravel()
    return [
        None if is_gap else _level(v) for v, is_gap in zip(objects, pd.isna(objects), strict=True)
    ]


def _level(value: Any) -> Level | None:
    value = value.item() if isinstance(value, np.number | np.bool_) else value
    if isinstance(value, float):
        return None if not math.isfinite(value) else int(value) if value.is_integer() else value
    if isinstance(value, int | _Numeral):
        return value
    return unicodedata.normalize("NFC", str(value).strip()) or None


def written_levels(column: Column, missing: Collection[str] = ()) -> list[Level | None]:
    """Those of a file's column; None for a gap, and for the cells that are `missing`."""
    known = {text: TRUTHS.get(text.casefold(), _level(text)) for text in {*column.texts.values()}}
    words = [t for t, level in known.items() if isinstance(level, str) and kind_of(t) != Kind.GAP]
    has_values = bool in map(type, known.values()) or not np.isnan(column.values).all()
    for text in known:
        is_dose = text.casefold() == "none" or text[0] in "<>"
        is_gap = has_values and not (words or is_dose) and kind_of(text) == Kind.GAP
        if is_gap or text in missing or _NO_LEVEL.fullmatch(text):
            known[text] = None
    written, values = column.texts | column.numerals(), column.values.tolist()
    texts = [
        written.get(row) or ("" if math.isnan(value) else str(_level(value)))
        for row, value in enumerate(values)
    ]
    for text in set(texts) - set(known):
        known[text] = _Numeral(text) if text and text not in missing else None
    return [known[text] for text in texts]


def category_of(name: str, levels: Sequence[Level | None]) -> Category:
    """It warns of levels that differ only in case, or in how a number is spelled."""
    distinct: set[Any] = set(levels) - {None}
    numbers = {level: number_of(level) for level in distinct}
    is_text = any(
        (isinstance(level, str) and not isinstance(level, _Numeral)) or abs(number) > 2**53
        for level, number in numbers.items()
    )
    if is_text or differ_in_spelling(v for v in distinct if isinstance(v, _Numeral)):
        distinct = set(map(str, distinct))
    else:
        distinct = {_level(numbers[v]) if isinstance(v, _Numeral) else v for v in distinct}
    if not 0 < len(distinct) <= MOST_LEVELS:
        raise InputError(
            f"A category has 1 to {MOST_LEVELS:,} levels, and {name!r} has {len(distinct):,}."
        )
    if alike := [group for group in _alike(sorted(distinct)).values() if len(group) > 1]:
        groups = "; ".join(listed(group, 4) for group in alike[:3])
        message = f"These are different levels of {name!r}, though only case or spelling differs"
        warnings.warn(f"{message}: {groups}.", stacklevel=2)
    return Category(tuple(sorted(distinct)))


def codes_of(category: Category, levels: Sequence[Level | None]) -> np.ndarray:
    """NaN for a gap. A text is a level only in that level's case; 7, "7" and "7.0" are alike."""
    exact = dict(zip(map(str, category.levels), category.codes.tolist(), strict=True))
    exact = {str(_level(text)): code for text, code in exact.items()} | exact
    alike = _alike(category.levels)
    other = UNSEEN if category.is_text else min(UNSEEN, 2 * category.codes[0] - 1)

    def code(level: Level | None) -> float:
        if level is None:
            return math.nan
        number, near = number_of(level), alike.get(_loosely(level), [])
        if not category.is_text:
            return other if math.isnan(number) else number
        if len(near) > 1 and not isinstance(level, str):
            raise InputError(f"{level} could be the levels {listed(near)}. Give it as text.")
        if str(level) in exact or not near:
            return exact.get(str(level), other)
        if math.isnan(number) or len(near) > 1:
            warnings.warn(f"{level!r} is a new level, and is not {listed(near)}.", stacklevel=2)
            return other
        # Spreadsheets, and models saved by 0.2.0, write 007 as 7.
        if isinstance(level, str) and plainly(level).casefold() != plainly(near[0]).casefold():
            warnings.warn(f"{level!r} is taken as the level {near[0]!r}.", stacklevel=2)
        return exact[near[0]]

    known = {level: code(level) for level in set(levels)}
    return np.array([known[level] for level in levels], dtype=float)


def _loosely(level: Level) -> str | float:
    number, text = number_of(level), unicodedata.normalize("NFKC", str(level))
    return number if abs(number) <= 2**53 else " ".join(text.casefold().split())


def _alike(levels: Iterable[Level]) -> dict[str | float, list[str]]:
    groups: dict[str | float, list[str]] = {}
    for level in levels:
        groups.setdefault(_loosely(level), []).append(str(level))
    return groups


def repeats(levels: Sequence[Level | None]) -> bool:
    """Whether they sort rows into groups, and do not name each one."""
    given = [level for level in levels if level is not None]
    return len(set(given)) <= 0.5 * len(given)


def is_category(values: np.ndarray) -> bool:
    """Whether a caller's column is one without being named so."""
    if values.ndim != 1 or values.dtype.kind not in "OUT":
        return values.ndim == 1 and values.dtype == bool
    levels = [level for level in as_levels(values) if level is not None]
    counts = Counter(levels)
    words = sum(
        n for v, n in counts.items() if str(v).casefold() in TRUTHS or math.isnan(number_of(v))
    )
    return 2 * words > len(levels) and repeats(levels)


def is_written_category(column: Column) -> bool:
    if column.kind != "text":
        return False
    levels = written_levels(column)
    is_full = levels.count(None) <= _MOST_GAPS * len(levels)
    words = [level for level in levels if kind_of(str(level)) != Kind.GAP]  # and no dashes
    return is_full and repeats(words) and 1 < len(set(levels) - {None}) <= MOST_LEVELS


def looks_numbered(name: str, values: np.ndarray) -> bool:
    """Whether a column of numbers seems to number groups, by its name or by its runs of rows."""
    levels = np.unique(values)
    if (values % 1).any() or not 1 < len(levels) <= min(len(values) / 3, MOST_LEVELS):
        return False
    counts_up = len(levels) > 2 and levels[0] in (0, 1) and np.ptp(levels) == len(levels) - 1
    comes_in_runs = np.count_nonzero(np.diff(values)) == len(levels) - 1
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()
    return bool(_LABELS.search(words) or (counts_up and comes_in_runs))
