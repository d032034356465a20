"""Neighbourhoods of rows in which a target that swings fast elsewhere is slow enough to follow."""

import math
from typing import NamedTuple

import numpy as np

from paratope.engine.machine import BLOCK

_POOL = 2048  # rows


class _Patch(NamedTuple):
    rows: np.ndarray
    distances: np.ndarray  # of all rows from its centre
    stretch: np.ndarray  # how much each column counts in those
    misfit: float  # the mean square that a bowl leaves
    roughness: float  # that, as a share of the patch's variance


def smooth_patch(
    inputs: np.ndarray, target: np.ndarray, error: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray] | None:
    """Rows that a bowl fits with far less than the mean square `error`, if such are found.

    Then come the other rows, the nearest first.
    """
    inputs = inputs[:_POOL] - inputs.min(axis=0)
    inputs /= np.maximum(inputs.max(axis=0), 1e-300)
    size, width = rng.choice([BLOCK * 5 // 8, BLOCK]), inputs.shape[1]
    if len(inputs) < 4 * BLOCK or 3 * width >= size // 2:
        return None
    best: _Patch | None = None
    for attempt in range(rng.choice([6, 12, 24, 40])):
        # First anywhere, and then every other time around the best so far.
        near_best = attempt >= 6 and attempt % 2 == 0
        centre = rng.choice(inputs[best.rows] if best and near_best else inputs)
        stretch = (best.stretch if best else 1.0) * rng.lognormal(0.0, 0.8, width)
        patch = _patch(inputs - centre, target, stretch, size)
        if patch.roughness < (best.roughness if best else math.inf):
            best = patch
    if best is None or not best.misfit < 0.15 * error:
        return None
    order = np.argsort(best.distances, kind="stable")
    return order[:size], order[size:]


def _patch(offsets: np.ndarray, target: np.ndarray, stretch: np.ndarray, size: int) -> _Patch:
    distances = offsets**2 @ stretch**2
    rows = np.argpartition(distances, size)[:size]
    near, values = offsets[rows], target[rows]
    quadratic = np.column_stack([np.ones(size), near, near**2, near * np.roll(near, 1, axis=1)])
    misfit = np.var(values - quadratic @ np.linalg.lstsq(quadratic, values)[0])
    variance = values.var()
    return _Patch(rows, distances, stretch, misfit, misfit / variance if variance else math.inf)
