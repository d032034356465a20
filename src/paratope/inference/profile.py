"""Confidence intervals by profile likelihood (Bates and Watts 1988, section 6.1).

A constant is held at a trial value while all others are fitted again. Its interval ends where the
profile t, the root of the rise in the sum of squares over the noise's variance, reaches the
critical value. A derived quantity is held by a penalty.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from paratope.data.observations import Observations
from paratope.fitting.descent import AS_IT_STANDS, Accuracy, Descent
from paratope.fitting.fit import Fit
from paratope.fitting.linear import LeastSquares
from paratope.fitting.orthogonal import fitted_values
from paratope.fitting.samples import relevelled, with_own_levels
from paratope.fitting.solver import Solver
from paratope.fitting.unknowns import LevelPrior, Unknowns
from paratope.formula.expression import UNBOUNDED
from paratope.formula.template import Template
from paratope.inference.curve import Linearised
from paratope.inference.derived import Quantity
from paratope.inference.errors import joint
from paratope.likelihood.base import Likelihood
from paratope.likelihood.summaries import finite, root_mean_square

_ACCURACY = Accuracy(40, 1e-5)
_MOST_TRIALS = 40  # for one end
_CLOSE = 3e-3  # of the critical value: a line through the last two trials does the rest
_GROWTH = 4.0  # of the distance from the estimate, in one trial
_FAR = 1e4  # Wald half widths. A profile that is still low there has no end.
_STIFFNESS = 10.0  # of the penalty, over that of the rows
_MOST_DENSE = 100  # values of a fit whose derived quantities are profiled

Interval = tuple[float, float]


class _Trial(NamedTuple):
    aim: float  # at which the quantity was held
    reached: float  # its value, which a penalty lets slip a little
    t: float
    values: np.ndarray


class _Rows(NamedTuple):
    """The squares of their residuals, each over the noise, add up to twice the nats."""

    data: Observations
    likelihood: Likelihood
    noise: float


def constant_intervals(
    fit: Fit, data: Observations | None, likelihood: Likelihood, pools: bool, critical: float
) -> np.ndarray:
    """A row of both ends for each value of the template. Wald's, where there is no profile."""
    template = fit.loose
    values, reaches = template.values, critical * fit.covariance.standard_errors
    ends = values[:, None] + np.outer(reaches, [-1, 1])
    spans = (template.spans[key] for key in fit.template.spans)
    wanted = [place for span in spans for place in range(span.start, span.stop)]
    with np.errstate(all="ignore"):
        rows = _weighed(fit, data, likelihood) if data else None
        if rows:
            for part, own, places in _independent_parts(template, rows, pools):
                profile = _Profile(part, own, pools, critical)
                for at, place in enumerate(places):
                    if place in wanted and _is_uncertain(values[place], reaches[place]):
                        ends[place] = profile.of_constant(at, reaches[place])
    return ends.clip(*template.bounds[:, :, None])[wanted]


def quantity_interval(
    fit: Fit,
    quantity: Quantity,
    error: float,
    data: Observations | None,
    likelihood: Likelihood,
    critical: float,
) -> Interval:
    """For a quantity of `fit.loose` with this standard error. Wald's, where there is no profile."""
    values, reach = quantity.template.values, critical * error
    value = quantity(values).value
    is_worth_it = _is_uncertain(value, reach) and len(values) <= _MOST_DENSE
    with np.errstate(all="ignore"):
        if data and is_worth_it and (rows := _weighed(fit, data, likelihood)):
            low, high = _Profile(quantity.template, rows, False, critical).of_quantity(
                quantity, reach
            )
            if not math.isnan(low):
                return min(low, value), max(high, value)
    return value - reach, value + reach


def _is_uncertain(value: float, reach: float) -> bool:
    """Whether its error is neither infinite, nor so small that rounding would rule a profile."""
    return 1e-9 * abs(value) < reach < math.inf


def _weighed(fit: Fit, data: Observations, likelihood: Likelihood) -> _Rows | None:
    """At the noise that the standard errors assume. Weights that follow the fit stay as it left
    them. None for an exact fit, and for a loss that is no likelihood."""
    if likelihood.has_known_size:
        return _Rows(data, likelihood, math.sqrt(likelihood.dispersion))
    predicted = fitted_values(fit.template, data)
    if not likelihood.is_least_squares or likelihood.curvatures(data, predicted) is not None:
        return None
    scales = likelihood.scales(data, predicted)
    noise = likelihood.effective_size(likelihood.residuals(data, predicted))
    noise *= math.sqrt(len(scales) / max(fit.scatter.freedom, 1))
    if data.has_error_bars and np.array_equal(scales, data.scales):
        noise = max(noise, 1.0)
    if not noise > 1e-9 * root_mean_square(data.target * scales):
        return None
    table = likelihood.working(data, predicted)
    noise *= (
        math.sqrt(likelihood.dispersion) * root_mean_square(table.scales) / root_mean_square(scales)
    )
    return _Rows(table, Likelihood(), noise)


