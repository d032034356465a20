"""Neighbourhoods of rows in which a target that swings fast elsewhere is slow enough to follow."""

import math

import numpy as np

from paratope.formula.machine import BLOCK

_POOL = 2048  # rows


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
    best, least, misfit, stretch = None, math.inf, math.inf, np.ones(width)
    for attempt in range(rng.choice([6, 12, 24, 40])):
        # First anywhere, and then every other time around the best so far.
        centre = rng.choice(
            inputs if best is None or attempt % 2 or attempt < 6 else inputs[best[0]]
        )
        scales = stretch * rng.lognormal(0.0, 0.8, width)
        order = np.argsort((((inputs - centre) * scales) ** 2).sum(axis=1), kind="stable")
        rows = order[:size]
        near, values = inputs[rows] - centre, target[rows]
        bowl = np.c_[np.ones(size), near, near**2, near * np.roll(near, 1, axis=1)]
        left = np.var(values - bowl @ np.linalg.lstsq(bowl, values)[0])
        if values.var() and left / values.var() < least:
            best, least, misfit, stretch = (rows, order[size:]), left / values.var(), left, scales
    return best if misfit < 0.15 * error else None
