"""Orthogonal distance regression, for inputs that have error bars too.

Each row is measured against the nearest point of the curve, in units of its error bars. That is
the likeliest true point, and for a line it gives York's fit (York et al. 2004).
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from paratope.data.observations import Observations
from paratope.formula.expression import Expression, Variable
from paratope.formula.tape import Tape
from paratope.formula.template import Template
from paratope.likelihood.summaries import finite

_ITERATIONS = 50
_SETTLED = 1e-7  # of the largest distance


class NearestPoints(NamedTuple):
    inputs: np.ndarray
    # Signed, in the target's unit: over the target's error bar, each is in standard deviations.
    distances: np.ndarray
    shares: np.ndarray  # the target's error bar over the row's effective one


class _Tangent(NamedTuple):
    """At the points to which the inputs have been moved by `shifts` times their ratios."""

    shifts: np.ndarray  # noisy inputs × rows, in the target's unit
    cost: np.ndarray  # the squared distance of each row from its point
    normal: np.ndarray  # noisy inputs × rows
    residuals: np.ndarray  # from the tangent, along the target's axis


class OrthogonalDistance:
    def __init__(self, template: Template, data: Observations) -> None:
        self._data, self._columns = data, [*map(data.names.index, data.input_errors)]
        self._ratios, self._correlations = np.stack([*data.input_errors.values()]).transpose(
            2, 0, 1
        )
        self._own_variance = 1 - np.sum(self._correlations**2, axis=0)  # of the target's error
        self._noisy: list[Expression] = [*map(Variable, self._columns)]
        self._tape = Tape(template.keyed, lambda node: node in self._noisy)

    def nearest(self, constants: Mapping[str, Any] | None = None) -> NearestPoints:
        """By Gauss-Newton steps in all rows at once. A row halves a step that fails."""
        best = self._tangent(np.zeros_like(self._ratios), constants)
        lengths = np.ones(len(best.cost))
        for _ in range(_ITERATIONS):
            variance = self._own_variance + np.sum(best.normal**2, axis=0)
            distances = best.residuals / np.sqrt(variance)
            steps = lengths * finite(-best.normal * best.residuals / variance - best.shifts)
            if not np.abs(steps).max() > _SETTLED * np.abs(finite(distances)).max():
                break
            trial = self._tangent(best.shifts + steps, constants)
            is_nearer = trial.cost < best.cost
            best = _Tangent(*(np.where(is_nearer, *pair) for pair in zip(trial, best, strict=True)))
            lengths = np.where(is_nearer, np.minimum(1.5 * lengths, 1.0), lengths / 4)
        return NearestPoints(self._moved(best.shifts), distances, 1 / np.sqrt(variance))

    def _moved(self, shifts: np.ndarray) -> np.ndarray:
        inputs = self._data.inputs.copy()
        inputs[:, self._columns] -= (self._ratios * shifts).T
        return inputs

    def _tangent(self, shifts: np.ndarray, constants: Mapping[str, Any] | None) -> _Tangent:
        tape, gradient = self._tape, np.zeros_like(shifts)
        values = tape.forward(self._moved(shifts).T, constants)
        for place, derivative in zip(tape.active, tape.backward(values), strict=True):
            gradient[self._noisy.index(tape.nodes[place])] += derivative
        gradient, residuals = finite(gradient * self._ratios), self._data.target - values[0]
        own = residuals - np.sum(self._correlations * shifts, axis=0)
        cost = np.sum(shifts**2, axis=0) + own**2 / self._own_variance
        residuals = residuals - np.sum(gradient * shifts, axis=0)
        return _Tangent(shifts, cost, gradient - self._correlations, residuals)


def fitted_values(template: Template, data: Observations) -> np.ndarray:
    """Those from which a likelihood takes the residuals. Unless the inputs have error bars, they
    are the formula's own."""
    if not data.input_errors:
        return template.evaluate(data.inputs)
    with np.errstate(all="ignore"):
        return data.target - OrthogonalDistance(template, data).nearest().distances


def with_effective_errors(template: Template, data: Observations) -> Observations:
    """With exact inputs, whose errors this curve's slopes have passed on to the target's."""
    with np.errstate(all="ignore"):
        shares = OrthogonalDistance(template, data).nearest().shares
    return replace(data, weights=(data.scales * shares) ** 2, input_errors={})
