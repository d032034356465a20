"""Which points are safe: those where every measured constraint surely keeps to its limits."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from paratope.kernel import kernel
from paratope.tracking.immune.surrogate.fits import Fits
from paratope.tracking.immune.surrogate.process import Process

MARGIN = 3.0  # Standard deviations of the forecast.
OVERSHOOT = 1.1  # A point is drawn back a little further than the gradient says.


class Outlook(NamedTuple):
    """For each point and side: how far beyond its limit it is expected, and how surely."""

    violations: np.ndarray
    deviations: np.ndarray

    def excesses(self, margin: float = MARGIN) -> np.ndarray:
        return self.violations + margin * self.deviations

    def risks(self) -> np.ndarray:
        """For each point, by how many deviations its worst side falls short of the margin."""
        return (self.violations / self.deviations).max(axis=1, initial=-MARGIN) + MARGIN


@dataclass
class Safety:
    """Each side of each constraint, about one centre, in the scale of its process."""

    fits: Fits
    sides: list[tuple[Process, float, float]]  # With +1 and an upper limit, or −1 and a lower.
    jacobian: np.ndarray  # Of the violations, at the centre.

    @classmethod
    def around(cls, fits: Fits, centre: np.ndarray) -> Self:
        limits, at = fits.shared.cube.box.measured, fits.inputs_at(centre[None])[0]
        sides = [
            (process, sign, limit)
            for process, ends in zip(fits.processes[1:], limits.tolist(), strict=True)
            for sign, limit in zip((-1.0, 1.0), ends, strict=True)
            if process is not None and math.isfinite(limit)
        ]
        jacobian = np.array([sign * each.gradient(at, centre.size) for each, sign, _ in sides])
        return cls(fits, sides, jacobian.reshape(len(sides), centre.size))

    @property
    def noises(self) -> np.ndarray:
        return np.array([process.noise / process.scale for process, _, _ in self.sides])

    def outlook(self, points: np.ndarray) -> Outlook:
        inputs, found = self.fits.inputs_at(points), np.empty((2, len(points), len(self.sides)))
        for side, (process, sign, limit) in enumerate(self.sides):
            mean, deviation, _ = process.forecast(inputs)
            found[0, :, side] = (mean - limit) * (sign / process.scale)
            found[1, :, side] = deviation / process.scale
        return Outlook(found[0], found[1])

    def settle(self, centre: np.ndarray, steps: np.ndarray, radius: float) -> np.ndarray:
        """The points at these steps, drawn back to the safe side, the radius and the cube."""
        excesses = self.outlook(centre + steps).excesses() if self.sides else steps[:, :0].copy()
        return _settle(centre, steps, excesses, self.jacobian, radius)


@kernel
def _settle(
    centre: np.ndarray, steps: np.ndarray, excesses: np.ndarray, jacobian: np.ndarray, radius: float
) -> np.ndarray:
    """Each step moves down the gradient of each limit that it exceeds, in turn and again."""
    points, (sides, size) = steps.copy(), jacobian.shape
    for row in range(len(steps)):
        step = points[row]
        for turn in range(sides * min(sides, 3)):
            side, squares = turn % sides, 1e-12
            excess = excesses[row, side]
            for axis in range(size):
                excess += jacobian[side, axis] * (step[axis] - steps[row, axis])
                squares += jacobian[side, axis] ** 2
            for axis in range(size):
                step[axis] -= OVERSHOOT * max(excess, 0.0) / squares * jacobian[side, axis]
        squares = 0.0
        for axis in range(size):
            squares += step[axis] ** 2
        for axis in range(size):
            step[axis] = centre[axis] + step[axis] / max(1.0, math.sqrt(squares) / radius)
            step[axis] = min(1.0, max(0.0, step[axis]))
    return points
