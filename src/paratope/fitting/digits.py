"""A fit's constants made exact, and rounded, whatever the response that they were fitted to."""

import math
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from paratope.fitting.exact_numbers import Gaussian, rounded, shortened, snap
from paratope.fitting.fit import Fit
from paratope.fitting.runaways import least_factor
from paratope.formula.expression import Constant, Expression
from paratope.formula.template import Template

NATS_FOR_A_CONSTANT = 5.0  # how much worse a formula may fit for each one that it does without
NATS_FOR_ROUNDING = 0.1  # for each constant
_ROUNDING_SHARES = (0.2, 0.01, 1e-4)  # of a standard error

Misfit = Callable[[Expression], float]  # the nats of the residuals, with the constants as they are


def _gaussian(fit: Fit, rows: int) -> Gaussian:
    """An exact fit has the room of its rounding errors, which more rows do not average away."""
    room = math.sqrt(0.1 * rows) if fit.is_exact else 1.0
    return Gaussian(fit.template.values, fit.covariance.root * room)


def with_exact_numbers(
    fit: Fit,
    keys: Iterable[str],
    rows: int,
    allows: Callable[[Expression], bool] = lambda expression: True,
) -> tuple[Expression, int]:
    """With an exact number for each of these shared constants that could be one, and how many
    those are. The others have moved with them, and are not refitted."""
    template, estimate = fit.template, _gaussian(fit, rows)
    labels = template.labels

    def with_exact(exact: dict[int, float]) -> Expression:
        numbers = {labels[at]: Constant(value, fitted=False) for at, value in exact.items()}
        return template.with_values(estimate.values.clip(*template.bounds)).replaced(numbers)

    places = [*map(labels.index, keys)]
    exponents = [*map(labels.index, template.exponents & {*labels})]
    exact = snap(estimate, places, exponents, lambda some: allows(with_exact(some)))
    return with_exact(exact), len(exact)


def with_fewest_digits(fit: Fit, rows: int, misfit: Misfit, least: float) -> Template:
    """Rounded as far as leaves its misfit all but the `least`."""
    template, shared = fit.template, len(fit.template.labels)
    allowed = least + NATS_FOR_ROUNDING * (shared + math.sqrt(len(template.values) - shared))

    def first_as_good(options: Iterable[np.ndarray], otherwise: Template) -> Template:
        trials = (template.with_values(values.clip(*template.bounds)) for values in options)
        return next((each for each in trials if misfit(each.expression) <= allowed), otherwise)

    by_errors = (rounded(_gaussian(fit, rows), share, shared) for share in _ROUNDING_SHARES)
    best = first_as_good(by_errors, template)
    # Constants that nearly stand in for each other have no standard errors to go by.
    return first_as_good(shortened(best.values, 3 if fit.covariance.null.any() else 8), best)


def brought_back(
    template: Template, runaways: Iterable[list[int]], misfit: Misfit, allowed: float
) -> Template:
    """With each group of places in its vector, in turn, as small as the `allowed` misfit lets it
    be. A rate that is too fast for the rows to show becomes the slowest that they allow."""
    values, (low, high) = template.values, template.bounds

    def is_as_good(places: list[int], factor: float) -> bool:
        trial = values.copy()
        trial[places] *= factor
        is_within = ((low <= trial) & (trial <= high)).all()
        return bool(is_within and misfit(template.with_values(trial).expression) <= allowed)

    for places in runaways:
        values[places] *= least_factor(np.abs(values[places]).max(), partial(is_as_good, places))
    return template.with_values(values)
