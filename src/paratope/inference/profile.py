"""Confidence intervals by profile likelihood (Bates and Watts 1988, section 6.1).

A constant is held at a trial value while all others are fitted again. Its interval ends where the
profile t, the root of the rise in the sum of squares over the noise's variance, reaches the
critical value. A derived quantity is held by a penalty. Weights that follow the fit stay as it left
them, and the noise is that which the fit's standard errors imply.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from paratope.data.observations import Observations
from paratope.fitting.descent import AS_IT_STANDS, Accuracy, Descent
from paratope.fitting.fit import Covariance, Fit
from paratope.fitting.linear import LeastSquares
from paratope.fitting.samples import relevelled, with_own_levels
from paratope.fitting.solver import Solver
from paratope.fitting.unknowns import LevelPrior, Unknowns
from paratope.formula.template import Template
from paratope.inference.derived import Quantity
from paratope.inference.errors import joint, standard_error
from paratope.likelihood.base import Likelihood
from paratope.likelihood.summaries import finite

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


def constant_intervals(
    fit: Fit, data: Observations | None, likelihood: Likelihood, pools: bool, critical: float
) -> np.ndarray:
    """A row of both ends for each value of the template. Wald's, where there is no profile."""
    template, errors = fit.loose, fit.covariance.standard_errors
    ends = template.values[:, None] + critical * np.outer(errors, [-1, 1])
    spans = (template.spans[key] for key in fit.template.spans)
    wanted = [place for span in spans for place in range(span.start, span.stop)]
    if data and _has_profile(template, data, likelihood):
        with np.errstate(all="ignore"):
            for part, rows, places in _independent_parts(template, data, pools):
                profile = _Profile(part, rows, likelihood, pools)
                for at, place in enumerate(places):
                    if place in wanted and _is_uncertain(template.values[place], errors[place]):
                        ends[place] = profile.of_constant(at, errors[place], critical)
    return ends.clip(*template.bounds[:, :, None])[wanted]


def quantity_interval(
    quantity: Quantity,
    error: float,
    data: Observations | None,
    likelihood: Likelihood,
    critical: float,
) -> Interval:
    """For a quantity with this standard error. Wald's, where there is no profile."""
    template, values = quantity.template, quantity.template.values
    value = quantity(values).value
    is_worth_it = _is_uncertain(value, error) and len(values) <= _MOST_DENSE
    if not (data and is_worth_it and _has_profile(template, data, likelihood)):
        return value - critical * error, value + critical * error
    with np.errstate(all="ignore"):
        low, high = _Profile(template, data, likelihood).of_quantity(quantity, error, critical)
    return min(low, value), max(high, value)


def _is_uncertain(value: float, error: float) -> bool:
    """Whether the error is neither infinite, nor so small that rounding would rule a profile."""
    return 1e-9 * abs(value) < error < math.inf


def _has_profile(template: Template, data: Observations, likelihood: Likelihood) -> bool:
    """A loss that needs sandwich errors has no likelihood to profile."""
    predicted = template.evaluate(data.inputs)
    with np.errstate(all="ignore"):
        is_sandwich = likelihood.curvatures(data, predicted) is not None
    is_smooth = likelihood.has_known_size or (likelihood.is_least_squares and not is_sandwich)
    is_exact = np.abs(data.target - predicted).max() <= 1e-9 * np.abs(data.target).max()
    return is_smooth and (data.has_error_bars or not is_exact)


def _independent_parts(
    template: Template, data: Observations, pools: bool
) -> list[tuple[Template, Observations, list[int]]]:
    """Levels that share nothing are profiled on their own rows. With their places in the vector."""
    categories = {each.category_column for each in template.varying}
    if pools or template.labels or len(categories) != 1:
        return [(template, data, [*range(len(template.values))])]
    column, parts = categories.pop(), []
    for at, code in enumerate(template.varying[0].levels.codes):
        if (is_own := data.inputs[:, column] == code).any():
            rows = with_own_levels(data.take(is_own))
            own = Template(relevelled(template.expression, rows.categories_by_column))
            parts.append((own, rows, [span.start + at for span in template.spans.values()]))
    return parts