def _independent_parts(
    template: Template, rows: _Rows, pools: bool
) -> list[tuple[Template, _Rows, list[int]]]:
    """Levels that share nothing are profiled on their own rows. With their places in the vector."""
    categories = {each.category_column for each in template.varying}
    if pools or template.labels or len(categories) != 1:
        return [(template, rows, [*range(len(template.values))])]
    column, parts = categories.pop(), []
    for at, code in enumerate(template.varying[0].levels.codes):
        if (is_own := rows.data.inputs[:, column] == code).any():
            data = with_own_levels(rows.data.take(is_own))
            own = Template(relevelled(template.expression, data.categories_by_column))
            places = [span.start + at for span in template.spans.values()]
            parts.append((own, rows._replace(data=data), places))
    return parts


class _Profile:
    """Callers silence NumPy's warnings. A `reach` is the half width of Wald's interval."""

    def __init__(self, template: Template, rows: _Rows, pools: bool, critical: float) -> None:
        data, likelihood, noise = rows
        unknowns, prior = Unknowns(template, data, pools), None
        if len(unknowns.means):
            solver = Solver(data, likelihood, pools)
            prior = solver.pooled(unknowns, unknowns.start, AS_IT_STANDS).prior
        self._template, self._rows, self._critical = template, rows, critical
        self._descent = Descent(unknowns, data, likelihood, noise=noise, prior=prior)
        # A search has rounded its constants, and so they are only near the optimum.
        self._best = self._refitted(self._descent, unknowns.start)
        predicted, derivatives = unknowns.derivatives(self._best)
        scales = likelihood.scales(data, predicted) / noise
        system = unknowns.least_squares(derivatives, scales, 0 * scales, self._best, prior)
        self._root = unknowns.joined(system.posterior().root)[: unknowns.count]

    def of_constant(self, place: int, reach: float) -> Interval:
        is_fixed = np.arange(len(self._best)) == place
        descent = replace(self._descent, fixed=is_fixed)

        def held(aim: float, start: np.ndarray) -> tuple[float, np.ndarray]:
            return aim, self._refitted(descent, np.where(is_fixed, aim, start))

        best = Linearised(self._best[place], is_fixed[: len(self._root)].astype(float))
        low, high = self._ends(held, best, reach, self._template.bounds[:, place])
        value = descent.unknowns.start[place]
        return min(low, value), max(high, value)

    def of_quantity(self, quantity: Quantity, reach: float) -> Interval:
        """NaN if the curve has no such quantity at the optimum."""
        unknowns = _Penalised(quantity, self._rows.data)
        descent, best = replace(self._descent, unknowns=unknowns), quantity(self._best)

        def held(aim: float, start: np.ndarray) -> tuple[float, np.ndarray]:
            width = abs(aim - best.value) / self._critical / _STIFFNESS
            descent.prior = LevelPrior(np.array([width]), np.array([aim]))
            values = self._refitted(descent, start)
            return unknowns.quantity(values).value, values

        if math.isnan(best.value):
            return math.nan, math.nan
        return self._ends(held, best, reach, np.array(UNBOUNDED))

    def _refitted(self, descent: Descent, start: np.ndarray) -> np.ndarray:
        try:
            return descent.run(start, _ACCURACY) if math.isfinite(self._cost(start)) else start
        except np.linalg.LinAlgError:  # Its derivatives have overflowed.
            return start

    def _cost(self, values: np.ndarray) -> float:
        """Twice the nats."""
        (data, likelihood, noise), unknowns = self._rows, self._descent.unknowns
        cost = np.sum((likelihood.residuals(data, unknowns.predicted(values)) / noise) ** 2)
        if prior := self._descent.prior:
            cost += np.sum((unknowns.deviations(values, prior) / prior.widths) ** 2)
        return float(cost)

    def _ends(
        self,
        held: Callable[[float, np.ndarray], tuple[float, np.ndarray]],
        best: Linearised,
        reach: float,
        bounds: np.ndarray,
    ) -> Interval:
        """`held` gives the quantity and the best values, with it held at an aim, from a start."""
        unknowns, least = self._descent.unknowns, self._cost(self._best)
        root = joint(self._template, self._root, np.flatnonzero(best.gradient))
        along = best.gradient @ root
        tangent = np.pad(finite(root @ along / (along @ along)), (0, len(unknowns.means)))

        def tried(aim: float, start: np.ndarray) -> _Trial:
            reached, values = held(aim, start.clip(unknowns.low, unknowns.high))
            t = math.sqrt(max(self._cost(values) - least, 0.0))
            return _Trial(aim, reached, math.inf if math.isnan(t + reached) else t, values)

        def trial(aim: float, inner: _Trial, other: _Trial | None) -> _Trial:
            """From the path's secant and, if that ends badly, from where the path was last."""
            slope = (other.values - inner.values) / (other.aim - inner.aim) if other else tangent
            first = tried(aim, inner.values + finite(slope * (aim - inner.aim)))
            if first.t < 1.5 * self._critical:
                return first
            return min(first, tried(aim, inner.values), key=lambda each: each.t)

        estimate = _Trial(best.value, best.value, 0.0, self._best)
        return (
            _end(trial, estimate, -reach, bounds[0], self._critical),
            _end(trial, estimate, reach, bounds[1], self._critical),
        )


