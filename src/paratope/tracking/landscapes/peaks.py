"""Moving Peaks (Branke, 1999) and Generalized Moving Peaks (Yazdani et al., 2022)."""

import math
from typing import Any

import numpy as np

from paratope.kernel import kernel
from paratope.tracking.landscapes.landscape import Landscape, mirror, random_rotation

HEIGHTS, WIDTHS = (30.0, 70.0), (1.0, 12.0)
ANGLES, ROUGHNESS, FREQUENCIES = (-math.pi, math.pi), (0.1, 1.0), (0.0, 50.0)

# The twelve instances of the CEC competition, by how each differs from the defaults.
GMPB_INSTANCES: dict[str, dict[str, Any]] = {
    "F1": {"peaks": 5},
    "F2": {},
    "F3": {"peaks": 25},
    "F4": {"peaks": 50},
    "F5": {"peaks": 100},
    "F6": {"period": 2500},
    "F7": {"period": 1000},
    "F8": {"period": 500},
    "F9": {"dimensions": 10},
    "F10": {"dimensions": 20},
    "F11": {"shift": 2.0},
    "F12": {"shift": 5.0},
}


class MovingPeaks(Landscape):
    """A `Landscape` to be maximised: Branke's cones, which move, grow and narrow.

    The defaults are scenario 2, with λ = 0.

    Parameters
    ----------
    dimensions : int, default 5
        The number of variables.
    peaks : int, default 10
        The number of peaks.
    period : int, default 5000
        The number of calls between changes.
    shift : float, default 1
        How far each peak moves at a change.
    seed : int, optional
        One seed gives one landscape.

    Examples
    --------
    >>> from paratope.tracking.landscapes.peaks import MovingPeaks
    >>> MovingPeaks(dimensions=2, seed=0).bounds
    [(0.0, 100.0), (0.0, 100.0)]
    """

    maximize = True
    heights: np.ndarray
    widths: np.ndarray
    _range = (0.0, 100.0)

    def __init__(
        self,
        *,
        dimensions: int = 5,
        peaks: int = 10,
        period: int = 5000,
        shift: float = 1.0,
        seed: int | None = None,
    ) -> None:
        super().__init__(dimensions, period, seed)
        self.bounds, self.shift = [self._range] * dimensions, shift
        self.centres = self.random.uniform(*self._range, (peaks, dimensions))
        self._draw_shapes(peaks)

    @property
    def optimum(self) -> np.ndarray:
        return self.centres[self.heights.argmax()].copy()

    def change(self) -> None:
        directions = self._draw_directions()
        steps = self.shift * directions / np.linalg.norm(directions, axis=1, keepdims=True)
        self.centres = mirror(self.centres + steps, *self._range)
        self.heights = self._wander(self.heights, 7.0, HEIGHTS)
        self.widths = self._wander(self.widths, 1.0, WIDTHS)

    def _draw_shapes(self, peaks: int) -> None:
        self.heights = np.full(peaks, 50.0)
        self.widths = self.random.uniform(*WIDTHS, peaks)

    def _draw_directions(self) -> np.ndarray:
        return self.random.uniform(-0.5, 0.5, self.centres.shape)

    def _wander(self, values: np.ndarray, step: float, limits: tuple[float, float]) -> np.ndarray:
        return mirror(values + step * self.random.standard_normal(values.shape), *limits)

    def _value(self, x: np.ndarray) -> float:
        return _highest_cone(x, self.centres, self.heights, self.widths)


