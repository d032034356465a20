"""Which columns are categories, and the codes that stand for their levels."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from paratope.data import cells
from paratope.data.table import Column
from paratope.errors import InputError
from paratope.formula.levels import MOST_LEVELS, Category, Level

UNSEEN = -1.0  # the code of a text that is no level
_TRUTHS = {"true": True, "false": False}
_MOST_GAPS = 0.05  # A column of text with more holds remarks, and is not worth the rows it loses.
_LABELS = re.compile(
    r"(?<![a-z])(id|batch|lot|run|group|subject|patient|sample|site|plot|block|tree|unit|machine|"
    r"operator|material|type|class|animal|specimen|sensor|station|experiment|trial|series|seed)"
    r"(?![a-z])"
)


def as_levels(values: Any) -> list[Level | None]:
    """Python's own numbers, truth values and texts; None where a value is missing."""
    import pandas as pd

    objects = np.atleast_1d(np.asarray(values, dtype=object)).ravel()
    return [
        None if is_gap else _level(v) for v, is_gap in zip(objects, pd.isna(objects), strict=True)
    ]


def _level(value: Any) -> Level | None:
    value = value.item() if isinstance(value, np.number | np.bool_) else value
    if isinstance(value, float):
        return None if math.isinf(value) else int(value) if value.is_integer() else value
    return value if isinstance(value, int) else str(value).strip() or None


def written_levels(column: Column) -> list[Level | None]:
    """Those of a file's column. "None" is a common treatment, and so no gap."""
    known = {text: _written_level(text) for text in {*column.texts.values()}}
    return [
        known[column.texts[row]] if row in column.texts else None if math.isnan(v) else _level(v)
        for row, v in enumerate(column.values.tolist())
    ]


def _written_level(text: str) -> Level | None:
    is_gap = cells.kind_of(text) in "- " and text.casefold() != "none" and text[:1] not in "<>"
    return None if is_gap else _TRUTHS.get(text.casefold(), text)


def category_of(name: str, levels: Sequence[Level | None]) -> Category:
    distinct: set[Any] = set(levels) - {None}
    if any(isinstance(level, str) or abs(level) > 2**53 for level in distinct):
        distinct = set(map(str, distinct))
    if not 0 < len(distinct) <= MOST_LEVELS:
        raise InputError(
            f"A category has 1 to {MOST_LEVELS:,} levels, and {name!r} has {len(distinct):,}."
        )
    return Category(tuple(sorted(distinct)))


def codes_of(category: Category, levels: Sequence[Level | None]) -> np.ndarray:
    """NaN for a gap. A level that differs only in case, or as "7" does from 7, is the same."""
    exact = dict(zip(map(str, category.levels), category.codes.tolist(), strict=True))
    keys = Counter(map(_loosely, category.levels))
    loose = {key: exact[str(v)] for v in category.levels if keys[key := _loosely(v)] == 1}
    other = UNSEEN if category.is_text else min(UNSEEN, 2 * category.codes[0] - 1)

    def code(level: Level | None) -> float:
        if level is None:
            return math.nan
        key = _loosely(level)
        unseen = key if isinstance(key, float) and not category.is_text else other
        return exact.get(str(level), loose.get(key, unseen))

    known = {level: code(level) for level in set(levels)}
    return np.array([known[level] for level in levels], dtype=float)


def _loosely(level: Level) -> str | float:
    text = str(level).casefold()
    try:
        return number if math.isfinite(number := float(_TRUTHS.get(text, text))) else text
    except ValueError:
        return text


def repeats(levels: Sequence[Level | None]) -> bool:
    """Whether they sort rows into groups, and do not name each one."""
    given = [level for level in levels if level is not None]
    return len(set(given)) <= 0.5 * len(given)


def is_category(values: Any) -> bool:
    """Whether a caller's column is one without being named so."""
    dtype = getattr(values, "dtype", None)
    if str(dtype) in ("category", "bool", "boolean"):
        return True
    if getattr(dtype, "kind", "O") not in "OUT" or (dtype is None and np.ndim(values) != 1):
        return False
    levels = [level for level in as_levels(values) if level is not None]
    counts = Counter(levels)
    words = sum(
        n
        for v, n in counts.items()
        if isinstance(v, bool) or isinstance(_loosely(v), str) or v in _TRUTHS
    )
    return 2 * words > len(levels) and repeats(levels)


def is_written_category(column: Column) -> bool:
    if column.kind != "text":
        return False
    levels = written_levels(column)
    is_full = levels.count(None) <= _MOST_GAPS * len(levels)
    return is_full and repeats(levels) and 1 < len(set(levels) - {None}) <= MOST_LEVELS


def looks_numbered(name: str, values: np.ndarray) -> bool:
    """Whether a column of numbers seems to number groups, by its name or by its runs of rows."""
    levels = np.unique(values)
    if (values % 1).any() or not 1 < len(levels) <= min(len(values) / 3, MOST_LEVELS):
        return False
    counts_up = len(levels) > 2 and levels[0] in (0, 1) and np.ptp(levels) == len(levels) - 1
    comes_in_runs = np.count_nonzero(np.diff(values)) == len(levels) - 1
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()
    return bool(_LABELS.search(words) or (counts_up and comes_in_runs))
