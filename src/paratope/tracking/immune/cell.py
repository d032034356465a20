"""A cell: the network's archive of one peak."""

import math
from dataclasses import dataclass, field

import numpy as np

from paratope.tracking.immune.cube import distance
from paratope.tracking.immune.forecast import Trail

SETTLED = 1e-8  # A cell whose radius is below this has nothing left to gain.


@dataclass(slots=True)
class Cell:
    """The best point found on a peak since the last change, and how much better it may get."""

    point: np.ndarray
    loss: float  # Infinite until the point has been read since the last change.
    radius: float  # How far away the peak's top may be,
    promise: float  # and how much lower its loss.
    centre: np.ndarray  # Of the clones. On rugged ground it is nearer the top than the best point.
    path: np.ndarray  # The centre's recent steps, summed.
    trail: Trail = field(default_factory=Trail)
    first_loss: float = math.inf  # What the last change left it with.
    has_moved: bool = False  # Whether it has had a move since the last change.

    @classmethod
    def at(cls, point: np.ndarray, loss: float, radius: float) -> "Cell":
        return cls(point, loss, radius, math.inf, point.copy(), np.zeros(point.size))

    @property
    def uncertainty(self) -> float:
        """A difference in loss that the cell's own moves could not make up."""
        return 3 * self.promise

    def can_gain(self, at_least: float) -> bool:
        return self.promise > at_least and self.radius > SETTLED and self.loss < math.inf

    def select(self, points: np.ndarray, losses: list[float]) -> float:
        """Keep the best of these points if it is better, and return the gain."""
        lowest = min(losses)
        if not lowest < self.loss:
            return 0.0
        gain = self.loss - lowest
        self.point, self.loss = points[losses.index(lowest)].copy(), lowest
        return gain

    def read(self, point: np.ndarray, loss: float) -> None:
        """Take in a reading of its own point, or of one proposed in its place."""
        before = self.point
        if self.select(point[None], [loss]) and (before != point).any():
            self.recentre()
        if not self.has_moved:
            self.first_loss = loss

    def wake(self, shift: float, drop: float) -> None:
        """A change has moved the peak by about `shift`, and cost about `drop`."""
        if distance(self.centre, self.point) > self.radius:
            self.centre = self.point.copy()
        self.radius = math.hypot(self.radius, min(shift, max(self.trail.error, 10 * SETTLED)))
        self.promise = math.hypot(self.promise, drop)
        self.path, self.has_moved = np.zeros(self.path.size), False

    def recentre(self) -> None:
        self.centre, self.path = self.point.copy(), np.zeros(self.point.size)
