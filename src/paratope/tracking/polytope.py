"""Linear limits between variables, and the nearest point that keeps to them."""

from dataclasses import dataclass

import numpy as np

ROUNDING = 1e-10  # Of a limit's range over the box: the tolerance of an equality.


def nearest_within(point: np.ndarray, normals: np.ndarray, levels: np.ndarray) -> np.ndarray | None:
    """The nearest p with normals·p ≤ levels, or None if there is none.

    This is least distance programming (Lawson and Hanson, Solving Least Squares Problems, ch. 23).
    """
    from scipy.optimize import nnls

    lengths = np.sqrt((normals * normals).sum(axis=1)) + 1e-150
    beyond = (normals @ point - levels) / lengths
    if not (scale := beyond.max(initial=0.0)) > 0:
        return point
    system = np.vstack([-normals.T / lengths, np.maximum(beyond / scale, -1e9)])
    goal = np.append(np.zeros(point.size), 1.0)
    try:
        residual = system @ nnls(system, goal)[0] - goal
    except RuntimeError:  # It cycled, on limits that all but contradict each other.
        return None
    return point - scale * residual[:-1] / residual[-1] if residual[-1] < -1e-11 else None


@dataclass
class LinearLimits:
    """weights·values ≤ levels, for the variables that are not fixed, in the user's units."""

    weights: np.ndarray
    levels: np.ndarray
    tolerances: np.ndarray  # Above 0 for the two halves of an equality.
    low: np.ndarray
    high: np.ndarray
    integer: np.ndarray
    refuge: np.ndarray  # Allowed values, for when rounding defeats the search for the nearest.

    def allow(self, values: np.ndarray) -> bool:
        return bool((self.weights @ values <= self.levels + self.tolerances).all())

    def nearest(
        self, values: np.ndarray, within: tuple[np.ndarray, np.ndarray] | None = None
    ) -> np.ndarray | None:
        """The nearest allowed values, by shares of each range, between the bounds or `within`."""
        if self.allow(values):
            return values
        low, high = within or (self.low, self.high)
        found = self._project(values, low, high)
        if found is None or not self.integer.any():
            return found
        if self.allow(found := np.where(self.integer, np.rint(found), found)):
            return found
        if (repaired := self._repair(found, values, low, high)) is not None:
            return repaired
        if (whole := self._whole_numbers_near(values, low, high)) is None:
            return None
        low, high = (np.where(self.integer, whole, end) for end in (low, high))
        return whole if self.allow(whole) else self._project(whole, low, high)

    def _repair(
        self, whole: np.ndarray, wanted: np.ndarray, low: np.ndarray, high: np.ndarray
    ) -> np.ndarray | None:
        """Allowed values near these rounded ones, without the cost of an integer program.

        The continuous variables make up for the rounding if they can. Or else, and again, an
        integer takes the unit step that lessens the excess most.
        """
        steps = np.eye(whole.size)[self.integer]
        for _ in range(len(steps) + 1):
            if self.allow(whole):
                return whole
            if not self.integer.all():
                ends = (np.where(self.integer, whole, end) for end in (low, high))
                if (found := self._project(whole, *ends)) is not None and self.allow(found):
                    return found
            near = np.vstack([whole + steps, whole - steps])
            if not len(near := near[((low <= near) & (near <= high)).all(axis=1)]):
                break
            excess = np.maximum(near @ self.weights.T - self.levels - self.tolerances, 0)
            apart = (((near - wanted) / (self.high - self.low)) ** 2).sum(axis=1)
            whole = near[np.lexsort((apart, excess.sum(axis=1)))[0]]
        return None

    def _project(self, values: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray | None:
        span, free = self.high - self.low, low < high
        weights, axes = (self.weights * span)[:, free], np.eye(free.sum())
        # A hair inside an inequality, so that the user's own arithmetic finds it kept too.
        hair = np.where(self.tolerances > 0, -self.tolerances / 2, 1e-12 * abs(weights).sum(axis=1))
        room = [(high - values) / span, (values - low) / span]
        levels = np.concatenate(
            [self.levels - hair - self.weights @ values, *np.array(room)[:, free]]
        )
        step = nearest_within(np.zeros(len(axes)), np.vstack([weights, axes, -axes]), levels)
        if step is None:
            return None
        moved = values.copy()
        moved[free] += step * span[free]
        return np.clip(moved, low, high)

    def _whole_numbers_near(
        self, values: np.ndarray, low: np.ndarray, high: np.ndarray
    ) -> np.ndarray | None:
        """An integer program in the values and their absolute changes."""
        from scipy.optimize import Bounds, LinearConstraint, milp

        size, axes = values.size, np.eye(values.size)
        rows = np.block([[self.weights, 0 * self.weights], [axes, -axes], [-axes, -axes]])
        found = milp(
            np.append(np.zeros(size), 1 / (self.high - self.low)),
            integrality=np.append(self.integer, np.zeros(size)),
            bounds=Bounds(np.append(low, np.zeros(size)), np.append(high, np.full(size, np.inf))),
            constraints=LinearConstraint(rows, ub=np.concatenate([self.levels, values, -values])),
        ).x
        if found is None:
            return None
        return np.clip(np.where(self.integer, np.rint(found[:size]), found[:size]), low, high)