class _Profile:
    """Callers silence NumPy's warnings."""

    def __init__(
        self, template: Template, data: Observations, likelihood: Likelihood, pools: bool = False
    ) -> None:
        unknowns = Unknowns(template, data.inputs, pools)
        values, prior = unknowns.start, None
        if len(unknowns.means):
            prior = Solver(data, likelihood, pools).pooled(unknowns, values, AS_IT_STANDS).prior
        if not likelihood.has_known_size:
            data, likelihood = (
                likelihood.working(data, template.evaluate(data.inputs)),
                Likelihood(),
            )
        predicted, derivatives = unknowns.derivatives(values)
        step = likelihood.step(data, predicted)
        noise = step.size or 1.0
        system = unknowns.least_squares(
            derivatives, step.scales / noise, 0 * predicted, values, prior
        )
        root, null = (unknowns.joined(each)[: unknowns.count] for each in system.posterior()[:2])
        self._template, self._covariance, self._noise = template, Covariance(root, null), noise
        self._descent = Descent(unknowns, data, likelihood, noise=noise, prior=prior)
        self._best = self._descent.run(values, _ACCURACY)

    def of_constant(self, place: int, error: float, critical: float) -> Interval:
        is_fixed = np.arange(len(self._best)) == place
        gradient = is_fixed[: len(self._covariance.root)].astype(float)
        descent = replace(self._calibrated(gradient, error), fixed=is_fixed)

        def held(aim: float, start: np.ndarray) -> tuple[float, np.ndarray]:
            return aim, self._refitted(descent, np.where(is_fixed, aim, start))

        estimate, bounds = self._template.values[place], self._template.bounds[:, place]
        low, high = self._ends(held, self._best[place], gradient, error, critical, bounds)
        return min(low, estimate), max(high, estimate)

    def of_quantity(self, quantity: Quantity, error: float, critical: float) -> Interval:
        value, gradient = quantity(self._best)
        if math.isnan(value):
            self._best = self._template.values
            value, gradient = quantity(self._best)
        unknowns = _Penalised(quantity, self._descent.data.inputs)
        descent = replace(self._calibrated(gradient, error), unknowns=unknowns)

        def held(aim: float, start: np.ndarray) -> tuple[float, np.ndarray]:
            width = abs(aim - value) / critical / _STIFFNESS
            descent.prior = LevelPrior(np.array([width]), np.array([aim]))
            values = self._refitted(descent, start)
            return quantity(values).value, values

        return self._ends(held, value, gradient, error, critical, np.array([-math.inf, math.inf]))

    def _calibrated(self, gradient: np.ndarray, error: float) -> Descent:
        """At the noise for which the profile starts out as this standard error says."""
        own = standard_error(self._template, self._covariance, gradient)
        ratio = error / own if 0 < own < math.inf else 1.0
        return replace(self._descent, noise=self._noise * ratio)

    def _refitted(self, descent: Descent, start: np.ndarray) -> np.ndarray:
        try:
            return descent.run(start, _ACCURACY) if math.isfinite(self._cost(start)) else start
        except np.linalg.LinAlgError:  # Its derivatives have overflowed.
            return start

    def _cost(self, values: np.ndarray) -> float:
        """Twice the nats, before the noise is calibrated."""
        descent, unknowns = self._descent, self._descent.unknowns
        residuals = descent.likelihood.residuals(descent.data, unknowns.predicted(values))
        cost = np.sum((residuals / self._noise) ** 2)
        if descent.prior:
            cost += np.sum((unknowns.deviations(values, descent.prior) / descent.prior.widths) ** 2)
        return float(cost)

    def _ends(
        self,
        held: Callable[[float, np.ndarray], tuple[float, np.ndarray]],
        value: float,
        gradient: np.ndarray,
        error: float,
        critical: float,
        bounds: np.ndarray,
    ) -> Interval:
        """`held` gives the quantity and the best values, with it held at an aim, from a start."""
        unknowns, least = self._descent.unknowns, self._cost(self._best)
        scale = self._noise / (self._calibrated(gradient, error).noise or 1.0)
        root = joint(self._template, self._covariance.root, np.flatnonzero(gradient))
        along = gradient @ root
        tangent = np.pad(finite(root @ along / (along @ along)), (0, len(unknowns.means)))

        def trial(aim: float, inner: _Trial, other: _Trial | None) -> _Trial:
            """It starts on the path's secant, or where the path was last, whichever is better."""
            slope = (other.values - inner.values) / (other.aim - inner.aim) if other else tangent
            ahead = (inner.values + finite(slope * (aim - inner.aim))).clip(
                unknowns.low, unknowns.high
            )
            trials = []
            for start in (ahead, inner.values):
                reached, values = held(aim, start)
                t = scale * math.sqrt(max(self._cost(values) - least, 0.0))
                trials.append(
                    _Trial(aim, reached, math.inf if math.isnan(t + reached) else t, values)
                )
                if trials[-1].t < 1.5 * critical:
                    break
            return min(trials, key=lambda each: each.t)

        estimate = _Trial(value, value, 0.0, self._best)
        low, high = (
            _end(trial, estimate, side * critical * error, bound, critical)
            for side, bound in zip((-1, 1), bounds, strict=True)
        )
        return low, high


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
    # It has come to a limit of its own. That is nearly always 0, which it only approaches.
    return 0.0 if abs(inner.reached) < 1e-3 * abs(estimate.reached) else inner.reached


class _Penalised(Unknowns):
    """With a prior on a quantity in place of one on the levels. That ties the levels together, and
    so none is eliminated on its own."""

    def __init__(self, quantity: Quantity, inputs: np.ndarray) -> None:
        super().__init__(quantity.template, inputs, pools=False)
        self.shared, self.own = np.arange(self.count), np.zeros((1, 0), int)
        self._quantity = quantity

    def deviations(self, values: np.ndarray, prior: LevelPrior) -> np.ndarray:
        return self._quantity(values).value - np.asarray(prior.centres)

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
        rows, (value, gradient) = len(residuals), self._quantity(values)
        jacobian = np.zeros((rows + 1, self.count), order="F")
        for key, places in self._places.items():
            jacobian[np.arange(rows), places] = derivatives[key] * scales
        jacobian[-1] = gradient / prior.widths
        jacobian = finite(jacobian)
        residuals = np.append(residuals, finite((np.asarray(prior.centres) - value) / prior.widths))
        # The penalty may pull a constant off the bound that the rows press it against.
        is_pressed = np.where(residuals @ jacobian < 0, values <= self.low, values >= self.high)
        jacobian[:, is_pressed] = 0.0
        return LeastSquares(jacobian, jacobian[:, :0], np.zeros(rows + 1, int), 1, residuals)
