"""The move for smooth ground: a gradient by differences, then a quasi-Newton line search."""

import math
from dataclasses import dataclass, field

import numpy as np

from paratope.tracking.immune.cell import Cell
from paratope.tracking.immune.cube import Cube

TRIES = 3  # Steps along the line before the ground is called rugged, and retries of a failure.
ENOUGH = 0.3  # The share of the gain that the gradient predicts which a step must deliver.
# In radii of the cell:
NUDGE = 1e-6  # the length of a difference,
SHORTEST, LONGEST = 0.1, 30.0  # and of the first try along a line.
NUDGE_GROWTH, MAX_NUDGE = 300.0, 1e-2  # For readings with too few digits to show a difference.
ROUNDING = 1e-7  # Of the steepest slope.
LEAST_SHRINK = 0.2  # One step leaves at least this share of a cell's radius and promise.


@dataclass(slots=True)
class Line:
    """A search from `origin` along `direction`, on which the loss falls by `slope` a unit."""

    origin: np.ndarray
    loss: float
    gradient: np.ndarray  # NaN where it is still to be measured.
    direction: np.ndarray | None = None
    slope: float = 0.0
    length: float = 1.0  # Of the step being tried, in units of `direction`.
    best_length: float = 0.0
    best_loss: float = math.inf
    tries: int = 0


@dataclass(slots=True)
class PeakDescent:
    """One cell's knowledge of its peak's curvature, and the step that it is taking."""

    line: Line | None = None
    last: Line | None = None  # The previous step, if it succeeded.
    inverse: np.ndarray | None = None  # The BFGS estimate of the inverse Hessian.
    proven: np.ndarray | None = (
        None  # The last one that kept predicting well: it outlives a change.
    )
    steps: int = 0  # Since the last change.
    streak: int = 0  # Steps in a row that went as predicted,
    setbacks: int = 0  # and that failed.
    nudge: float = 1e-10  # The least difference that the readings can resolve.

    # Under `max_step`: the steepest slope that each variable has shown.
    steepest: np.ndarray = field(default_factory=lambda: np.zeros(1))

    @property
    def idle(self) -> np.ndarray:
        """The variables that have shown no effect, but for rounding."""
        return self.steepest < ROUNDING * self.steepest.max()

    def forget(self, afresh: bool) -> None:
        """The landscape changed. A newcomer's climb goes on, and the others' start `afresh`."""
        self.line, self.last, self.inverse = None, None, self.proven
        self.steps, self.streak, self.setbacks = 0 if afresh else self.steps, 0, 0

    def propose(self, cell: Cell, cube: Cube) -> np.ndarray:
        """The next points to try: differences for the gradient, or one step along the line."""
        if self.line is None:
            self.line = Line(cell.point, cell.loss, np.full(cell.point.size, math.nan))
        line = self.line
        if line.direction is not None:
            return cube.snap(line.origin + line.length * line.direction)[None]
        nudge = max(self.nudge, NUDGE * cell.radius) * (-1) ** line.tries
        nudges = np.where(np.abs(line.origin + nudge - 0.5) > 0.5, -nudge, nudge)
        missing = np.isnan(line.gradient)
        if not cube.has_integers:
            return line.origin + np.diag(nudges)[missing]
        steps = np.diag(np.where(cube.box.integer, cube.grain(line.origin), nudges))
        return cube.snap(
            line.origin + np.vstack([steps[missing], -steps[missing & cube.box.integer]])
        )

    def learn(
        self, cell: Cell, cube: Cube, points: np.ndarray, losses: list[float], trust: float
    ) -> bool | None:
        """Take in the results: None while the step goes on, and then whether it paid.

        `trust`, from 0 to 1, is how far the step's length and gain may replace the cell's own
        radius and promise. On rugged ground they would end its search at the first ripple.
        """
        line = self.line
        assert line is not None
        cell.select(points, losses)
        if line.direction is None:
            if not _measure_gradient(line, points, losses):
                return None
            paid = self._aim(line, cell, cube)
        else:
            paid = _search(line, points[0], losses[0])
        if paid is not None:
            self._finish(line, cell, paid, trust)
        return paid

    def _aim(self, line: Line, cell: Cell, cube: Cube) -> bool | None:
        """Choose the direction, or say whether it is well that there is none."""
        gradient, origin = line.gradient, line.origin
        if not gradient[~cube.box.integer].any() and not cube.box.integer.all():
            self.nudge = min(MAX_NUDGE, NUDGE_GROWTH * max(self.nudge, NUDGE * cell.radius))
        free = np.where(gradient > 0, origin > 0, origin < 1)
        if not cube.may_roam:
            self.steepest = np.maximum(self.steepest, np.abs(gradient))
            free &= ~self.idle
        if self.last is not None:
            self._update_inverse(origin - self.last.origin, free * (gradient - self.last.gradient))
        direction = self._downhill(gradient, free, cell.radius)
        if self.steps == 0 and math.hypot(*direction) < SHORTEST * cell.radius:
            self.inverse = self.proven = None  # It was the tip of a cone, not a bowl.
            direction = self._downhill(gradient, free, cell.radius)
        if cube.has_integers:  # Hold those that the step is too short to move.
            free &= np.abs(direction) >= cube.grain(origin) / 2
            direction = self._downhill(gradient, free, cell.radius)
        line.direction, line.slope, line.tries = direction, -float(gradient @ direction), 0
        if not 0 < line.slope < math.inf:
            return False
        # A first try at the cell's own scale keeps ripples from passing for a smooth slope.
        stride = math.sqrt(direction @ direction)
        line.length = min(max(stride, SHORTEST * cell.radius), LONGEST * cell.radius, 1.0) / stride
        return None

    def _downhill(self, gradient: np.ndarray, free: np.ndarray, radius: float) -> np.ndarray:
        gradient = gradient * free
        if self.inverse is not None:
            return -(self.inverse @ gradient) * free
        return -gradient / (math.hypot(*gradient) or 1.0) * radius

    def _update_inverse(self, step: np.ndarray, change: np.ndarray) -> None:
        curvature = float(step @ change)
        if not curvature > 1e-8 * math.hypot(*step) * math.hypot(*change):
            return
        if self.inverse is None:
            self.inverse = np.eye(step.size) * (step @ step / curvature)
        image = self.inverse @ change
        half = (0.5 + 0.5 * (change @ image) / curvature) * step - image
        update = np.outer(half, step / curvature)
        self.inverse = self.inverse + update + update.T

    def _finish(self, line: Line, cell: Cell, paid: bool, trust: float) -> None:
        self.line, self.last = None, line if paid else None
        self.setbacks = 0 if paid else self.setbacks + 1
        self.steps += 1
        gain = line.loss - cell.loss
        if paid:
            cell.radius *= (
                max(math.dist(line.origin, cell.point) / cell.radius, LEAST_SHRINK) ** trust
            )
            if 0 < cell.promise < math.inf:
                cell.promise *= max(gain / cell.promise, LEAST_SHRINK) ** trust
            else:
                cell.promise = gain
            if trust > 0.5:
                cell.recentre()
        else:
            cell.radius *= 0.5 ** (trust * min(self.setbacks - 1, 4))
        # On the parabola that the estimate describes, the length is 1 and the gain half the slope.
        as_predicted = paid and 0.5 < line.best_length < 2 and 0.3 < gain / line.slope < 0.9
        self.streak = self.streak + 1 if as_predicted else 0
        if self.streak >= 2:
            self.proven = self.inverse
        if self.setbacks >= 2:
            self.inverse = None


