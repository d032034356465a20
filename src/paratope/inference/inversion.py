"""Inverse prediction: the input at which a curve gives a reading, and the inputs that could have.

The interval is the stretch around the solution in which the prediction band holds the reading. For
a line, it is Fieller's.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from paratope.inference.roots import grid_around, narrowed

_AT_ONCE = 128  # readings
_FLAT = 1e-12  # Values that differ by a smaller share differ by rounding.
_SOLUTIONS_NAMED = 4


class Unknown(NamedTuple):
    value: float
    low: float
    high: float
    note: str = ""


@dataclass(frozen=True)
class Inversion:
    """A row of `settings` is whatever the two functions need: first the inputs, then any more."""

    predict: Callable[[np.ndarray], np.ndarray]
    band: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
    column: int  # that is solved for
    fitted: tuple[float, float]  # its range
    wanted: tuple[float, float] | None = None  # where solutions are to lie, if the user has said

    def solve(self, readings: np.ndarray, settings: np.ndarray) -> list[Unknown]:
        parts = (slice(start, start + _AT_ONCE) for start in range(0, len(readings), _AT_ONCE))
        with np.errstate(all="ignore"):
            return [each for part in parts for each in self._solve(readings[part], settings[part])]

    @cached_property
    def _trusted(self) -> tuple[float, float]:
        ends = [*self.fitted, *filter(math.isfinite, self.wanted or ())]
        return min(ends), max(ends)

    @cached_property
    def _grid(self) -> np.ndarray:
        return grid_around(*self._trusted)

    def _solve(self, readings: np.ndarray, settings: np.ndarray) -> list[Unknown]:
        distinct, index = np.unique(settings, axis=0, return_inverse=True)
        points, index = np.tile(self._grid, (len(distinct), 1)), index.ravel()
        curves = self._followed(self._along(self.predict, distinct, points))
        lows, highs = self._along(self.band, distinct, points)
        gaps = curves[index] - readings[:, None]
        is_inside = (lows[index] <= readings[:, None]) & (readings[:, None] <= highs[index])
        is_inside &= np.isfinite(gaps)
        solutions = self._solutions(gaps, readings, settings)

        # With no solution, the reading may still be within the noise of where the curve is nearest.
        misses = np.where(is_inside & self._is_wanted(self._grid), np.abs(gaps), math.inf)
        nearest = np.where(
            np.isfinite(misses.min(axis=1)), self._grid[misses.argmin(axis=1)], np.nan
        )
        ends = []
        for side, outermost in ((-1, min), (1, max)):
            starts = [
                outermost(own, default=near) for own, near in zip(solutions, nearest, strict=True)
            ]
            ends.append(self._ends(np.array(starts), side, gaps, is_inside, readings, settings))
        return [*map(self._unknown, solutions, *ends, gaps)]

    def _along(self, function: Callable, settings: np.ndarray, points: np.ndarray) -> np.ndarray:
        """What it gives at each row of points, under that row's settings."""
        rows = np.repeat(settings, points.shape[1], axis=0)
        rows[:, self.column] = points.ravel()
        found = np.asarray(function(rows))
        return found.reshape(*found.shape[:-1], *points.shape)

    def _followed(self, curves: np.ndarray) -> np.ndarray:
        """With NaN past the first turn, pole or edge beyond the rows: no solution lies there."""
        curves = np.where(np.isfinite(curves), curves, np.nan)
        low, high = self._trusted
        for curve in curves:
            self._end_beyond(curve, int(np.sum(self._grid <= high)) - 1)
            self._end_beyond(curve[::-1], int(np.sum(self._grid >= low)) - 1)
        return curves

    def _end_beyond(self, curve: np.ndarray, edge: int) -> None:
        """In place, from where it stops heading the way that it did up to the `edge`."""
        rises = np.diff(curve)
        signs = np.where(np.abs(rises) <= _FLAT * np.abs(curve[1:]), 0.0, np.sign(rises))
        inner = signs[edge - np.count_nonzero(self._is_trusted) + 1 : edge]
        heading = inner[np.abs(inner) == 1][-1:].sum()
        has_ended = np.logical_or.accumulate(~(signs[edge:] * heading >= 0))
        curve[edge + 1 :][has_ended] = np.nan

    @cached_property
    def _is_trusted(self) -> np.ndarray:
        return (self._trusted[0] <= self._grid) & (self._grid <= self._trusted[1])

    def _is_wanted(self, points: Any) -> Any:
        low, high = self.wanted or (-math.inf, math.inf)
        return (low <= points) & (points <= high)

    def _is_fitted(self, value: float) -> bool:
        low, high = self.fitted
        return low - 1e-9 * abs(low) <= value <= high + 1e-9 * abs(high)

    def _solutions(
        self, gaps: np.ndarray, readings: np.ndarray, settings: np.ndarray
    ) -> list[list[float]]:
        """Of each reading: those within the fitted range, if there are any."""
        signs, found = np.sign(gaps), [list[float]() for _ in readings]
        rows, cells = np.nonzero(signs[:, :-1] * signs[:, 1:] < 0)
        if rows.size:

            def gap(points: np.ndarray) -> np.ndarray:
                return self._along(self.predict, settings[rows], points) - readings[rows, None]

            roots = narrowed(gap, self._grid[cells], self._grid[cells + 1])
            widest = np.maximum(np.abs(gaps[rows, cells]), np.abs(gaps[rows, cells + 1]))
            is_root = np.abs(gap(roots[:, None])[:, 0]) <= widest  # and no pole
            for row, root in zip(rows[is_root], roots[is_root], strict=True):
                found[row].append(root)
        # A stretch that equals the reading counts once. Beyond the rows, it is only an asymptote.
        for row in np.flatnonzero((signs == 0).any(axis=1)):
            hits = np.flatnonzero(signs[row] == 0)
            for stretch in np.split(hits, np.flatnonzero(np.diff(hits) > 1) + 1):
                trusted = stretch[self._is_trusted[stretch]]
                found[row] += [*self._grid[stretch if len(stretch) == 1 else trusted[:1]]]
        found = [sorted(filter(self._is_wanted, each)) for each in found]
        if self.wanted:
            return found
        return [[*filter(self._is_fitted, each)] or each for each in found]

    def _ends(
        self,
        starts: np.ndarray,
        side: int,
        gaps: np.ndarray,
        is_inside: np.ndarray,
        readings: np.ndarray,
        settings: np.ndarray,
    ) -> list[tuple[float, bool]]:
        """Where each reading leaves the band, from its start to one side, and whether it does."""
        grid, rows = self._grid[::side], np.arange(len(starts))
        is_outside = ~is_inside[:, ::side] & (side * (grid - starts[:, None]) > 0)
        first = is_outside.argmax(axis=1)
        inner = side * np.maximum(side * grid[first - 1], side * starts)
        is_closed = is_outside.any(axis=1) & np.isfinite(gaps[:, ::side][rows, first])
        # An open interval goes on for ever, unless the curve itself ends at 0.
        ends_at_zero = is_outside.any(axis=1) & (inner * grid[first] <= 0)
        ends = np.where(np.isnan(starts), np.nan, np.where(ends_at_zero, 0.0, side * math.inf))

        def excess(points: np.ndarray) -> np.ndarray:
            low, high = self._along(self.band, settings[is_closed], points)
            beyond = np.maximum(low - readings[is_closed, None], readings[is_closed, None] - high)
            return np.where(beyond == 0, -1e-300, beyond)  # A count may lie on the band's edge.

        if is_closed.any():
            ends[is_closed] = narrowed(excess, inner[is_closed], grid[first[is_closed]])
        return [*zip(ends.tolist(), (is_closed | np.isnan(starts)).tolist(), strict=True)]

    def _unknown(
        self,
        solutions: list[float],
        lower: tuple[float, bool],
        upper: tuple[float, bool],
        gaps: np.ndarray,
    ) -> Unknown:
        value, notes = float(solutions[0]) if len(solutions) == 1 else math.nan, []
        if len(solutions) > 1:
            low, high = self.fitted
            digits = 3 + len(f"{abs(low) / (high - low or 1):.0f}")  # more for a far origin
            named = ", ".join(f"{each:.{digits}g}" for each in solutions[:_SOLUTIONS_NAMED])
            more = ", ..." if len(solutions) > _SOLUTIONS_NAMED else ""
            notes.append(f"{len(solutions)} solutions: {named}{more}")
        elif not solutions:
            gaps = gaps[np.isfinite(gaps) & self._is_wanted(self._grid)]
            cause = "the formula has no value"
            if gaps.size:
                cause = f"{'above' if gaps[np.abs(gaps).argmin()] < 0 else 'below'} the curve"
            notes.append(f"no solution: {cause}")
        elif not self._is_fitted(value):
            notes.append("outside the fitted range")
        if sides := [name for name, end in (("lower", lower), ("upper", upper)) if not end[1]]:
            notes.append(f"no {' or '.join(sides)} limit")
        return Unknown(value, lower[0], upper[0], "; ".join(notes))
