"""Prediction intervals, mixed over a model's alternatives."""

from collections.abc import Callable, Collection
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from paratope.errors import InputError
from paratope.fitting.fit import Fit
from paratope.formula.expression import columns
from paratope.likelihood.base import Likelihood
from paratope.likelihood.mixture import mixed_interval
from paratope.model.findings import Findings


def as_level(level: Any) -> float:
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise InputError(f"The level must lie between 0 and 1, such as 0.9; not {level!r}.")
    return float(level)


def mixture(model: Findings, can_answer: Callable[[Fit], bool]) -> list[tuple[Fit, float]]:
    """The alternatives that can, the chosen one first. One that was selected stands alone."""
    chosen = model.fits[model.chosen]
    mixed = [(fit, weight) for fit, weight in model.contenders if can_answer(fit)]
    return mixed if mixed and mixed[0][0].template == chosen.template else [(chosen, 1.0)]


def prediction_band(
    model: Findings,
    inputs: np.ndarray,
    known: Collection[int],
    level: float,
    sigma: np.ndarray | None = None,
    replicates: int = 1,
) -> tuple[np.ndarray, np.ndarray]:
    """For the mean of `replicates` new measurements. Only the `known` columns hold values."""
    likelihood = model.likelihood
    if sigma is not None and not likelihood.is_least_squares:
        raise InputError(f"The {likelihood.loss} loss takes no error bars.")
    mixed = mixture(
        model, lambda fit: not likelihood.has_known_size and columns(fit.expression) <= {*known}
    )
    with np.errstate(all="ignore"):
        parts = [_band(fit, likelihood, inputs, level, sigma, replicates) for fit, _ in mixed]
    middles, lows, highs = np.array(parts).transpose(1, 0, 2)
    if len(mixed) == 1:
        return lows[0], highs[0]
    return mixed_interval(np.array([weight for _, weight in mixed]), middles, lows, highs, level)


def _band(
    fit: Fit,
    likelihood: Likelihood,
    inputs: np.ndarray,
    level: float,
    sigma: np.ndarray | None,
    replicates: int,
) -> np.ndarray:
    """One formula's predictions, and the ends of their intervals."""
    found, scatter, total = fit.propagate(inputs), fit.scatter, 1
    if replicates > 1:  # A mean is nearer to Gaussian than the residuals' quantiles say.
        floor, share = scatter.floor / replicates**0.5, scatter.share / replicates**0.5
        scatter = replace(scatter, floor=floor, share=share, quantiles=np.empty(0))
        sigma = None if sigma is None else sigma / replicates**0.5
    if likelihood.has_known_size and not likelihood.is_log_odds:
        total = replicates  # A sum of counts is a count.
    ends = likelihood.interval(total * found.values, total * found.errors, scatter, level, sigma)
    band = np.array([likelihood.expected(found.values), *(end / total for end in ends)])
    return np.where(np.isfinite(found.values), band, np.nan)
