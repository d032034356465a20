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
FLATTEST, CAUTION = 0.005, 0.18  # The least curvature: of their mean, and of their deviation.


class PrincipalAxes(NamedTuple):
    """The model along its principal axes, in the probes' frame."""

    axes: np.ndarray
    duals: np.ndarray  # The axes as gradients in the cube.
    gradient: np.ndarray
    gradient_drift: np.ndarray  # Its change with each evaluation.
    variances: np.ndarray  # Of the gradient.
    curvatures: np.ndarray
    positive: np.ndarray  # The curvatures, made safely positive.

    @property
    def error(self) -> float:
        """The loss that is expected from not knowing where the optimum is."""
        return 0.5 * float(self.variances @ (1 / self.positive))

    @property
    def hessian(self) -> np.ndarray:
        """Of the positive curvatures, in the cube."""
        root = self.duals * np.sqrt(self.positive)
        return root @ root.T

    def gain(self, step: np.ndarray) -> float:
        """What a step in the cube wins, if it ends at the lowest point."""
        return max(0.0, -0.5 * float(step @ self.duals @ self.gradient))


def examine(
    model: DriftingQuadratic, inverse: np.ndarray, time: int, z: np.ndarray
) -> PrincipalAxes:
    """The model at `z`, `time` evaluations into its frame."""
    matrix, gradient_covariance, curvature_variance = model.read()
    curvatures, axes = np.linalg.eigh(2 * matrix[2:, 2:])
    mean = float(curvatures.sum()) / curvatures.size
    floor = FLATTEST * abs(mean) + CAUTION * math.sqrt(curvature_variance) + 1e-30
    positive = np.maximum(curvatures, floor)
    gradient_drift = 2 * matrix[1, 2:] @ axes
    gradient = 2 * matrix[0, 2:] @ axes + time * gradient_drift + curvatures * (z @ axes)
    variances = np.abs(((gradient_covariance @ axes) * axes).sum(axis=0))
    return PrincipalAxes(
        axes, inverse @ axes, gradient, gradient_drift, variances, curvatures, positive
    )


def aim(
    seen: PrincipalAxes, here: np.ndarray, anchor: np.ndarray, horizon: int, shared: Shared
) -> tuple[np.ndarray, np.ndarray]:
    """The most likely optimum that is allowed: now, and after `horizon` evaluations.

    Along an axis so flat that noise hides its slope, the anchor holds the centre from wandering.
    """
    duals, steepness = seen.duals, np.abs(seen.gradient)
    ridge = PULL * seen.variances / seen.positive / (duals * duals).sum(axis=0)
    damping = steepness * (math.sqrt(steepness @ steepness) / STRIDE / (steepness.max() + 1e-300))
    hessian = duals * (np.maximum(seen.positive, damping) + ridge) @ duals.T
    gradient = duals @ (seen.gradient + ridge * ((here - anchor) @ duals))
    later = gradient + horizon * duals @ seen.gradient_drift
    return _lowest(hessian, gradient, here, shared), _lowest(hessian, later, here, shared)


def _lowest(
    hessian: np.ndarray, gradient: np.ndarray, here: np.ndarray, shared: Shared
) -> np.ndarray:
    low, high = shared.trust_region.bounds
    if shared.cube.box.limits is None:
        return _lowest_in_box(hessian, gradient, here, low, high)
    (normals, room), (curvatures, axes) = shared.cube.limits_at(here), np.linalg.eigh(hessian)
    normals = np.vstack([normals, np.eye(here.size), -np.eye(here.size)])
    root = axes / np.sqrt(np.maximum(curvatures, 1e-12 * curvatures[-1]))
    step = newton_step(gradient, root, normals, np.concatenate([room, high - here, here - low]))
    return shared.cube.snap(here) if step is None else here + step


@kernel
def _lowest_in_box(
    hessian: np.ndarray, gradient: np.ndarray, start: np.ndarray, low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    """Minimise a convex quadratic about `start` within these bounds, one axis at a time."""
    point, gradient = start.copy(), gradient.copy()
    for _ in range(2000):
        progress = 0.0
        for axis in range(point.size):
            free = point[axis] - gradient[axis] / hessian[axis, axis]
            goal = min(high[axis], max(low[axis], free))
            step, point[axis] = goal - point[axis], goal
            progress += abs(step) - 1e-4 * abs(goal - start[axis])
            for other in range(point.size):
                gradient[other] += hessian[axis, other] * step
        if progress <= 0:
            break
    return point
