"""A small table that holds what a very long one says beyond a formula.

Averaging the residuals over cells of the inputs shrinks their noise, and keeps any smooth term that
the formula lacks. The cells lie along just those columns that the residuals depend on.
"""

import math
from dataclasses import replace
from itertools import combinations

import numpy as np

from paratope.data.observations import Observations
from paratope.formula.expression import Expression, evaluate
from paratope.likelihood.base import Likelihood

_LEAST_ROWS_IN_A_CELL = 4
_FINE, _COARSE = 64, 4  # bins of a column, for the tests
_MOST_PAIRED = 20  # columns
_ROWS_FOR_EDGES = 65_536


def averaged(
    data: Observations, likelihood: Likelihood, formula: Expression, cells: int
) -> Observations | None:
    """A row for each cell, weighted by its precision. None if the residuals are noise alone."""
    predicted = evaluate(formula, data.inputs)
    weights = likelihood.weighed(data, predicted).scales ** 2
    residuals = data.target - predicted
    if not np.isfinite(residuals).all() or not (used := _columns(data.inputs, residuals, weights)):
        return None
    # A search screens on few rows, so a faint term shows best in few, full cells.
    cells = min(cells, _FINE * 3 ** len(used), len(weights) // _LEAST_ROWS_IN_A_CELL)
    used = used[: int(math.log2(cells))]
    codes = np.zeros(len(weights), int)
    for place, column in enumerate(used):
        count = int(cells ** (1 / (len(used) - place)) + 1e-9)
        codes, cells = codes * count + _bins(data.inputs[:, column], count), cells // count
    _, first, cell = np.unique(codes, return_index=True, return_inverse=True)
    mass = np.bincount(cell, weights)
    # The other columns are those of the cell's first row, so the formula's own terms still show.
    inputs = data.inputs[first]
    for column in used:
        inputs[:, column] = np.bincount(cell, weights * data.inputs[:, column]) / mass
    target = evaluate(formula, inputs) + np.bincount(cell, weights * residuals) / mass
    table = replace(data, inputs=inputs, target=target).with_scales(np.sqrt(mass))
    return table.take(np.isfinite(target) & (mass > 0))


def _bins(values: np.ndarray, count: int) -> np.ndarray:
    """Each holds about as many rows."""
    edges = np.quantile(values[:_ROWS_FOR_EDGES], np.arange(1, count) / count)
    return edges.searchsorted(values)


def _columns(inputs: np.ndarray, residuals: np.ndarray, weights: np.ndarray) -> list[int]:
    """Those on which the residuals clearly depend, alone or with another. The clearest first."""
    pulls = weights * (residuals - np.average(residuals, weights=weights))
    squares, width = pulls**2, inputs.shape[1]

    def chi_squared(codes: np.ndarray) -> np.ndarray:
        """With its degrees of freedom. Each bin has its own variance, as the noise may vary."""
        sums, variances = np.bincount(codes, pulls), np.bincount(codes, squares)
        kept = variances > 0
        return np.array([(sums[kept] ** 2 / variances[kept]).sum(), kept.sum() - 1])

    clarity, coarse, alone = np.zeros(width), [], []
    for column in range(width):
        fine = _bins(inputs[:, column], _FINE)
        coarse.append((fine // (_FINE // _COARSE)).astype(np.uint8))
        alone.append(chi_squared(coarse[-1]))
        tests = alone[-1], chi_squared(fine // _COARSE), chi_squared(fine)
        clarity[column] = max(_deviations(*test) for test in tests)
    pairs = list(combinations(np.argsort(-clarity)[:_MOST_PAIRED], 2))
    for a, b in pairs:
        together = chi_squared(coarse[a] * _COARSE + coarse[b]) - alone[a] - alone[b]
        clarity[[a, b]] = np.maximum(clarity[[a, b]], _deviations(*together))
    chance = math.sqrt(2 * math.log(3 * width + len(pairs))) + 1.0
    return [column for column in np.argsort(-clarity).tolist() if clarity[column] > chance]


def _deviations(chi_squared: float, freedom: float) -> float:
    """As many standard deviations are as unlikely (Wilson and Hilferty 1931)."""
    if freedom < 1:
        return 0.0
    variance = 2 / (9 * freedom)
    return (math.cbrt(chi_squared / freedom) - 1 + variance) / math.sqrt(variance)
