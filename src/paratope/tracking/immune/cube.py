"""The box scaled to a unit cube, in which every variable has the same range."""

import math
from dataclasses import dataclass, replace

import numpy as np

from paratope.kernel import kernel
from paratope.tracking.polytope import nearest_within
from paratope.tracking.strategy import Box

# Under `max_step`: the probes' radius in steps, and its bounds as shares of the range.
PROBING_STEPS, PROBING_SHARES = 2.5, (0.03, 0.05)


@dataclass
class Cube:
    """The default tracker measures every position and length in this cube."""

    box: Box
    span: np.ndarray
    has_integers: bool
    is_lattice: bool  # Whether every variable is an integer.
    reach: float  # The longest step allowed, along the variable that allows the least.

    @classmethod
    def around(cls, box: Box) -> "Cube":
        span = box.high - box.low
        reach = float((box.reach / span).min())
        cube = cls(box, span, bool(box.integer.any()), bool(box.integer.all()), reach)
        if not cube.may_roam and cube.start_point is None:  # It needs a place to hold, too.
            middle = cube.to_box(cube.snap(np.mean(cube.start, axis=0)))
            cube.box = replace(box, start_low=middle, start_high=middle)
        return cube

    @property
    def start(self) -> tuple[np.ndarray, np.ndarray]:
        """The corners of the region to start in."""
        return self.from_box(self.box.start_low), self.from_box(self.box.start_high)

    @property
    def start_point(self) -> np.ndarray | None:
        """The start, if that is one point."""
        low, high = self.start
        return low if (low == high).all() else None

    @property
    def may_roam(self) -> bool:
        """Who limits the step, or a measured quantity, does not want the box explored."""
        return self.reach == math.inf and not len(self.box.measured)

    @property
    def widest_probe(self) -> float:
        least, most = PROBING_SHARES
        return max(min(PROBING_STEPS * self.reach, most), least, self.reach)

    @property
    def has_gaps(self) -> bool:
        """Whether some points inside cannot be tried."""
        return self.has_integers or self.box.limits is not None

    @property
    def has_choices(self) -> bool:
        return bool(self.box.choice.any())

    def indicators(self, points: np.ndarray) -> np.ndarray:
        """A column for each text of each choice, which is 1 for the points that have it."""
        columns = [
            1 - np.abs(points[:, axis, None] * self.span[axis] - np.arange(self.span[axis] + 1))
            for axis in np.flatnonzero(self.box.choice)
        ]
        return np.maximum(np.hstack([points[:, :0], *columns]), 0.0)

    def has_other_text(self, points: np.ndarray, point: np.ndarray) -> np.ndarray:
        """Whether each of the `points` differs from this one in a choice."""
        return ((np.abs(points - point) * self.span > 0.5) & self.box.choice).any(axis=-1)

    def alternatives(self, point: np.ndarray) -> np.ndarray:
        """The points that differ from this one in the text of one choice."""
        axes = np.arange(point.size)
        others = [
            np.where(axes == axis, level, point)
            for axis in axes[self.box.choice]
            for level in np.arange(self.span[axis] + 1) / self.span[axis]
            if abs(level - point[axis]) * self.span[axis] > 0.5
        ]
        return np.reshape(others, (-1, point.size))

    def to_box(self, points: np.ndarray) -> np.ndarray:
        return self.box.low + self.span * points

    def from_box(self, points: np.ndarray) -> np.ndarray:
        return (points - self.box.low) / self.span

    def snap(self, points: np.ndarray) -> np.ndarray:
        """The nearest points that can be tried: inside, whole where they must be, and allowed."""
        points = np.minimum(np.maximum(points, 0.0), 1.0)
        if self.has_integers:
            points = np.where(self.box.integer, self._from_values(self._whole(points)), points)
        if (limits := self.box.limits) is not None:
            values = self._values(points)
            values = np.where(self.box.integer, np.rint(values), values)
            for point, row in zip(np.atleast_2d(points), np.atleast_2d(values), strict=True):
                if (allowed := limits.nearest(row)) is not row and allowed is not None:
                    point[:] = self._from_values(allowed)
        return points

    def grain(self, point: np.ndarray) -> np.ndarray:
        """The length of a step by one in each integer variable, and 0 for the others."""
        whole = np.where(self.box.integer, self._whole(point), 1.0)
        steps = self._from_values(whole + 1) - self._from_values(whole)
        return np.where(self.box.integer, steps, 0.0)

    def limits_at(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The linear limits, as normals·step ≤ room for a step from `point`."""
        if (limits := self.box.limits) is None:
            return np.zeros((0, point.size)), np.zeros(0)
        values = self._values(point)
        normals = limits.weights * self.span * np.where(self.box.log, values, 1.0)
        return normals, limits.levels + limits.tolerances - limits.weights @ values

    def _values(self, points: np.ndarray) -> np.ndarray:
        """In the user's units."""
        values = self.to_box(points)
        return np.exp(values, out=values, where=self.box.log)

    def _whole(self, points: np.ndarray) -> np.ndarray:
        values = self._values(points)
        return np.rint(values, out=values, where=self.box.integer)

    def _from_values(self, values: np.ndarray) -> np.ndarray:
        return self.from_box(np.log(values, out=values.copy(), where=self.box.log))


def newton_step(
    gradient: np.ndarray, root: np.ndarray, normals: np.ndarray, room: np.ndarray
) -> np.ndarray | None:
    """The step to a quadratic's minimum with normals·step ≤ room, if there is such a point.

    root·rootᵀ is the inverse of its Hessian.
    """
    found = nearest_within(-gradient @ root, normals @ root, room)
    return None if found is None else root @ found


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
