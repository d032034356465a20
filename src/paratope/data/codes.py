"""Numbers such as -999.99 that stand for a missing value."""

from collections.abc import Sequence

import numpy as np

from paratope.data.cells import Kind, kind_of, read_number
from paratope.errors import InputError
from paratope.formula.names import find_column

_NINES = {
    float(f"{sign}{'9' * whole}.{'9' * places}")
    for sign in "+-"
    for whole in range(1, 10)
    for places in range(6)
    if whole > 1 or (sign == "-" and places)
}
_OTHERS = {-999.25, -888, -8888, -7777, -6999, -7999, 6999, 7999, -200, -127}
_LIMITS = {-32768, -32767, 32767, 65535, -(2**31), 2**31 - 1, 2**32 - 1}  # of integer types
_HUGE = {sign * x for sign in (1, -1) for x in (1e20, 1e30, 1e36, 9.9e37, 9.91e37, 1e38, 1e99)}
USUAL = frozenset(_NINES | _OTHERS | _LIMITS | _HUGE)


def given_codes(missing: Sequence[str], names: Sequence[str], place: int) -> list[str]:
    """Those of --missing that are for the column at this place, as they are written."""
    items = (item.rpartition("=") for item in missing if item.lower() != "none")
    return [text for name, _, text in items if not name or find_column(name, names) == place]


def given_numbers(missing: Sequence[str], names: Sequence[str], place: int) -> set[float]:
    """The same as numbers. A code such as NA is meant for levels: no number is written so."""
    texts = [text for text in given_codes(missing, names, place) if kind_of(text) != Kind.GAP]
    for text in texts:
        if np.isnan(read_number(text, ".")):
            raise InputError(f"--missing takes numbers, NA, NAME=CODE or none; not {text!r}.")
    return {read_number(text, ".") for text in texts}


def far_codes(values: np.ndarray, known: tuple[float, float] | None = None) -> set[float]:
    """The usual codes that lie far outside the other values, and outside a `known` range."""
    is_usual = np.isin(values, [*USUAL])
    if not is_usual.any():
        return set()
    rest = np.unique([*values[~is_usual & ~np.isnan(values)], *(known or ())])
    codes, counts = np.unique(values[is_usual], return_counts=True)
    pairs = zip(codes.tolist(), counts.tolist(), strict=True)
    return {code for code, count in pairs if _is_far(code, count, rest, known is not None)}


def _is_far(code: float, count: int, rest: np.ndarray, is_known: bool) -> bool:
    """99 or -200 may well be measured, and so must lie farther out than -999 or 9999."""
    is_telling = code <= -999 or code >= 9999
    if len(rest) < 3 and not is_known:
        return is_telling and (code < 0 or count > 1) and all(abs(rest) < abs(code) / 2)
    gap, span = max(rest[0] - code, code - rest[-1]), rest[-1] - rest[0]
    # Values that grow by factors, as in 1, 10, 100, 999, leave such gaps by themselves.
    is_next_step = len(rest) > 2 and 0 < rest[-2] * code < 1.5 * rest[-1] ** 2 > 3 * rest[-2] ** 2
    if gap > 1.5 * span and gap > abs(code) / 10 and not is_next_step:
        return True
    stands_apart = gap > max(span / 10, 10 * np.median(np.diff(rest) if span else 0))
    return bool(stands_apart and (code <= -999 or (count > 1 and (code < 0 or is_telling))))
