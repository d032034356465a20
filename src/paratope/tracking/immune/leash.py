"""Under `max_step`, a variable may leave its place only as far as it has shown an effect."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from paratope.tracking.immune.cube import Cube

FIRST_SHARES = 0.01, 0.025  # Its first length is a step, kept between these shares of the range.
GROWTH = 3.0
SURE, DOUBTFUL = 16.0, 1.5  # Evidence of an effect that lengthens it, and lack that shortens it.
TAUT = 0.7  # Of its length.
MAX_VARIABLES = 50  # With more, the history is too short to tell their effects apart.


@dataclass
class Leash:
    """The centre of the probes stays within `length` of the `anchor`, in each variable."""

    anchor: np.ndarray
    length: np.ndarray
    shortest: np.ndarray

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
        return np.maximum(self.anchor - self.length, 0), np.minimum(self.anchor + self.length, 1)

    def tie(self, point: np.ndarray) -> None:
        self.anchor, self.length = point, self.shortest

    def taut(self, centre: np.ndarray) -> np.ndarray:
        return np.abs(centre - self.anchor) > TAUT * self.length

    @property
    def is_let_out(self) -> bool:
        return bool((self.length > self.shortest).any())

    def let_out(self, centre: np.ndarray, evidence: np.ndarray) -> None:
        """The variables that the centre strains at, if they have shown an effect."""
        self._move(self.taut(centre) & (evidence > SURE), centre, GROWTH * self.length)

    def take_in(self, centre: np.ndarray, evidence: np.ndarray) -> None:
        """The variables that have ceased to have an effect."""
        self._move((self.length > self.shortest) & (evidence < DOUBTFUL), centre, self.shortest)

    def _move(self, which: np.ndarray, centre: np.ndarray, length: np.ndarray) -> None:
        self.anchor = np.where(which, centre, self.anchor)
        self.length = np.where(which, length, self.length)
