"""The standard error of anything that depends on a fit's constants, by the delta method."""

import math
from collections import Counter

import numpy as np

from paratope.data.observations import Observations
from paratope.fitting.fit import Covariance, Fit
from paratope.fitting.unknowns import Unknowns
from paratope.formula.template import Template
from paratope.likelihood.base import Likelihood

_CANCELS = 1e-5  # Terms whose sum is a smaller share of their sizes add up to 0.
_CREDIBLE = 0.05  # the least p of χ² at which error bars are taken at their word


def standard_error(template: Template, covariance: Covariance, gradient: np.ndarray) -> float:
    """Of a function of the template's vector. It is infinite if the rows leave that open."""
    places = np.flatnonzero(gradient)
    null = gradient[places, None] * joint(template, covariance.null, places)[places]
    if not (np.abs(null.sum(axis=0)) <= _CANCELS * np.abs(null).sum(axis=0)).all():
        return math.inf
    return math.hypot(*gradient @ joint(template, covariance.root, places))


def joint(template: Template, directions: np.ndarray, places: np.ndarray) -> np.ndarray:
    """A covariance's root, or its null space, that holds between the levels at `places` too.

    A `Covariance` stacks the independent errors of the largest category's levels in its last
    columns. Here each of those levels gets columns of its own.
    """
    if not template.varying:
        return directions
    sizes = Counter(each.column for each in template.varying for _ in each.values)
    ((column, _),) = sizes.most_common(1)
    spans = [template.spans[each.name] for each in template.varying if each.column == column]
    levels = np.column_stack([np.arange(span.start, span.stop) for span in spans])
    is_own = directions[levels].any(axis=1)  # levels × directions
    is_own &= ~np.delete(directions, levels.ravel(), axis=0).any(axis=0)
    is_own &= is_own[:, ::-1].cumsum(axis=1)[:, ::-1] <= len(spans)
    shared, blocks = directions.copy(), []
    shared[levels] = np.where(is_own[:, None], 0.0, directions[levels])
    for level in np.flatnonzero(np.isin(levels, places).any(axis=1)):
        blocks.append(np.zeros((len(directions), is_own[level].sum())))
        blocks[-1][levels[level]] = directions[levels[level]][:, is_own[level]]
    return np.hstack([shared, *blocks])


def correlations(fit: Fit) -> np.ndarray:
    """Between the values of the template's vector; NaN for one that is undetermined."""
    covariance = fit.own_covariance
    errors = covariance.standard_errors
    root = joint(fit.template, covariance.root, np.arange(len(errors)))
    with np.errstate(all="ignore"):
        unit = root / np.where(covariance.determined, errors, math.nan)[:, None]
    return (unit @ unit.T).clip(-1, 1)


def leverages(template: Template, data: Observations, likelihood: Likelihood) -> np.ndarray:
    """How far each row decides its own fitted value. They add up to the Jacobian's rank."""
    unknowns = Unknowns(template, data, pools=False)
    with np.errstate(all="ignore"):
        predicted, derivatives = unknowns.derivatives(unknowns.start)
        scales = likelihood.scales(data, predicted)
        system = unknowns.least_squares(derivatives, scales, 0 * scales, unknowns.start, None)
        return system.posterior().leverage


def critical_value(fit: Fit, likelihood: Likelihood, level: float) -> float:
    """How many standard errors an interval reaches: Student's t, unless the noise is known."""
    from scipy.special import chdtrc, ndtri, stdtrit

    freedom, chi = fit.scatter.freedom, fit.scatter.chi
    is_known = likelihood.has_known_size and likelihood.dispersion == 1
    has_credible_bars = chi is not None and chdtrc(freedom, freedom * chi**2) > _CREDIBLE
    if is_known or has_credible_bars or freedom < 1:
        return float(ndtri((1 + level) / 2))
    return float(stdtrit(freedom, (1 + level) / 2))