class GeneralizedMovingPeaks(MovingPeaks):
    """`MovingPeaks` that are also rotated, badly scaled, lopsided and rugged (Yazdani et al.).

    ``GMPB_INSTANCES`` holds the arguments of the competition's twelve instances, F1 to F12.

    Parameters
    ----------
    dimensions : int, default 5
        The number of variables.
    peaks : int, default 10
        The number of peaks.
    period : int, default 5000
        The number of calls between changes.
    shift : float, default 1
        How far each peak moves at a change.
    seed : int, optional
        One seed gives one landscape.

    Examples
    --------
    >>> from paratope.tracking.landscapes.peaks import GMPB_INSTANCES, GeneralizedMovingPeaks
    >>> GeneralizedMovingPeaks(**GMPB_INSTANCES["F8"], seed=0).period
    500
    """

    angles: np.ndarray
    roughness: np.ndarray
    frequencies: np.ndarray
    _range = (-50.0, 50.0)

    def change(self) -> None:
        super().change()
        self.angles = self._wander(self.angles, math.pi / 9, ANGLES)
        self.roughness = self._wander(self.roughness, 0.2, ROUGHNESS)
        self.frequencies = self._wander(self.frequencies, 10.0, FREQUENCIES)
        self._rotate()

    def _draw_shapes(self, peaks: int) -> None:
        self.heights = self.random.uniform(*HEIGHTS, peaks)
        self.widths = self.random.uniform(*WIDTHS, (peaks, self.dimensions))
        self.angles = self.random.uniform(*ANGLES, peaks)
        self.roughness = self.random.uniform(*ROUGHNESS, peaks)
        self.frequencies = self.random.uniform(*FREQUENCIES, (peaks, 4))
        self._bases = [random_rotation(self.dimensions, self.random) for _ in range(peaks)]
        self._rotate()

    def _draw_directions(self) -> np.ndarray:
        return self.random.standard_normal(self.centres.shape)

    def _rotate(self) -> None:
        planes = np.column_stack(np.triu_indices(self.dimensions, 1))
        self.rotations = np.array(self._bases)
        for rotation, angle in zip(self.rotations, self.angles, strict=True):
            _turn(rotation, self.random.permutation(planes), angle)

    def _value(self, x: np.ndarray) -> float:
        shapes = self.heights, self.widths, self.rotations, self.roughness, self.frequencies
        return _highest_rugged(x, self.centres, *shapes)


@kernel
def _distance(x: np.ndarray, centres: np.ndarray, peak: int) -> float:
    total = 0.0
    for axis in range(x.size):
        total += (x[axis] - centres[peak, axis]) ** 2
    return math.sqrt(total)


@kernel
def _highest_cone(
    x: np.ndarray, centres: np.ndarray, heights: np.ndarray, widths: np.ndarray
) -> float:
    highest = -math.inf
    for peak in range(heights.size):
        highest = max(highest, heights[peak] - widths[peak] * _distance(x, centres, peak))
    return highest


@kernel
def _turn(rotation: np.ndarray, planes: np.ndarray, angle: float) -> None:
    """Multiply a matrix on the right by a turn of `angle` in each plane."""
    cos, sin = math.cos(angle), math.sin(angle)
    for plane in range(len(planes)):
        p, q = planes[plane, 0], planes[plane, 1]
        for row in range(len(rotation)):
            a, b = rotation[row, p], rotation[row, q]
            rotation[row, p], rotation[row, q] = cos * a - sin * b, sin * a + cos * b


@kernel
def _highest_rugged(
    x: np.ndarray,
    centres: np.ndarray,
    heights: np.ndarray,
    widths: np.ndarray,
    rotations: np.ndarray,
    roughness: np.ndarray,
    frequencies: np.ndarray,
) -> float:
    """The nearest peak first: most others then cannot win, and are left before any sine."""
    nearest, least = 0, math.inf
    for peak in range(heights.size):
        distance = _distance(x, centres, peak)
        if distance < least:
            nearest, least = peak, distance
    highest = -math.inf
    for turn in range(heights.size):
        peak = (nearest + turn) % heights.size
        room = heights[peak] - highest
        # No width is below 1, and roughness shrinks a distance by exp(−2τ) at the most.
        if room <= _distance(x, centres, peak) * math.exp(-2 * roughness[peak]):
            continue
        total = 0.0
        for axis in range(x.size):
            y = 0.0
            for other in range(x.size):
                y += rotations[peak, axis, other] * (x[other] - centres[peak, other])
            if y != 0:
                log, pair = math.log(abs(y)), 0 if y > 0 else 2
                ripple = math.sin(frequencies[peak, pair] * log)
                ripple += math.sin(frequencies[peak, pair + 1] * log)
                total += widths[peak, axis] * math.exp(2 * (log + roughness[peak] * ripple))
            if total >= room * room:
                break
        highest = max(highest, heights[peak] - math.sqrt(total))
    return highest
