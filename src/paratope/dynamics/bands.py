"""The band about a simulation, which holds a new measurement with the stated odds.

The constants' errors are small, and are linearised. The noise of a measured start and the spread
between runs are not, so each gets an ensemble of solutions.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from paratope.dynamics.simulation import InitialValueProblem, Solution, Start
from paratope.fitting.fit import Fit
from paratope.likelihood.mixture import mixed_interval
from paratope.likelihood.scatter import Scatter

_MEMBERS = 64


def ensemble(
    fit: Fit, scatters: Sequence[Scatter], start: Start | None
) -> list[InitialValueProblem]:
    """Equally likely versions of one run, with the central one first."""
    centre = InitialValueProblem.of(fit, start)
    equations, runs = centre.equations, len(centre.equations.places)
    own = np.flatnonzero(equations.is_own)
    if start is None or not (start.readings.any() or (runs > 1 and len(own))):
        return [centre]
    is_read = start.readings > 0
    values = np.tile(centre.values, (_MEMBERS, 1))
    starts, constants = np.split(values, [len(is_read)], axis=1)
    random = np.random.default_rng(0)
    noise = np.array(
        [scatter.at(value) for scatter, value in zip(scatters, start.values, strict=False)]
    )
    errors = noise[is_read] / np.sqrt(start.readings[is_read])
    starts[:, is_read] += errors * _draws(len(errors), scatters[0].freedom, random)
    if runs > 1 and len(own):
        # The spread is itself estimated from the runs, and so is their centre.
        deviations = equations.constants(runs)[:, own] - constants[0, own]
        root = np.linalg.qr(deviations, "r") * np.sqrt((1 + 1 / runs) / (runs - 1))
        constants[:, own] += _draws(len(root), runs - 1, random) @ root
        constants.clip(*equations.limits, out=constants)
    return [centre, *(replace(centre, values=row) for row in values)]


def _draws(columns: int, freedom: float, random: np.random.Generator) -> np.ndarray:
    """Members × columns: a Latin hypercube of Student's t."""
    from scipy.special import stdtrit

    quantiles = stdtrit(freedom, (np.arange(_MEMBERS) + 0.5) / _MEMBERS)
    return random.permuted(np.tile(quantiles[:, None], columns), axis=0)


def band_of(
    weights: np.ndarray, solutions: Sequence[Solution], scatters: Sequence[Scatter], level: float
) -> tuple[np.ndarray, np.ndarray]:
    """The lows and the highs, as times × states. They are NaN where the first solution is."""
    middles = np.array([each.values for each in solutions])
    reach = np.array([each.deviations for each in solutions])
    for at, scatter in enumerate(scatters):
        reach[..., at] = scatter.half_widths(middles[..., at], reach[..., at], level, None)
    lows, highs = middles - reach, middles + reach
    if len(solutions) == 1:
        return lows[0], highs[0]
    flat = [each.reshape(len(solutions), -1) for each in (middles, lows, highs)]
    low, high = mixed_interval(weights, flat[0], flat[1], flat[2], level)
    return low.reshape(middles.shape[1:]), high.reshape(middles.shape[1:])
