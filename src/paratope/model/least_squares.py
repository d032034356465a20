"""Fitting a template's constants, to the last digit, for typed formulas and for streams.

The search has a fitter of its own, which is compiled, and stops as soon as it can rank a formula.
"""

from dataclasses import dataclass

import numpy as np

from paratope.data.observations import Observations
from paratope.formula.template import Template
from paratope.model.losses import row_scales
from paratope.stats.losses import ROBUST, discounts, root_mean_square
from paratope.task.settings import Loss

_TOLERANCE = 1e-15
_REWEIGHTINGS = 60


@dataclass(frozen=True)
class Objective:
    """The scaled residuals of a template, as a function of its constants."""

    template: Template
    data: Observations
    scales: np.ndarray

    @classmethod
    def of(cls, template: Template, data: Observations, scales: np.ndarray) -> "Objective":
        """In units of the target, so that no square overflows or vanishes."""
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
        return moved

    def descend(self, start: np.ndarray, evaluations: int) -> np.ndarray:
        """MINPACK's Levenberg-Marquardt, from a start at which the formula is defined."""
        from scipy.optimize import leastsq

        def bounded(values: np.ndarray) -> np.ndarray:
            residuals = self.residuals(values)
            return np.where(np.abs(residuals) < 1e100, residuals, 1e100)

        tolerances = dict.fromkeys(("ftol", "xtol", "gtol"), _TOLERANCE)
        with np.errstate(all="ignore"):  # With its full output, it gives no warning of its own.
            end, *_ = leastsq(
                bounded, start, Dfun=self.slopes, full_output=True, maxfev=evaluations, **tolerances
            )
        return end if np.isfinite(end).all() and self.cost(end) <= self.cost(start) else start

    def polish(self, values: np.ndarray) -> np.ndarray:
        """The cost is flat to rounding within 8 digits of its minimum, but the steps are not."""
        moved = values
        for _ in range(5):  # In a curved valley, the first of them may go uphill.
            moved = self.step(moved)
            if self.cost(moved) <= self.cost(values) * (1 + 1e-12):
                values = moved
        return values


def has_converged(template: Template, data: Observations, loss: Loss) -> bool:
    """Whether a further step would move the fit by less than a tenth of its standard error."""
    if loss in ROBUST:
        return True
    objective, values = Objective.of(template, data, row_scales(data, loss)), template.values
    moved = objective.slopes(values) @ (objective.step(values) - values)
    return root_mean_square(moved) <= 0.1 * objective.cost(values) / len(moved) ** 0.5 + 1e-12


def refit(template: Template, data: Observations, loss: Loss, evaluations: int = 2000) -> Template:
    """The nearest minimum of the loss. Robust losses are met by reweighting the rows."""
    if not template.places:
        return template
    scales = row_scales(data, loss)
    objective = Objective.of(template, data, scales)
    values = objective.polish(objective.descend(template.values, evaluations))
    for _ in range(min(_REWEIGHTINGS, evaluations) if loss in ROBUST else 0):
        reweighted = scales * discounts(objective.residuals(values), loss)
        before, values = values, Objective.of(template, data, reweighted).descend(values, 5)
        if np.allclose(before, values, rtol=1e-10, atol=0):
            break
    return template.with_values(values)
