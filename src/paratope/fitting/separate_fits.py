"""Many small fits at once: each level of a table alone, and from many starts.

They take a dozen steps, each with its own damping, and so they run side by side in arrays. The
solver then takes the best of them further.
"""

from collections.abc import Sequence

import numpy as np

from paratope.data.observations import Observations
from paratope.formula.template import Template

_FIRST_DAMPING = 1e-3
_LONGEST_LOG_STEP = 2.0


def ranks_within(index: np.ndarray) -> np.ndarray:
    """How many earlier rows have each row's level."""
    order = np.argsort(index, kind="stable")
    ranks = np.empty(len(index), int)
    ranks[order] = np.arange(len(index)) - np.searchsorted(index[order], index[order])
    return ranks


class SeparateFits:
    """Of some constants on a least-squares table, with all others held. They must all be shared, or
    all vary by one category. `most` limits each level's rows. With `by_factors`, every constant
    moves by factors, and not only those whose priors say so."""

    def __init__(
        self,
        template: Template,
        keys: Sequence[str],
        table: Observations,
        most: int,
        by_factors: bool = False,
    ) -> None:
        self._template, self._keys = template, keys
        by_key = template.places_in(table.inputs)
        places = [np.broadcast_to(by_key[key], len(table.target)) for key in keys]
        _, first, index = np.unique(places[0], return_index=True, return_inverse=True)
        # In the vector, for each level that has rows and each constant
        self.places = np.column_stack([each[first] for each in places])
        self._bounds = template.bounds[:, self.places[0]]
        priors = (template.parameters[key].prior for key in keys)
        self._is_log = np.array([bool(prior and prior.is_log) for prior in priors]) | by_factors

        # Levels × rows. A short level is filled up with copies of a row, which have no weight.
        ranks = ranks_within(index)
        kept = np.flatnonzero(ranks < most)
        self.rows = np.bincount(index[kept])
        grid = np.tile(first[:, None], self.rows.max())
        grid[index[kept], ranks[kept]] = kept
        scales = table.scales[grid] * (np.arange(grid.shape[1]) < self.rows[:, None])
        self._inputs, self._target = table.inputs[grid.T], table.target[grid]
        self._scales = scales / (np.abs(self._target * scales).max() or 1.0)

    def descend(self, starts: np.ndarray, iterations: int) -> tuple[np.ndarray, np.ndarray]:
        """From starts × levels × constants, to the minima and their sums of squares."""
        values, unit = starts.clip(*self._bounds), np.eye(starts.shape[2])
        damping = np.full(starts.shape[:2], _FIRST_DAMPING)
        with np.errstate(all="ignore"):
            grams = self._grams(values)
            for _ in range(iterations):
                lengths = np.sqrt(grams.diagonal(0, 2, 3)[..., :-1]) + 1e-150
                normal = grams[..., :-1, :-1] / lengths[..., None, :] / lengths[..., None]
                normal = (
                    np.where(np.isfinite(normal), normal, 0.0) + damping[..., None, None] * unit
                )
                steps = np.linalg.solve(normal, (grams[..., :-1, -1] / lengths)[..., None])
                trials = self._moved(values, steps[..., 0] / lengths)
                found = self._grams(trials)
                gains = ~(found[..., -1, -1] >= grams[..., -1, -1]) & np.isfinite(found.sum((2, 3)))
                values[gains], grams[gains] = trials[gains], found[gains]
                damping = np.where(gains, damping / 10 + 1e-10, np.maximum(damping * 10, 1e-3))
        costs = grams[..., -1, -1]
        return values, np.where(np.isnan(costs), np.inf, costs)

    def _moved(self, values: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """A constant that may be of many sizes moves by a factor."""
        factors = np.exp((steps / values).clip(-_LONGEST_LOG_STEP, _LONGEST_LOG_STEP))
        moved = np.where(self._is_log & (values != 0), values * factors, values + steps)
        return np.minimum(np.maximum(moved, self._bounds[0]), self._bounds[1])

    def _grams(self, values: np.ndarray) -> np.ndarray:
        """Of each fit's Jacobian, and last of its residuals."""
        by_key = {key: values[..., at, None] for at, key in enumerate(self._keys)}
        predicted, derivatives = self._template.derivatives(self._inputs, by_key)
        columns = np.empty((*values.shape[:2], len(self._keys) + 1, self._target.shape[1]))
        for at, key in enumerate(self._keys):
            columns[:, :, at] = derivatives[key]
        columns[~np.isfinite(columns)] = 0.0
        columns[:, :, -1] = self._target - predicted
        columns *= self._scales[:, None]
        return np.asarray(columns @ columns.swapaxes(2, 3))
