"""Under `max_step`, a variable may leave its place only as far as it has shown an effect."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from paratope.tracking.immune.cube import Cube

FIRST_SHARES = 0.01, 0.025  # The first half-width is a step, within these shares of the range.
GROWTH = 3.0
SURE, DOUBTFUL = 16.0, 1.5  # The χ² of a variable's effect: to expand it, and to shrink it.
EDGE = 0.7  # Of a half-width.
MAX_VARIABLES = 50  # With more, the history is too short to tell their effects apart.


@dataclass
class TrustRegion:
    """The box around the `anchor` in which the centre of the probes must stay."""

    anchor: np.ndarray
    half_widths: np.ndarray
    smallest: np.ndarray

    @classmethod
    def of(cls, cube: Cube) -> Self:
        reach = cube.box.reach / cube.span
        steps = np.maximum(np.clip(reach, *FIRST_SHARES), 1.5 * cube.grain(cube.start[0]))
        steps[reach == np.inf] = np.inf
        if steps.size > MAX_VARIABLES:
            steps = np.full(steps.size, np.inf)
        return cls(cube.start[0], steps, steps)

    @property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        low, high = self.anchor - self.half_widths, self.anchor + self.half_widths
        return np.maximum(low, 0), np.minimum(high, 1)

    @property
    def is_expanded(self) -> bool:
        return bool((self.half_widths > self.smallest).any())

    def reset(self, anchor: np.ndarray) -> None:
        self.anchor, self.half_widths = anchor, self.smallest

    def at_edge(self, centre: np.ndarray) -> np.ndarray:
        """For each variable, whether the centre is near the region's edge."""
        return np.abs(centre - self.anchor) > EDGE * self.half_widths

    def expand(self, centre: np.ndarray, evidence: np.ndarray) -> None:
        """Widen it in the variables that are at the edge, and have shown an effect."""
        self._move(self.at_edge(centre) & (evidence > SURE), centre, GROWTH * self.half_widths)

    def shrink(self, centre: np.ndarray, evidence: np.ndarray) -> None:
        """Narrow it in the variables that have ceased to have an effect."""
        is_idle = (self.half_widths > self.smallest) & (evidence < DOUBTFUL)
        self._move(is_idle, centre, self.smallest)

    def _move(self, which: np.ndarray, centre: np.ndarray, half_widths: np.ndarray) -> None:
        self.anchor = np.where(which, centre, self.anchor)
        self.half_widths = np.where(which, half_widths, self.half_widths)
