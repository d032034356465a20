"""The band about a simulation, which holds a new measurement with the stated odds.

The constants' errors are small, and are linearised. The noise of a measured start and the spread
between runs are not, so each gets an ensemble of solutions.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from paratope.dynamics.estimate import Estimate
from paratope.dynamics.record import FitRecord
from paratope.dynamics.simulation import Solution
from paratope.likelihood.mixture import mixed_interval

_MEMBERS = 64


def ensemble(
    estimate: Estimate, record: FitRecord, start: np.ndarray | None, readings: np.ndarray
) -> list[Estimate]:
    """Equally likely versions of one run, with the central one first.

    Each state of the `start` is the mean of so many `readings`, or is exact if there are none.
    """
    if start is None:
        return [estimate.of_new_run()]
    centre, runs = estimate.from_start(start), len(estimate.values)
    is_read, own = readings > 0, np.flatnonzero(estimate.equations.is_own)
    if not is_read.any() and (runs == 1 or not len(own)):
        return [centre]
    values = np.repeat(centre.values, _MEMBERS, axis=0)
    starts, constants = np.split(values, [len(start)], axis=1)
    random = np.random.default_rng(0)
    errors = record.noise(start)[is_read] / np.sqrt(readings[is_read])
    starts[:, is_read] += errors * _draws(len(errors), _freedom(record), random)
    if runs > 1 and len(own):
        # The spread is itself estimated from the runs, and so is their centre.
        deviations = estimate.constants[:, own] - centre.constants[0, own]
        root = np.linalg.qr(deviations, "r") * np.sqrt((1 + 1 / runs) / (runs - 1))
        constants[:, own] += _draws(len(root), runs - 1, random) @ root
        constants.clip(*estimate.equations.limits, out=constants)
    return [centre, *(replace(centre, values=row[None]) for row in values)]


def _draws(columns: int, freedom: float, random: np.random.Generator) -> np.ndarray:
    """Members × columns: a Latin hypercube of Student's t."""
    from scipy.special import stdtrit

    quantiles = stdtrit(freedom, (np.arange(_MEMBERS) + 0.5) / _MEMBERS)
    return random.permuted(np.tile(quantiles[:, None], columns), axis=0)


def _freedom(record: FitRecord) -> float:
    return max(record.freedom / record.rows_per_draw, 1)


def band_of(
    weights: np.ndarray, solutions: Sequence[Solution], record: FitRecord, level: float
) -> tuple[np.ndarray, np.ndarray]:
    """The lows and the highs, as times × states. They are NaN where the first solution is."""
    from scipy.special import stdtrit

    middles = np.array([each.values for each in solutions])
    reach = np.hypot(record.noise(middles), [each.deviations for each in solutions])
    reach *= stdtrit(_freedom(record), (1 + level) / 2)
    lows, highs = middles - reach, middles + reach
    if len(solutions) == 1:
        return lows[0], highs[0]
    flat = [each.reshape(len(solutions), -1) for each in (middles, lows, highs)]
    low, high = mixed_interval(weights, flat[0], flat[1], flat[2], level)
    return low.reshape(middles.shape[1:]), high.reshape(middles.shape[1:])
