"""The move for rugged ground: mirrored clones, mutated widely and recombined by rank.

The centre inherits only part of the mutations. That keeps the clones spread wider than the
distance to the top, so that they feel the slope of the peak and not its ripples.
"""

import math

import numpy as np

from paratope.kernel import kernel
from paratope.linear_algebra import dot
from paratope.tracking.immune.cell import SETTLED, Cell

INHERITANCE = 0.65
PATH_RATE = 0.4
GROWTH, SHRINKAGE = 0.4, 0.04  # Of the radius: with the path's length, and regardless.


def clone(
    cell: Cell, at_least: int, random: np.random.Generator, idle: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The cell's centre followed by its clones, and the mutation of each pair of them.

    The `idle` variables are left as they are.
    """
    dimensions = cell.centre.size
    pairs = max(round(2 + 0.4 * dimensions) if dimensions > 1 else 1, at_least // 2)
    mutations = random.standard_normal((pairs, dimensions))
    if idle is not None:
        mutations[:, idle] = 0.0
    points = np.empty((1 + 2 * pairs, dimensions))
    moving = dimensions if idle is None else dimensions - int(idle.sum())
    _mirror(cell.centre, cell.radius, moving, mutations, points)
    return points, mutations


def recombine(cell: Cell, points: np.ndarray, mutations: np.ndarray, losses: list[float]) -> None:
    """Move the centre toward the better clones, and adapt the radius."""
    cell.select(points, losses)
    radius = _recombine(points[0], mutations, np.array(losses), cell.centre, cell.path)
    cell.radius = min(max(radius, SETTLED / 2), 0.5 * math.sqrt(cell.centre.size))
    read = sorted(loss for loss in losses if loss < math.inf)
    if read:
        cell.promise = 0.5 * max(0.0, read[len(read) // 2] - cell.loss)


@kernel
def _mirror(
    centre: np.ndarray, radius: float, moving: int, mutations: np.ndarray, points: np.ndarray
) -> None:
    """Make the mutations orthogonal and `radius` long, and apply each one both ways."""
    pairs, dimensions = mutations.shape
    for axis in range(dimensions):
        points[0, axis] = centre[axis]
    for pair in range(pairs):
        mutation = mutations[pair]
        for earlier in range(pair - pair % moving, pair):
            overlap = dot(mutation, mutations[earlier], mutation.size) / radius**2
            for axis in range(dimensions):
                mutation[axis] -= overlap * mutations[earlier, axis]
        stretch = radius / math.sqrt(dot(mutation, mutation, mutation.size))
        for axis in range(dimensions):
            mutation[axis] *= stretch
            points[1 + 2 * pair, axis] = min(1.0, max(0.0, centre[axis] + mutation[axis]))
            points[2 + 2 * pair, axis] = min(1.0, max(0.0, centre[axis] - mutation[axis]))


@kernel
def _recombine(
    parent: np.ndarray,
    mutations: np.ndarray,
    losses: np.ndarray,
    centre: np.ndarray,
    path: np.ndarray,
) -> float:
    """Update the centre and its path, and return the next radius."""
    pairs, dimensions = mutations.shape
    weights = np.zeros(pairs)
    for pair in range(pairs):
        ahead, behind = losses[1 + 2 * pair], losses[2 + 2 * pair]
        for loss in losses[1:]:
            weights[pair] += _compare(loss, ahead) - _compare(loss, behind)
    radius = math.sqrt(dot(mutations[0], mutations[0], dimensions))
    norm = max(1.0, math.sqrt(dot(weights, weights, pairs)))
    inherited = INHERITANCE * math.sqrt(min(pairs, 2 * dimensions) / dimensions)
    for axis in range(dimensions):
        step = 0.0
        for pair in range(pairs):
            step += weights[pair] * mutations[pair, axis] / norm
        centre[axis] = min(1.0, max(0.0, parent[axis] + inherited * step))
        made = (centre[axis] - parent[axis]) / (inherited * radius)
        path[axis] = (1 - PATH_RATE) * path[axis] + math.sqrt(PATH_RATE * (2 - PATH_RATE)) * made
    # Steps that agree make a path longer than 1, and call for a wider radius.
    return radius * math.exp(min(0.5, GROWTH * (dot(path, path, dimensions) - 1) - SHRINKAGE))


@kernel
def _compare(a: float, b: float) -> int:
    """The sign of a − b, also between infinities."""
    return 1 if a > b else -1 if a < b else 0
