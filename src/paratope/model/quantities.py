"""A model's derived quantities: for each group, and mixed over the alternatives."""

import math
import re
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from paratope.fitting.fit import Fit
from paratope.formula.expression import Expression
from paratope.formula.levels import Level
from paratope.formula.parameters import parameters_in
from paratope.formula.user_functions import functions_in
from paratope.inference.derived import Quantity, needed_columns
from paratope.inference.errors import critical_value, standard_error
from paratope.inference.profile import quantity_interval
from paratope.inference.quantity_text import read_quantity
from paratope.likelihood.mixture import mixed_interval
from paratope.model.bands import as_level, mixture
from paratope.model.components import following, meanings
from paratope.model.findings import Findings
from paratope.model.given_inputs import as_inputs, by_column, not_given

_NUMBERED = re.compile(r"c\d+")  # Each formula of a search has a c1 of its own.
_NEGLIGIBLE = 1e-4  # of a mixture's error


class Estimate(NamedTuple):
    """A quantity that follows from a fit, as `Model.derive` gives it.

    Attributes
    ----------
    value : float
        Its value under the chosen formula; NaN if the curve has no such thing, such as a peak.
    error : float
        Its standard error, which is infinite if the rows do not determine it.
    low, high : float
        The ends of its confidence interval. An infinite one is open.

    Examples
    --------
    >>> from paratope import fit_formula
    >>> decay = fit_formula("a*exp(-k*x)", [0, 1, 2, 3, 4], [10.1, 7.3, 5.6, 4.0, 3.1])
    >>> half_life = decay.derive("log(2)/k")
    >>> round(half_life.value, 2), round(half_life.low, 2), round(half_life.high, 2)
    (2.31, 2.14, 2.5)
    """

    value: float
    error: float
    low: float
    high: float


def estimates(
    model: Findings, text: str, level: float, at: Any
) -> list[tuple[dict[str, Level], Estimate]]:
    """One for each level of any category that it depends on, and that is not given."""
    domain, chosen, level = model.domain, model.fits[model.chosen], as_level(level)
    categories = domain.categories_by_column
    functions = model.run.settings.user_functions if model.run else functions_in(chosen.expression)
    expression = read_quantity(
        text, chosen.template, domain.names, categories, functions, following(chosen)
    )
    given = by_column(at, domain)
    spans = dict(given.pop(column) for column in [*given] if np.shape(given[column][1]) == (2,))
    ranges = [*map(tuple, domain.with_ranges(spans))]
    (row,) = as_inputs(given, domain, 1)
    missing = sorted(needed_columns(expression, chosen.template) - given.keys())
    for column in missing:
        if column not in categories:
            raise not_given(column, domain)
    mixed = mixture(model, lambda fit: _can_give(fit, chosen, expression, {*given, *missing}))
    found, is_odds = [], model.likelihood.is_log_odds
    for places in product(*(range(len(categories[column].levels)) for column in missing)):
        levels = {}
        for column, place in zip(missing, places, strict=True):
            row[column] = categories[column].codes[place]
            levels[domain.names[column]] = categories[column].levels[place]
        parts = [
            _estimate(model, fit, Quantity(expression, fit.loose, row, ranges, is_odds), level)
            for fit, _ in mixed
        ]
        found.append((levels, _mixed(parts, np.array([weight for _, weight in mixed]), level)))
    return found


def _can_give(fit: Fit, chosen: Fit, expression: Expression, known: set[int]) -> bool:
    """Its constants must have the same names as the chosen formula's, and mean the same."""
    names, own, wanted = parameters_in(expression).keys(), meanings(fit), meanings(chosen)
    has_names = names <= fit.template.parameters.keys() and not any(map(_NUMBERED.fullmatch, names))
    is_alike = all(own.get(name) == wanted.get(name) for name in names)
    return has_names and is_alike and needed_columns(expression, fit.template) <= known


def _estimate(model: Findings, fit: Fit, quantity: Quantity, level: float) -> Estimate:
    value, gradient = quantity(quantity.template.values)
    if not math.isfinite(value):
        return Estimate(*[math.nan] * 4)
    error = standard_error(quantity.template, fit.covariance, gradient)
    # A search's levels lean on each other, which the profile of a quantity does not allow for.
    data = None if model.run and fit.template.varying else model.data
    critical = critical_value(fit, model.likelihood, level)
    low, high = quantity_interval(fit, quantity, error, data, model.likelihood, critical)
    return Estimate(value, error, float(low), float(high))


def _mixed(parts: list[Estimate], weights: np.ndarray, level: float) -> Estimate:
    """About the chosen formula's value. Formulas that lack the quantity do not count."""
    values, errors, lows, highs = np.array(parts).T
    if len(parts) == 1 or not math.isfinite(errors[0]):
        return parts[0]
    counts = np.isfinite(errors)
    # One that is nearly undetermined may have an error far beyond its interval.
    errors[1:] = np.minimum(errors, np.maximum(values - lows, highs - values))[1:]
    error = math.sqrt(
        np.average((errors**2 + (values - values[0]) ** 2)[counts], None, weights[counts])
    )
    # `mixed_interval` would leave out one that is open, or that its form makes exact.
    least = np.where(errors < _NEGLIGIBLE * error, error, _NEGLIGIBLE * error)
    most = np.where(np.arange(len(parts)) == 0, math.inf, error / _NEGLIGIBLE)
    lows = values - (values - lows).clip(least, most)
    highs = values + (highs - values).clip(least, most)
    (low,), (high,) = mixed_interval(weights, values[:, None], lows[:, None], highs[:, None], level)
    return Estimate(parts[0].value, error, float(low), float(high))
