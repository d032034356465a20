"""The follower's trials: mirrored pairs around its centre, in a frame that suits the valley."""

import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from paratope.tracking.immune.cube import Cube
from paratope.tracking.immune.noisy.steering import PrincipalAxes

INNER_SHARE, INNER_RADIUS = 0.3, 0.5  # Probes at two radii tell the curvature from the level.
OUTER_RADIUS = math.sqrt((1 - INNER_SHARE * INNER_RADIUS**2) / (1 - INNER_SHARE))
FIRST_LIMIT = 0.2  # For each variable.
WIDEST, NARROWEST = 0.25, 1e-6  # The first for each variable.
NARROWING, WIDENING, HASTY_WIDENING = 0.01, 0.0005, 0.007  # Of the limit, for each evaluation.
KEEP_UP = 0.3  # The limit is at least this share of the centre's last step.
STRETCH = 1.5  # The most that the frame widens or narrows at once.
PINNED_COST = 3.0  # Times the usual, for a probe straight in from a bound. Half stay on it.
INTEGER_RADIUS = 0.45  # For each variable, so that an integer is tried at its neighbours too.


@dataclass
class Probes:
    """A probe lies at frame·z from the centre, where z has a mean square of 1."""

    frame: np.ndarray
    inverse: np.ndarray
    limit: float  # On their width in any direction.
    radius: float  # Their root mean square distance from the centre.
    waiting: list[np.ndarray] = field(default_factory=list)

    @classmethod
    def in_frame(cls, frame: np.ndarray, centre: np.ndarray, cube: Cube) -> Self:
        probes = cls(
            frame, frame, min(FIRST_LIMIT * math.sqrt(centre.size), cube.widest_probe), 0.0
        )
        probes._set_frame(frame, centre, cube)
        return probes

    def next_step(self, random: np.random.Generator) -> np.ndarray:
        """From the centre to the next probe. Each round goes both ways along random axes."""
        if not self.waiting:
            size = len(self.frame)
            directions = np.linalg.qr(random.standard_normal((size, size)))[0]
            radii = np.where(random.random((size, 1)) < INNER_SHARE, INNER_RADIUS, OUTER_RADIUS)
            self.waiting = [probe for z in radii * directions for probe in (z, -z)]
        return self.frame @ self.waiting.pop()

    def reshape(self, seen: PrincipalAxes, cost: float, cube: Cube, centre: np.ndarray) -> float:
        """Make a probe cost about `cost` in every direction, and return the greatest width."""
        stretches = 2 * cost / np.maximum(seen.curvatures, 1e-30)
        stretches = np.sqrt(np.minimum(np.maximum(stretches, STRETCH**-2), STRETCH**2))
        shaped = self.frame @ seen.axes * stretches
        if (is_pinned := (centre == 0) | (centre == 1)).any():  # There it is the slope that costs.
            costs = np.abs(seen.duals @ seen.gradient) * np.sqrt((shaped * shaped).sum(axis=1))
            shares = np.clip(PINNED_COST * cost / (costs + 1e-300), STRETCH**-2, 1.0)
            shaped *= np.where(is_pinned, shares, 1.0)[:, None]
        return self._set_frame(shaped, centre, cube)

    def _set_frame(self, shaped: np.ndarray, centre: np.ndarray, cube: Cube) -> float:
        squares, widest = shaped @ shaped.T, self.limit
        if cube.has_integers:
            least = _least_radii(cube, centre)
            np.fill_diagonal(squares, np.maximum(squares.diagonal(), least**2))
            widest = max(widest, float(least.max()))
        lengths, directions = np.linalg.eigh(squares)
        lengths = np.minimum(np.sqrt(np.maximum(lengths, 1e-14 + 1e-10 * lengths[-1])), widest)
        self.frame = directions * lengths @ directions.T
        self.inverse = directions / lengths @ directions.T
        self.radius = math.sqrt(lengths @ lengths / lengths.size)
        return float(lengths[-1])

    def narrow(self, width: float, evaluations: int) -> None:
        """Set the limit below their present `width`."""
        self.limit = min(self.limit, width) * math.exp(-NARROWING * evaluations)

    def widen(self, evaluations: int, cube: Cube, hastily: bool) -> None:
        growth = math.exp((HASTY_WIDENING if hastily else WIDENING) * evaluations)
        self.limit = min(
            self.limit * growth, WIDEST * math.sqrt(len(self.frame)), cube.widest_probe
        )

    def keep_up(self, stride: float) -> None:
        self.limit = max(self.limit, min(KEEP_UP * stride, WIDEST), NARROWEST)


def _least_radii(cube: Cube, point: np.ndarray) -> np.ndarray:
    return INTEGER_RADIUS * math.sqrt(point.size) * cube.grain(point)
