"""From a fitted model to the next centre and its velocity."""

import math
from typing import NamedTuple

import numpy as np

from paratope.kernel import kernel
from paratope.tracking.immune.cube import newton_step
from paratope.tracking.immune.local_model import Shared
from paratope.tracking.immune.noisy.quadratic import DriftingQuadratic

STRIDE = 3.0  # The longest step of the centre, in radii of the probes.
PULL = 25.0  # 1/variance of the belief that the optimum lies near the anchor.
SHRINKAGE = 0.35  # How far their doubt draws the curvatures toward their mean.
FLATTEST, CAUTION = 0.005, 0.18  # The least curvature: of their mean, and of their doubt.


class PrincipalAxes(NamedTuple):
    """The model along its principal axes, in the probes' frame."""

    axes: np.ndarray
    duals: np.ndarray  # The axes as gradients in the cube.
    slopes: np.ndarray
    tilts: np.ndarray  # The change of the slopes with each evaluation.
    doubts: np.ndarray  # The variances of the slopes.
    bends: np.ndarray  # Curvatures, drawn toward their mean as far as they are in doubt,
    firm: np.ndarray  # and made safely positive.

    @property
    def error(self) -> float:
        """The loss that is expected from not knowing where the optimum is."""
        return 0.5 * float(self.doubts @ (1 / self.firm))

    @property
    def hessian(self) -> np.ndarray:
        """The firm curvature, in the cube."""
        root = self.duals * np.sqrt(self.firm)
        return root @ root.T

    def gain(self, step: np.ndarray) -> float:
        """What a step in the cube wins, if it ends at the lowest point."""
        return max(0.0, -0.5 * float(step @ self.duals @ self.slopes))


def examine(
    model: DriftingQuadratic,
    inverse: np.ndarray,
    time: int,
    z: np.ndarray,
    bias: np.ndarray | float,
) -> PrincipalAxes:
    """The model at `z`, `time` evaluations into its frame, less the `bias` of its slope."""
    matrix, slope_covariance, doubt = model.read()
    raw, axes = np.linalg.eigh(2 * matrix[2:, 2:])
    mean = float(raw.sum()) / raw.size
    deviations = raw - mean
    variance = float(deviations @ deviations) / raw.size
    bends = mean + deviations * max(0.0, 1 - SHRINKAGE * doubt / (variance + 1e-300))
    floor = FLATTEST * abs(mean) + CAUTION * math.sqrt(doubt) + 1e-30
    firm = np.maximum(np.maximum(bends, raw), floor)
    tilts = 2 * matrix[1, 2:] @ axes
    slopes = (2 * matrix[0, 2:] - bias) @ axes + time * tilts + raw * (z @ axes)
    doubts = np.abs(((slope_covariance @ axes) * axes).sum(axis=0))
    return PrincipalAxes(axes, inverse @ axes, slopes, tilts, doubts, bends, firm)


def aim(
    seen: PrincipalAxes, here: np.ndarray, anchor: np.ndarray, horizon: int, shared: Shared
) -> tuple[np.ndarray, np.ndarray]:
    """The most likely optimum that is allowed: now, and after `horizon` evaluations.

    Along an axis so flat that noise hides its slope, the anchor holds the centre from wandering.
    """
    duals, steepness = seen.duals, np.abs(seen.slopes)
    tether = PULL * seen.doubts / seen.firm / (duals * duals).sum(axis=0)
    damping = steepness * (math.sqrt(steepness @ steepness) / STRIDE / (steepness.max() + 1e-300))
    curvature = duals * (np.maximum(seen.firm, damping) + tether) @ duals.T
    slope = duals @ (seen.slopes + tether * ((here - anchor) @ duals))
    later = slope + horizon * duals @ seen.tilts
    return _lowest(curvature, slope, here, shared), _lowest(curvature, later, here, shared)


def _lowest(
    curvature: np.ndarray, slope: np.ndarray, here: np.ndarray, shared: Shared
) -> np.ndarray:
    low, high = shared.leash.bounds
    if shared.cube.box.limits is None:
        return _lowest_in_box(curvature, slope, here, low, high)
    (normals, room), (bends, axes) = shared.cube.limits_at(here), np.linalg.eigh(curvature)
    normals = np.vstack([normals, np.eye(here.size), -np.eye(here.size)])
    root = axes / np.sqrt(np.maximum(bends, 1e-12 * bends[-1]))
    step = newton_step(slope, root, normals, np.concatenate([room, high - here, here - low]))
    return shared.cube.snap(here) if step is None else here + step


@kernel
def _lowest_in_box(
    curvature: np.ndarray, slope: np.ndarray, start: np.ndarray, low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    """Minimise a convex quadratic about `start` within these bounds, one axis at a time."""
    point, slope = start.copy(), slope.copy()
    for _ in range(2000):
        progress = 0.0
        for axis in range(point.size):
            goal = min(
                high[axis], max(low[axis], point[axis] - slope[axis] / curvature[axis, axis])
            )
            step, point[axis] = goal - point[axis], goal
            progress += abs(step) - 1e-4 * abs(goal - start[axis])
            for other in range(point.size):
                slope[other] += curvature[axis, other] * step
        if progress <= 0:
            break
    return point
