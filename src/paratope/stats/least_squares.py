"""Fitting a template's constants, to the last digit, for typed formulas and for streams.

The search has a fitter of its own, which is compiled, and stops as soon as it can rank a formula.
"""

from dataclasses import dataclass

import numpy as np

from paratope.data.observations import Observations
from paratope.formula.expression import Expression
from paratope.formula.template import Template
from paratope.stats.jumps import has_jumps, scanned
from paratope.stats.noise import Noise
from paratope.stats.summaries import root_mean_square

_TOLERANCE = 1e-15
_REWEIGHTINGS = 200
_JUMP_ROUNDS = 4


@dataclass(frozen=True)
class Objective:
    """The scaled residuals of a template, as a function of its constants."""

    template: Template
    data: Observations
    scales: np.ndarray

    @classmethod
    def of(cls, template: Template, data: Observations) -> "Objective":
        """In units of the target, so that no square overflows or vanishes."""
        scales = data.scales
        return cls(template, data, scales / (root_mean_square(scales * data.target) or 1.0))

    def residuals(self, values: np.ndarray) -> np.ndarray:
        predicted = self.template.with_values(values).evaluate(self.data.inputs)
        with np.errstate(all="ignore"):
            return (predicted - self.data.target) * self.scales

    def slopes(self, values: np.ndarray) -> np.ndarray:
        _, slopes = self.template.with_values(values).jacobian(self.data.inputs)
        with np.errstate(all="ignore"):
            scaled = slopes * self.scales[:, None]
        return np.where(np.isfinite(scaled), scaled, 0.0)

    def cost(self, values: np.ndarray) -> float:
        """The root mean square residual: infinite where the formula is undefined."""
        return float(
            np.nan_to_num(root_mean_square(self.residuals(values)), nan=np.inf, posinf=np.inf)
        )

    def step(self, values: np.ndarray, moving: np.ndarray | slice = slice(None)) -> np.ndarray:
        """One step of Gauss-Newton, which is exact for constants that enter linearly."""
        residuals, slopes = self.residuals(values), self.slopes(values)[:, moving]
        if not (slopes.size and np.isfinite(residuals).all() and np.isfinite(values).all()):
            return values
        lengths = np.abs(slopes).max(axis=0)
        lengths[lengths == 0] = 1.0
        moved = values.copy()
        with np.errstate(all="ignore"):
            moved[moving] -= np.linalg.lstsq(slopes / lengths, residuals)[0] / lengths
        return moved.clip(*self.template.bounds)

    def descend(self, start: np.ndarray, evaluations: int) -> np.ndarray:
        """The nearest minimum, from a start at which the formula is defined."""
        values = self._downhill(start.clip(*self.template.bounds), evaluations)
        for _ in range(_JUMP_ROUNDS if has_jumps(self.template.expression) else 0):
            before = self.cost(values)
            for index in np.flatnonzero(~self.slopes(values).any(axis=0)).tolist():
                values = scanned(self._cost_within_bounds, values, index)
            values = self._downhill(values, evaluations)
            if not self.cost(values) < before:
                break
        return values

    def _cost_within_bounds(self, values: np.ndarray) -> float:
        return self.cost(values) if (values == values.clip(*self.template.bounds)).all() else np.inf

    def _downhill(self, start: np.ndarray, evaluations: int) -> np.ndarray:
        """MINPACK's Levenberg-Marquardt or, within bounds, SciPy's reflective trust region."""
        from scipy.optimize import least_squares, leastsq

        def finite(values: np.ndarray) -> np.ndarray:
            residuals = self.residuals(values)
            return np.where(np.abs(residuals) < 1e100, residuals, 1e100)

        options, bounds = dict.fromkeys(("ftol", "xtol", "gtol"), _TOLERANCE), self.template.bounds
        with np.errstate(all="ignore"):
            if np.isinf(bounds).all():  # With its full output, it gives no warning of its own.
                end, *_ = leastsq(
                    finite, start, Dfun=self.slopes, full_output=True, maxfev=evaluations, **options
                )
            else:
                end = least_squares(
                    finite,
                    start,
                    self.slopes,
                    bounds,
                    x_scale="jac",
                    max_nfev=evaluations,
                    **options,
                ).x
                end = self._onto_bounds(end)
        return end if np.isfinite(end).all() and self.cost(end) <= self.cost(start) else start

    def _onto_bounds(self, values: np.ndarray) -> np.ndarray:
        """The trust region only ever comes close to a bound."""
        for index, bounds in enumerate(self.template.bounds.T):
            nearest = bounds[np.abs(bounds - values[index]).argmin()]
            moved = np.where(np.arange(len(values)) == index, nearest, values)
            is_pressed = self.step(values)[index] == nearest
            if is_pressed and self.cost(moved) <= self.cost(values) * (1 + 1e-9):
                values = moved
        return values

    def free(self, values: np.ndarray) -> np.ndarray:
        """A mask of the constants that are not at a bound."""
        return (values != self.template.bounds).all(axis=0)

    def polish(self, values: np.ndarray) -> np.ndarray:
        """The cost is flat to rounding within 8 digits of its minimum, but the steps are not."""
        moved = values
        for _ in range(5):  # In a curved valley, the first of them may go uphill.
            moved = self.step(moved, self.free(moved))
            if self.cost(moved) <= self.cost(values) * (1 + 1e-12):
                values = moved
        return values


def has_converged(template: Template, data: Observations, noise: Noise) -> bool:
    """Whether a further step would move the fit by less than a tenth of its standard error."""
    if noise.is_reweighted:
        return True
    objective, values = Objective.of(template, noise.weighed(data)), template.values
    moved = objective.slopes(values) @ (objective.step(values, objective.free(values)) - values)
    return root_mean_square(moved) <= 0.1 * objective.cost(values) / len(moved) ** 0.5 + 1e-12


def refit(
    template: Template, data: Observations, noise: Noise, evaluations: int = 2000
) -> Template:
    """The nearest optimum under the noise."""

    def fit(formula: Expression, working: Observations) -> Expression:
        start = Template(formula)
        objective = Objective.of(start, working)
        values = objective.descend(start.values, evaluations)
        return start.with_values(
            values if noise.is_reweighted else objective.polish(values)
        ).expression

    if not template.places:
        return template
    rounds = min(_REWEIGHTINGS, evaluations)
    return Template(
        noise.fitted(template.expression, data, fit, rounds, 1e-8) or template.expression
    )
