"""A formula along one of its inputs: its slope, area, peak and so on, each with its gradient."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from paratope.formula.template import Template
from paratope.inference.roots import grid_around, narrowed
from paratope.likelihood.summaries import finite

_STEP = 1e-5  # of a central difference, as a share of the input's scale
_FLAT = 1e-12  # Values that differ by a smaller share differ by rounding.
_NEGLIGIBLE_TAIL = 1e-4  # of an area
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(3)
_grid_around = lru_cache(16)(grid_around)


class Linearised(NamedTuple):
    value: float
    gradient: Any  # by the template's vector; 0.0 for a plain number


_NONE = Linearised(math.nan, 0.0)


@dataclass(frozen=True)
class FittedCurve:
    """Callers silence NumPy's warnings. A quantity that the curve does not have is NaN."""

    template: Template
    values: np.ndarray  # of the template's vector
    row: np.ndarray  # the other inputs
    column: int
    fitted: tuple[float, float]  # that column's range

    def __call__(self, points: np.ndarray) -> np.ndarray:
        inputs = [points if at == self.column else each for at, each in enumerate(self.row)]
        return self.template.tape.forward(inputs, self._constants)[0] + np.zeros(points.shape)

    def value(self, at: Linearised) -> Linearised:
        own = self._sum(np.array([at.value]), np.ones(1))
        if not np.any(at.gradient):
            return own
        return Linearised(own.value, own.gradient + self._slope(at.value).value * at.gradient)

    def slope(self, at: Linearised) -> Linearised:
        own = self._slope(at.value)
        if not np.any(at.gradient):
            return own
        return Linearised(own.value, own.gradient + self._curvature(at.value) * at.gradient)

    def area(self, start: Linearised, end: Linearised) -> Linearised:
        """By Gauss-Legendre quadrature in each cell of the grid."""
        grid = self._grid(start, end)
        halves = np.diff(grid)[:, None] / 2
        points = grid[:-1, None] + halves * (1 + _NODES)
        area, gradient = self._sum(points.ravel(), (halves * _WEIGHTS).ravel())
        first, last = self(grid[[0, -1]])
        for limit, height, point in ((start, first, grid[0]), (end, last, grid[-1])):
            if math.isinf(limit.value) and abs(height * point) > _NEGLIGIBLE_TAIL * abs(area):
                return _NONE
        return Linearised(area, gradient + finite(last * end.gradient - first * start.gradient))

    def peak(self, start: Linearised, end: Linearised) -> Linearised:
        return self.value(Linearised(self._turn(start, end, 1).value, 0.0))

    def trough(self, start: Linearised, end: Linearised) -> Linearised:
        return self.value(Linearised(self._turn(start, end, -1).value, 0.0))

    def peak_at(self, start: Linearised, end: Linearised) -> Linearised:
        return self._turn(start, end, 1)

    def trough_at(self, start: Linearised, end: Linearised) -> Linearised:
        return self._turn(start, end, -1)

    def steepest(self, start: Linearised, end: Linearised) -> Linearised:
        grid = self._grid(start, end)
        at = np.nan_to_num(np.abs(self._slopes(grid)), nan=0.0).argmax()
        near = np.linspace(grid[max(at - 1, 0)], grid[min(at + 1, len(grid) - 1)], 65)
        return self._slope(near[np.nan_to_num(np.abs(self._slopes(near)), nan=0.0).argmax()])

    def halfway(self, start: Linearised, end: Linearised) -> Linearised:
        first, last = self.value(start), self.value(end)
        middle = Linearised((first.value + last.value) / 2, (first.gradient + last.gradient) / 2)
        return self.crossing(middle, start, end)

    def crossing(self, height: Linearised, start: Linearised, end: Linearised) -> Linearised:
        """The first from the start. Its gradient is that of an implicit function."""
        grid = self._grid(start, end)
        signs = np.sign(self(grid) - height.value)
        cells = np.flatnonzero(np.abs(np.diff(signs)) > 0)[:1]
        if not cells.size:
            return _NONE
        (root,) = narrowed(lambda x: self(x) - height.value, grid[cells], grid[cells + 1])
        there, slope = self.value(Linearised(root, 0.0)), self._slope(root).value
        if not abs(there.value - height.value) <= 0.01 * abs(slope) * self._steps(root):
            return _NONE  # It jumps past that height.
        return Linearised(root, (height.gradient - there.gradient) / slope)

    def _turn(self, start: Linearised, end: Linearised, side: int) -> Linearised:
        """Where the highest local maximum of `side` times the curve lies."""
        grid = self._grid(start, end)
        heights = side * self(grid)
        rises = np.diff(heights)
        cells = np.flatnonzero(np.abs(rises) > _FLAT * np.abs(heights[1:]))
        turns = np.flatnonzero((rises[cells[:-1]] > 0) & (rises[cells[1:]] < 0))
        if not turns.size:
            return _NONE
        best = turns[heights[cells[turns] + 1].argmax()]
        (root,) = narrowed(self._slopes, grid[cells[[best]]], grid[cells[[best + 1]] + 1])
        return Linearised(root, -self._slope(root).gradient / self._curvature(root))

    def _grid(self, start: Linearised, end: Linearised) -> np.ndarray:
        """From the start to the end, either of which may be infinite."""
        around = _grid_around(*self.fitted)
        first, last = np.nan_to_num([start.value, end.value], nan=np.nan).clip(*around[[0, -1]])
        inside = around[(around - first) * (last - around) > 0]
        grid = np.union1d(inside, np.linspace(first, last, 65))
        return grid if first <= last else grid[::-1]

    def _steps(self, points: Any) -> Any:
        """Smaller toward 0 where the input is never negative, as doses span decades."""
        low, high = self.fitted
        span = high - low or abs(high) or 1.0
        return _STEP * np.where((low >= 0) & (points > 0), np.clip(points, 1e-6 * span, span), span)

    def _slopes(self, points: np.ndarray) -> np.ndarray:
        steps = self._steps(points)
        return (self(points + steps) - self(points - steps)) / (2 * steps)

    def _slope(self, at: float) -> Linearised:
        points = at + self._steps(at) * np.array([-1.0, 1.0])
        points[np.isnan(self(points))] = at  # One side is enough at an edge.
        return self._sum(points, np.array([-1.0, 1.0]) / np.ptp(points))

    def _curvature(self, at: float) -> float:
        """That of `_slopes` itself, which spreads a kink over one of its steps."""
        points = at + self._steps(at) / 16 * np.array([-1.0, 1.0])
        return float(np.diff(self._slopes(points))[0] / np.ptp(points))

    def _sum(self, points: np.ndarray, weights: np.ndarray) -> Linearised:
        """Of the curve's values at these points, each times its weight."""
        inputs = np.tile(self.row, (len(points), 1))
        inputs[:, self.column] = points
        heights, derivatives = self.template.derivatives(inputs, self._constants)
        gradient = np.zeros(len(self.values))
        for key, place in self._places.items():
            gradient[place] = finite(derivatives[key] * weights).sum()
        return Linearised(heights @ weights, gradient)

    @cached_property
    def _places(self) -> dict[str, int]:
        places = self.template.places_in(self.row[None])
        return {key: np.ravel(place)[0] for key, place in places.items()}

    @cached_property
    def _constants(self) -> dict[str, float]:
        return {key: self.values[place] for key, place in self._places.items()}


class CurveFunction(NamedTuple):
    """What `name(x, ...)` means in a derived quantity."""

    compute: Callable[..., Linearised]
    arguments: tuple[str, ...] = ()  # after the input
    has_range: bool = True  # whether a start and an end may follow, in place of the fitted ones


CURVE_FUNCTIONS = {
    "value": CurveFunction(FittedCurve.value, ("at",), has_range=False),
    "slope": CurveFunction(FittedCurve.slope, ("at",), has_range=False),
    "steepest": CurveFunction(FittedCurve.steepest),
    "area": CurveFunction(FittedCurve.area),
    "peak": CurveFunction(FittedCurve.peak),
    "peak_at": CurveFunction(FittedCurve.peak_at),
    "trough": CurveFunction(FittedCurve.trough),
    "trough_at": CurveFunction(FittedCurve.trough_at),
    "halfway": CurveFunction(FittedCurve.halfway),
    "crossing": CurveFunction(FittedCurve.crossing, ("height",)),
}
