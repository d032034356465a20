"""What a formula does where there are no rows. One that fits noise tends to run wild there."""

import math

import numpy as np

from paratope.choice.priors import waves
from paratope.data.observations import Observations
from paratope.formula.expression import Expression, evaluate

_PROBES = 512
_BEYOND = 0.15  # of an input's range
_WORST_NATS, _MEAN_NATS = 1.5, 10.0
_UNDEFINED = 10.0  # A probe with no value, or the wrong sign, counts as so many ranges off.
_ALIASED_NATS = 12.0


class BetweenRows:
    def __init__(self, data: Observations, keeps_its_sign: bool) -> None:
        """With proportional noise, a target that has one sign `keeps_its_sign`."""
        self._inputs, self._probes = data.inputs[:_PROBES], _probes(data.inputs)
        self._low, self._high = float(data.target.min()), float(data.target.max())
        self._sign = float((self._low > 0) - (self._high < 0)) * keeps_its_sign

    def nats(self, expression: Expression) -> float:
        return self._excursions(expression) + sum(
            self._turns(wave.operands[0]) for wave in waves(expression)
        )

    def _excursions(self, expression: Expression) -> float:
        """The probes count as a few more rows, of which only the target's range is known."""
        values, span = evaluate(expression, self._probes), self._high - self._low or 1.0
        with np.errstate(all="ignore"):
            beyond = (np.maximum(self._low - values, values - self._high) / span).clip(0, 1e100)
        beyond[~np.isfinite(values) | (values * self._sign < 0)] = _UNDEFINED
        surprises = np.log1p(beyond**2)
        return float(_WORST_NATS * surprises.max() + _MEAN_NATS * surprises.mean())

    def _turns(self, angle: Expression) -> float:
        """Each turn is one more frequency that could have been tried. A wave that turns by more
        than half between neighbouring angles acts as a table of random numbers."""
        angles = np.unique(evaluate(angle, self._inputs))
        gap = float(np.median(np.diff(angles))) if len(angles) > 1 else 0.0
        return math.log1p(np.ptp(angles) / math.tau) + _ALIASED_NATS * min(gap / math.pi, 1.0) ** 4


def _probes(inputs: np.ndarray) -> np.ndarray:
    """Points between two rows. In half of them, one input moves anywhere in or near its range."""
    random, low, high = np.random.default_rng(0), inputs.min(axis=0), inputs.max(axis=0)
    first, second = inputs[random.integers(len(inputs), size=(2, _PROBES))]
    probes = first + (second - first) * random.uniform(size=(_PROBES, 1)) ** 3
    # A column that keeps its sign is taken to do so further out too.
    margin = _BEYOND * (high - low)
    least = np.where(low >= 0, np.maximum(low - margin, low * (1 - 2 * _BEYOND)), low - margin)
    most = np.where(high <= 0, np.minimum(high + margin, high * (1 - 2 * _BEYOND)), high + margin)
    moved = np.arange(_PROBES // 2)
    column = moved % inputs.shape[1]
    shares = random.uniform(-0.1, 1.1, len(moved)).clip(0, 1)
    probes[moved, column] = least[column] + shares * (most - least)[column]
    return probes