def _measure_gradient(line: Line, points: np.ndarray, losses: list[float]) -> bool:
    """Take in these finite differences, and say whether the gradient is complete."""
    rises = np.array(losses) - line.loss
    read = rises < math.inf
    steps = points[read] - line.origin
    squares = (steps * steps).sum(axis=0)
    np.divide(rises[read] @ steps, squares, out=line.gradient, where=squares > 0)
    line.tries += 1
    if read.all() or line.tries > TRIES:
        line.gradient[np.isnan(line.gradient)] = 0.0
        return True
    return not np.isnan(line.gradient).any()


def _search(line: Line, point: np.ndarray, loss: float) -> bool | None:
    """Choose the next length from a parabola through what is known, or end the search."""
    line.tries += 1
    tried, expected = line.length, -float(line.gradient @ (point - line.origin))
    delivered = (line.loss - loss) / expected if expected > 0 else -math.inf
    improved = loss < line.best_loss and delivered > ENOUGH
    if improved:
        line.best_length, line.best_loss = tried, loss
    ratio = 0.5 / max(1 - delivered, 0.125) if delivered > -math.inf else 0.5
    line.length = tried * max(ratio, 1e-3)
    if line.best_loss < math.inf:
        return None if improved and ratio > 2 and line.tries < 2 * TRIES else True
    return None if line.tries < TRIES else False
