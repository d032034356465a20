"""Formulas for one hole from rs-IGP, which knows forms that no library lists."""

from dataclasses import dataclass, replace

import numpy as np

from paratope.data.observations import Observations
from paratope.dynamics.linearisation import Linearisation
from paratope.dynamics.smoothed import Smoothed
from paratope.dynamics.terms import Filling
from paratope.errors import InputError
from paratope.problem.problem import Problem
from paratope.problem.settings import Settings

SECONDS_PER_EFFORT = 20.0  # at most
_ROWS = 128
_MOST_NODES = 36


@dataclass(frozen=True)
class RateTable:
    """What a hole must be for the equations to give the smoothed rates, against its arguments."""

    data: Observations
    misfit: float  # of the present filling, as a share of the target's size

    @classmethod
    def of(cls, around: Linearisation, smoothed: Smoothed, hole: int) -> "RateTable | None":
        """None for a hole that stands with different arguments, or has no effect."""
        sites = around.skeleton.holes[hole]
        if len({around.skeleton.sites[site].operands for site in sites}) > 1:
            return None
        noise = smoothed.errors * smoothed.spreads
        derivatives = around.by_site[:, :, sites].sum(axis=2) / noise
        weights = (derivatives**2).sum(axis=1)
        with np.errstate(all="ignore"):
            gradients = derivatives * (smoothed.rates - around.rates) / noise
            residuals = np.where(derivatives != 0, gradients, 0.0).sum(axis=1) / weights
        target, inputs = around.values[sites[0]] + residuals, around.arguments[sites[0]]
        is_sure = smoothed.series.has_measurement & np.isfinite(target + inputs.sum(axis=1))
        for run in smoothed.series.runs:  # A smooth curve's rate is poor at its ends.
            weights[run][[0, -1]] /= 100
        if len(rows := np.flatnonzero(is_sure)) < 8 or not target[rows].any():
            return None
        # Half of the rows are even in time, and half along the way that the states go.
        way = np.cumsum(smoothed.variation[rows]) / smoothed.variation.sum() + np.linspace(
            0, 1, len(rows)
        )
        rows = rows[np.unique(np.searchsorted(way, np.linspace(way[0], way[-1], _ROWS)))]
        weights = weights[rows] / weights[rows].max()
        misfit = np.sqrt((weights @ residuals[rows] ** 2) / (weights @ target[rows] ** 2))
        return cls(Observations(inputs[rows], target[rows], weights=weights), float(misfit))


def breed(
    table: Observations, settings: Settings, effort: float, dimensions: np.ndarray | None, seed: int
) -> list[Filling]:
    """The front, from its most exact formula down."""
    from paratope.discovery.loop import search  # A typed system does without it.

    size = min(settings.max_size, _MOST_NODES)
    settings = replace(settings.by_least_squares(), effort=effort, max_time=None, max_size=size)
    try:
        outcome = search(Problem(table, settings, dimensions), seed=seed, extras=["long front"])
    except InputError:  # The rates are too large or small to search, or no formula keeps to limits.
        return []
    if outcome.stopped_by == "interrupt":
        raise KeyboardInterrupt
    choice, width = outcome.choice, table.inputs.shape[1]
    found = dict.fromkeys([*(each for each, _ in choice.alternatives[:3]), *choice.front[::-1]])
    return [Filling.of_formula(each.expression, width) for each in found]
