"""States that nobody gave: the one that a log's first rows show, and the one at rest."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from paratope.dynamics.equations import Equations
from paratope.dynamics.simulation import InitialValueProblem, Schedule, Start, solved
from paratope.fitting.descent import (
    FINE,
    QUICK,
    Accuracy,
    Damping,
    GaussNewton,
    levenberg_marquardt,
)
from paratope.fitting.linear import LeastSquares
from paratope.formula.expression import Variable, value_at
from paratope.formula.tape import Tape
from paratope.likelihood.summaries import finite, row_lengths

WARM_UP = 20  # rows that set a start, unless the user says how many
# The prior on a start: times the states' spread in the fit, and a share of that in any direction.
_WIDER, _ANY_DIRECTION = 2.0, 0.05
_NUDGE = 1e-5  # of the prior's width
_AT_REST = 1e-10  # of the states' sizes
_LEAST_NOISE = 1e-6  # of the readings' size

_Function = Callable[[np.ndarray], np.ndarray]


def _linearised(residuals: np.ndarray, jacobian: np.ndarray) -> LeastSquares:
    return LeastSquares.dense(finite(jacobian), -finite(residuals))


def _least_squares(
    residuals: _Function, jacobian: _Function, start: np.ndarray, accuracy: Accuracy
) -> np.ndarray:
    def cost(values: np.ndarray) -> float:
        return float(np.nan_to_num(np.sum(residuals(values) ** 2), nan=np.inf))

    def around(values: np.ndarray) -> GaussNewton[np.ndarray]:
        system = _linearised(residuals(values), jacobian(values))

        def step(damping: float) -> tuple[np.ndarray, float]:
            blocks, gain = system.step(damping, np.ones(len(values)))
            return blocks.shared, gain

        return GaussNewton(cost(values), step, lambda step: (values + step, cost(values + step)))

    with np.errstate(all="ignore"):
        return levenberg_marquardt(around, start, accuracy, Damping()).point


class StatePrior(NamedTuple):
    """Where the states were in a fit."""

    mean: np.ndarray
    root: np.ndarray  # of their covariance

    @classmethod
    def along(cls, path: np.ndarray) -> "StatePrior":
        """From rows × states."""
        deviations = (path - path.mean(axis=0)) / np.sqrt(len(path))
        stacked = np.vstack([deviations, _ANY_DIRECTION * np.diag(path.std(axis=0))])
        return cls(path.mean(axis=0), np.transpose(np.linalg.qr(stacked, "r")))

    @property
    def sizes(self) -> np.ndarray:
        return np.abs(self.mean) + row_lengths(self.root) + 1e-100


def estimated_start(
    run: InitialValueProblem,
    prior: StatePrior,
    schedule: Schedule,
    readings: np.ndarray,
    noise: np.ndarray,
    dispersion: float,
) -> Start:
    """The one whose solution follows the `readings` at the schedule's first times, within their
    `noise`. Both are times × variables."""
    states, mean, root, rows = len(prior.mean), prior.mean, _WIDER * prior.root, len(readings)
    schedule = Schedule(schedule.times[:rows], schedule.drive[:rows], schedule.asked[:rows])
    is_read = ~np.isnan(readings)
    # Within a dead time, the readings answer inputs from before the first row.
    is_later = is_read & (schedule.times >= schedule.times[0] + run.dead_time)[:, None]
    is_read = is_later if is_later.sum() > states else is_read
    noise = np.maximum(noise, _LEAST_NOISE * np.abs(finite(readings)).max(axis=0) + 1e-100)
    noise = noise * np.sqrt(min(dispersion, is_read.any(axis=1).sum()))

    def residuals(standard: np.ndarray) -> np.ndarray:
        trial = replace(run, values=np.r_[mean + root @ standard, run.values[states:]])
        path = solved(trial, schedule, prior.sizes, False).values
        return np.r_[((path - readings) / noise)[is_read], standard]

    def jacobian(standard: np.ndarray) -> np.ndarray:
        nudged = np.array([*map(residuals, standard + _NUDGE * np.eye(states))])
        return (nudged - residuals(standard)).T / _NUDGE

    seen = np.flatnonzero(is_read[0, :states])
    guess = np.linalg.lstsq(root[seen], readings[0, seen] - mean[seen])[0]
    best = _least_squares(residuals, jacobian, guess, QUICK)
    posterior = _linearised(residuals(best), jacobian(best)).posterior()
    return Start(mean + root @ best, np.zeros(states), root @ posterior.root.shared)


class Rest:
    """A system around its steady states. Its columns are those of `Equations.symbolic`."""

    def __init__(self, equations: Equations, sizes: np.ndarray) -> None:
        """`sizes` are typical of the states."""
        self._sides, self._sizes = equations.symbolic.sides, sizes
        self._tapes = [Tape(side, lambda node: isinstance(node, Variable)) for side in self._sides]

    def jacobian(self, columns: np.ndarray) -> np.ndarray:
        """Right sides × columns."""
        matrix = np.zeros((len(self._tapes), len(columns)))
        with np.errstate(all="ignore"):
            for row, tape in zip(matrix, self._tapes, strict=True):
                for at, derivative in zip(
                    tape.active, tape.backward(tape.forward(columns)), strict=True
                ):
                    row[tape.nodes[at].column] += derivative  # type: ignore[union-attr]
        return finite(matrix)

    def nearest(self, columns: np.ndarray) -> np.ndarray:
        """With the nearest states at which all rates are 0, or are as small as they get."""
        states = len(self._sizes)
        # Each rate counts by the change of the states that would make up for it.
        scales = _AT_REST * np.abs(self.jacobian(columns)[:states, :states]) @ self._sizes + 1e-100

        def rates(state: np.ndarray) -> np.ndarray:
            row = np.r_[state, columns[states:]]
            return np.array([value_at(rate, row) for rate in self._sides[:states]]) / scales

        def jacobian(state: np.ndarray) -> np.ndarray:
            return self.jacobian(np.r_[state, columns[states:]])[:states, :states] / scales[:, None]

        return np.r_[_least_squares(rates, jacobian, columns[:states], FINE), columns[states:]]