def _end(
    trial: Callable[[float, _Trial, _Trial | None], _Trial],
    estimate: _Trial,
    wald: float,
    bound: float,
    critical: float,
) -> float:
    """Secant steps from the outermost trial that is still within the interval.

    No bracket is kept, since a trial that ends too high may only have stalled.
    """
    inner, other, step = estimate, None, wald
    for _ in range(_MOST_TRIALS):
        aim = min(inner.aim + step, bound) if wald > 0 else max(inner.aim + step, bound)
        if aim == inner.aim:
            break
        last = trial(aim, inner, other)
        inner, other = (last, inner) if last.t < critical else (inner, last)
        share = (critical - inner.t) / (other.t - inner.t) if other.t != inner.t else math.inf
        if abs(last.t - critical) < _CLOSE * critical and abs(share) < 2:
            return inner.reached + share * (other.reached - inner.reached)
        distance = inner.aim - estimate.aim
        if abs(distance) > _FAR * abs(wald) and math.isinf(bound):
            break
        step = share * (other.aim - inner.aim)
        if other is last:
            step = min(max(share, 0.25 if last.t > 3 * critical else 0), 1) * (aim - inner.aim)
        elif not 0 < step / distance < _GROWTH:
            step = _GROWTH * distance
    if abs(inner.reached - estimate.reached) > _FAR / 10 * abs(wald):
        return bound
    if abs(inner.reached) < 1e-3 * abs(estimate.reached):  # a limit that it only approaches
        return 0.0
    # Trials that fail may have stalled, and so are no reason to stop short of Wald's end.
    has_failed = other is not None and other.t > critical and inner.aim != bound
    if has_failed and abs(inner.reached - estimate.reached) < abs(wald):
        return estimate.reached + wald
    return inner.reached


class _Penalised(Unknowns):
    """With a prior on a quantity in place of one on the levels. That ties the levels together, and
    so none is eliminated on its own."""

    def __init__(self, quantity: Quantity, data: Observations) -> None:
        super().__init__(quantity.template, data, pools=False)
        self.shared, self.own = np.arange(self.count), np.zeros((1, 0), int)
        self._quantity = lru_cache(4)(lambda values: quantity(np.frombuffer(values)))

    def quantity(self, values: np.ndarray) -> Linearised:
        return self._quantity(values.tobytes())

    def deviations(self, values: np.ndarray, prior: LevelPrior) -> np.ndarray:
        return self.quantity(values).value - np.asarray(prior.centres)

    def least_squares(
        self,
        derivatives: dict[str, Any],
        scales: np.ndarray,
        residuals: np.ndarray,
        values: np.ndarray,
        prior: LevelPrior | None,
        is_held: np.ndarray | None = None,
    ) -> LeastSquares:
        assert prior is not None
        rows, (value, gradient) = len(residuals), self.quantity(values)
        jacobian = np.zeros((rows + 1, self.count), order="F")
        for key, places in self._places.items():
            jacobian[np.arange(rows), places] = derivatives[key] * scales
        jacobian[-1] = gradient / prior.widths
        jacobian = finite(jacobian)
        residuals = np.append(residuals, finite((np.asarray(prior.centres) - value) / prior.widths))
        # The penalty may pull a constant off the bound that the rows press it against.
        is_pressed = np.where(residuals @ jacobian < 0, values <= self.low, values >= self.high)
        jacobian[:, is_pressed] = 0.0
        return LeastSquares.dense(jacobian, residuals)
