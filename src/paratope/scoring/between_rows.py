"""What a formula does where there are no rows. One that fits noise tends to run wild there."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from paratope.data.observations import Observations
from paratope.formula.expression import Expression, evaluate
from paratope.likelihood.base import Likelihood
from paratope.scoring.priors import waves

_PROBES = 512
_BEYOND = 0.15  # of an input's range
_WORST_NATS, _MEAN_NATS = 1.5, 10.0
_CORNER_SLACK = 3.0  # ranges
_UNDEFINED = 10.0  # A probe with no value, or the wrong sign, counts as this many ranges off.


class BetweenRows:
    def __init__(self, data: Observations, likelihood: Likelihood) -> None:
        self._inputs, self._likelihood = data.inputs[:_PROBES], likelihood
        self._probes = np.vstack([probes(data, _BEYOND), _at_no_count(data)])
        self._corners = _within_one_level(data, _corners)
        self._rows = len(data.target) / likelihood.dispersion
        self._low, self._high = likelihood.stabilised(likelihood.value_range(data))
        # Where the noise grows with the value, a target that has one sign keeps it.
        self._sign = 0
        if likelihood.is_least_squares and np.ptp(
            likelihood.scales(data, data.target) / data.scales
        ):
            self._sign = int(self._low > 0) - int(self._high < 0)

    def nats(self, expression: Expression, counts_turns: bool) -> float:
        """The turns of a named law's wave need no count: the prior of its period has paid."""
        turns = (self._turns(wave.operands[0]) for wave in waves(expression))
        return self._excursions(expression) + (sum(turns) if counts_turns else 0.0)

    def _excursions(self, expression: Expression) -> float:
        """The probes count as a few more rows, of which only the target's range is known. In the
        corners of the inputs' ranges, where no row may ever be, only an explosion counts."""
        near, corners = (
            self._ranges_off(expression, each) for each in (self._probes, self._corners)
        )
        worst = max(near.max(), corners.max(initial=0, where=corners != _UNDEFINED) / _CORNER_SLACK)
        return float(_WORST_NATS * np.log1p(worst**2) + _MEAN_NATS * np.log1p(near**2).mean())

    def _ranges_off(self, expression: Expression, points: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            values = self._likelihood.stabilised(evaluate(expression, points))
            excess = np.maximum(self._low - values, values - self._high)
            off = (excess / (self._high - self._low or 1.0)).clip(0, 1e100)
            return np.where(np.isfinite(values) & (values * self._sign >= 0), off, _UNDEFINED)

    def _turns(self, angle: Expression) -> float:
        """Each turn is one more frequency that could have been tried. A wave that makes half a
        turn between neighbouring angles is a table of random numbers, and costs a nat a row."""
        angles = np.unique(evaluate(angle, self._inputs))
        gap = float(np.median(np.diff(angles))) if len(angles) > 1 else 0.0
        return math.log1p(np.ptp(angles) / math.tau) + self._rows * min(gap / math.pi, 1.0) ** 4


def probes(data: Observations, beyond: float) -> np.ndarray:
    """Points between the rows, and up to that share of an input's range `beyond` them."""
    return _within_one_level(data, partial(_between, beyond=beyond))


def _within_one_level(data: Observations, make: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Points that are made of the quantities alone, at the levels of the first row."""
    quantities = [at for at in range(data.inputs.shape[1]) if at not in data.categories_by_column]
    if not quantities:
        return data.inputs[:1]
    made = make(data.inputs[:, quantities])
    points = np.tile(data.inputs[0], (len(made), 1))
    points[:, quantities] = made
    return points


def _corners(inputs: np.ndarray) -> np.ndarray:
    low, high = inputs.min(axis=0), inputs.max(axis=0)
    shares = np.random.default_rng(0).uniform(-0.5, 1.5, (_PROBES // 2, len(low))).clip(0, 1)
    return low + shares * (high - low)


def _at_no_count(data: Observations) -> np.ndarray:
    """A column of counts that comes down to 1 may well be 0 in a new row."""
    inputs, points = data.inputs, [np.empty((0, data.inputs.shape[1]))]
    for column in np.flatnonzero((inputs.min(axis=0) == 1) & ~(inputs % 1).any(axis=0)):
        if column not in data.categories_by_column:
            points.append(inputs[inputs[:, column] == 1][:1].copy())
            points[-1][:, column] = 0.0
    return np.vstack(points)


def _between(inputs: np.ndarray, beyond: float) -> np.ndarray:
    """Points between two rows. In half of them, one input moves anywhere in its range,
    or by that share of it `beyond`."""
    random, low, high = np.random.default_rng(0), inputs.min(axis=0), inputs.max(axis=0)
    first, second = inputs[random.integers(len(inputs), size=(2, _PROBES))]
    points = first + (second - first) * random.uniform(size=(_PROBES, 1)) ** 3
    # A column that keeps its sign is taken to do so further out too.
    bulk = np.quantile(inputs, [0.05, 0.95], axis=0)  # A long tail will reach further yet.
    below, above = (
        np.maximum(beyond * (high - low), gap) for gap in (bulk[0] - low, high - bulk[1])
    )
    least = np.where(low >= 0, np.maximum(low - below, low * (1 - 2 * beyond)), low - below)
    most = np.where(high <= 0, np.minimum(high + above, high * (1 - 2 * beyond)), high + above)
    moved = np.arange(_PROBES // 2)
    column = moved % inputs.shape[1]
    shares = random.uniform(-0.1, 1.1, len(moved)).clip(0, 1)
    points[moved, column] = least[column] + shares * (most - least)[column]
    return points
