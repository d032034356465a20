"""The box scaled to a unit cube, in which every variable has the same range."""

import math
from dataclasses import dataclass

import numpy as np

from paratope.kernel import kernel
from paratope.plain import Array
from paratope.tracking.strategy import Box


@dataclass
class Cube:
    """The default tracker measures every position and length in this cube."""

    box: Box
    span: Array
    has_integers: bool
    reach: float  # The longest step allowed, along the variable that allows the least.

    @classmethod
    def around(cls, box: Box) -> "Cube":
        span = box.high - box.low
        return cls(box, span, bool(box.integer.any()), float((box.reach / span).min()))

    @property
    def start(self) -> tuple[np.ndarray, np.ndarray]:
        """The corners of the region to start in."""
        return self.from_box(self.box.start_low), self.from_box(self.box.start_high)

    @property
    def may_roam(self) -> bool:
        """Who limits the step does not want the box explored."""
        return self.reach == math.inf

    def to_box(self, points: np.ndarray) -> np.ndarray:
        return self.box.low + self.span * points

    def from_box(self, points: np.ndarray) -> np.ndarray:
        return (points - self.box.low) / self.span

    def snap(self, points: np.ndarray) -> np.ndarray:
        """The nearest points that can be tried: inside, and whole where they must be."""
        points = np.minimum(np.maximum(points, 0.0), 1.0)
        if self.has_integers:
            points = np.where(self.box.integer, self._from_values(self._whole(points)), points)
        return points

    def grain(self, point: np.ndarray) -> np.ndarray:
        """The length of a step by one in each integer variable, and 0 for the others."""
        whole = self._whole(point)
        return self.box.integer * (self._from_values(whole + 1) - self._from_values(whole))

    def _whole(self, points: np.ndarray) -> np.ndarray:
        values = self.to_box(points)
        return np.rint(np.exp(values, out=values, where=self.box.log & self.box.integer))

    def _from_values(self, values: np.ndarray) -> np.ndarray:
        logged = self.box.log & self.box.integer
        return self.from_box(np.log(values, out=values.copy(), where=logged))


@kernel
def distance(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for axis in range(a.size):
        total += (a[axis] - b[axis]) ** 2
    return np.sqrt(total)


def distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """From each row of `a` to each row of `b`."""
    squares = (a * a).sum(axis=1)[:, None] + (b * b).sum(axis=1) - 2 * a @ b.T
    return np.sqrt(np.abs(squares))
