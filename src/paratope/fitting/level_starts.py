"""Starting values for level constants: each level is fitted alone, from many starts at once.

These are thousands of tiny fits of ten steps, each with its own damping, and so they run side by
side in arrays. The solver then fits the best of them together.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from paratope.data.observations import Observations
from paratope.fitting.linear import sums_by_level
from paratope.formula.expression import Expression
from paratope.formula.template import Template
from paratope.likelihood.summaries import finite

_ROWS_OF_A_LEVEL = 64
_ITERATIONS = 10
_STARTS = 12
# How far a start lies from the given values, as the standard deviation of a factor's logarithm.
_SCATTERS = np.array([0.0, 0.3, 0.3, 0.3, 0.6, 0.6, 0.6, 0.6, 1.0, 1.0, 1.0, 2.0])


def ranks_within(index: np.ndarray) -> np.ndarray:
    """How many earlier rows have each row's level."""
    order = np.argsort(index, kind="stable")
    ranks = np.empty(len(index), int)
    ranks[order] = np.arange(len(index)) - np.searchsorted(index[order], index[order])
    return ranks


def started(
    expression: Expression, keys: Sequence[str], table: Observations, passes: int = 2
) -> Expression:
    """With good values of these level constants, of one category, for each level in the table."""
    template = Template(expression)
    fits, random = _SeparateFits(template, keys, table), np.random.default_rng(0)
    best = given = template.values[fits.places]
    levels, count = best.shape
    for turn in range(passes):
        starts = best * np.exp(
            _SCATTERS[:, None, None] * random.normal(size=(_STARTS, *best.shape))
        )
        if turn:  # What suits one level is a good start for another, whole or in part.
            borrowed = best[random.integers(levels, size=(_STARTS, levels))]
            is_kept = random.random((_STARTS, levels, count)) < 0.3
            starts[1::3], starts[2::3] = borrowed[1::3], np.where(is_kept, best, borrowed)[2::3]
            starts[3::3] = np.where(is_kept, starts, given)[3::3]
        ends, costs = fits.descend(starts)
        # Among equal minima, as of a wave, the nearest keeps the levels' values comparable.
        with np.errstate(all="ignore"):
            typical = np.median(costs.min(axis=0) / fits.rows) + 1e-24
            distances = np.log1p(((ends - given) / (np.abs(given) + 1e-300)) ** 2).sum(axis=2)
            scores = fits.rows * np.log(costs / fits.rows + typical) + distances
        best = ends[np.nan_to_num(scores, nan=np.inf).argmin(axis=0), np.arange(levels)]
    values = template.values
    values[fits.places] = best
    return template.with_values(values).expression


class _SeparateFits:
    """On a least-squares table, with all of the formula's other constants held."""

    def __init__(self, template: Template, keys: Sequence[str], table: Observations) -> None:
        self._template, self._keys, places = template, keys, template.places_in(table.inputs)
        _, first, index = np.unique(places[keys[0]], return_index=True, return_inverse=True)
        # In the vector, for each level that has rows and each constant
        self.places = np.column_stack([places[key][first] for key in keys])
        self._bounds = template.bounds[:, self.places[0]]
        kept = ranks_within(index) < _ROWS_OF_A_LEVEL
        self._table, self._index = table.take(kept), index[kept]
        self.rows = np.bincount(self._index)

    def descend(self, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From starts × levels × constants, to the minima and their sums of squares."""
        tries, levels, count = starts.shape
        table = self._table.take(np.tile(np.arange(len(self._index)), tries))
        index = (self._index + levels * np.arange(tries)[:, None]).ravel()
        size = np.abs(table.target * table.scales).max() or 1.0
        table = replace(table, weights=(table.scales / size) ** 2)
        values = starts.reshape(-1, count).clip(*self._bounds)
        damping = np.full(tries * levels, 1e-3)
        with np.errstate(all="ignore"):
            grams = self._grams(values, table, index)
            for _ in range(_ITERATIONS):
                lengths = np.sqrt(np.einsum("gii->gi", grams)[:, :-1]) + 1e-150
                normal = grams[:, :-1, :-1] / lengths[:, None] / lengths[..., None]
                normal = np.nan_to_num(normal) + damping[:, None, None] * np.eye(count)
                steps = np.linalg.solve(normal, (grams[:, :-1, -1] / lengths)[..., None])
                trials = (values + steps[..., 0] / lengths).clip(*self._bounds)
                found = self._grams(trials, table, index)
                gains = (found[:, -1, -1] < grams[:, -1, -1]) & np.isfinite(found).all(axis=(1, 2))
                values[gains], grams[gains] = trials[gains], found[gains]
                damping = np.where(gains, damping / 10 + 1e-10, np.maximum(damping * 10, 1e-2))
        costs = np.nan_to_num(grams[:, -1, -1], nan=np.inf, posinf=np.inf)
        return values.reshape(starts.shape), costs.reshape(tries, levels)

    def _grams(self, values: np.ndarray, table: Observations, index: np.ndarray) -> np.ndarray:
        """Of each fit's Jacobian, and last of its residuals."""
        by_key = {key: own[index] for key, own in zip(self._keys, values.T, strict=True)}
        predicted, derivatives = self._template.derivatives(table.inputs, by_key)
        jacobian = [finite(derivatives[key] * table.scales) for key in self._keys]
        columns = np.array([*jacobian, (table.target - predicted) * table.scales])
        first, second = np.triu_indices(len(columns))
        grams = np.empty((len(values), len(columns), len(columns)))
        sums = sums_by_level(index, len(values), (columns[first] * columns[second]).T)
        grams[:, first, second] = grams[:, second, first] = sums
        return grams
