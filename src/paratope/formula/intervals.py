"""The range of an operator over ranges of its operands, for many boxes at once.

Both ends are NaN wherever the operator may have no finite value.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product
from typing import Any, NamedTuple

import numpy as np


class Interval(NamedTuple):
    low: Any
    high: Any

    def holds(self, value: Any) -> Any:
        return (self.low <= value) & (value <= self.high)

    def unless(self, undefined: Any) -> "Interval":
        return Interval(*(np.where(undefined, np.nan, end) for end in self))


Boxes = list[Interval]  # the ranges of each column
_MOST_HALVINGS = 60
_WIDE = 16.0  # A positive range that spans a larger factor is halved in the logarithm.


def holds_throughout(
    claim: Callable[[Boxes], Any],
    low: np.ndarray,
    high: np.ndarray,
    turns: Sequence[int],
    most: int,
) -> bool:
    """A proof by bisection. A box in which the claim is not clear is halved, along the columns of
    `turns` in turn, for as long as their number stays within `most`."""
    lows, highs = np.array([low], float), np.array([high], float)
    for halving in range(_MOST_HALVINGS):
        unclear = ~np.broadcast_to(claim([*map(Interval, lows.T, highs.T)]), len(lows))
        if not unclear.any():
            return True
        if not turns or unclear.sum() > most:
            break
        column, count = turns[halving % len(turns)], int(unclear.sum())
        first, last = lows[unclear, column], highs[unclear, column]
        middle = (first + last) / 2
        is_wide = (first > 0) & (last > _WIDE * first)
        middle[is_wide] = np.sqrt(first[is_wide] * last[is_wide])
        middle[(first < 0) & (last > 0)] = 0.0  # Many derivatives just touch 0 there.
        lows, highs = np.tile(lows[unclear], (2, 1)), np.tile(highs[unclear], (2, 1))
        highs[:count, column] = lows[count:, column] = middle
    return False


def hull(*values: Any) -> Interval:
    span = Interval(reduce(np.minimum, values), reduce(np.maximum, values))
    return span.unless(~(np.isfinite(span.low) & np.isfinite(span.high)))


@dataclass(frozen=True)
class Monotone:
    """For a function of one operand that is monotone between its turning points."""

    turn: float = math.inf
    spacing: float = 0.0  # of further turning points, if it is periodic
    above: float = -math.inf  # It may have poles at or below this.

    def __call__(self, function: Callable[..., Any], x: Interval) -> Interval:
        first = self.turn
        if self.spacing:
            first += self.spacing * np.ceil((x.low - self.turn) / self.spacing)
        turns = (np.where(x.holds(at), at, x.low) for at in (first, first + self.spacing))
        return hull(*map(function, (*x, *turns))).unless(x.low <= self.above)


def corners(function: Callable[..., Any], *operands: Interval) -> Interval:
    """For a function that is monotone in each operand."""
    return hull(*(function(*corner) for corner in product(*operands)))


def quotient(function: Callable[..., Any], a: Interval, b: Interval) -> Interval:
    return corners(function, a, b).unless(b.holds(0.0))


def power(function: Callable[..., Any], base: Interval, exponent: Interval) -> Interval:
    nearest_zero = np.clip(0.0, *base)
    values = (function(a, b) for a in (*base, nearest_zero) for b in exponent)
    return hull(*values).unless((base.low < 0) & (exponent.low < exponent.high))


def angle(function: Callable[..., Any], y: Interval, x: Interval) -> Interval:
    span, on_the_cut = corners(function, y, x), y.holds(0.0) & (x.low <= 0)
    return hull(np.where(on_the_cut, -np.pi, span.low), np.where(on_the_cut, np.pi, span.high))


def branches(_: Callable[..., Any], test: Interval, a: Interval, b: Interval) -> Interval:
    """Of a conditional. A branch that is never taken may be undefined."""
    first = (np.where(test.high > 0, *ends) for ends in zip(a, b, strict=True))
    second = (np.where(test.low > 0, *ends) for ends in zip(a, b, strict=True))
    return hull(*first, *second).unless(np.isnan(test.low))


def unit_slope(function: Callable[..., Any], x: Interval) -> Interval:
    """For a function whose value and slope both stay within ±1."""
    middle, reach = function((x.low + x.high) / 2), (x.high - x.low) / 2
    return hull(np.maximum(middle - reach, -1.0), np.minimum(middle + reach, 1.0))


def density(function: Callable[..., Any], x: Interval, *widths: Interval) -> Interval:
    """For a peak at 0, which is highest where it is narrowest."""
    return hull(0.0 * x.low, function(0.0 * x.low, *(each.low for each in widths)))
