"""A loss that the user types, as a formula in the measured y and the predicted p."""

import math
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np

from paratope.data.observations import Observations
from paratope.errors import InputError
from paratope.formula.expression import Expression, columns, evaluate, value_at
from paratope.formula.parameters import parameters_in
from paratope.formula.parse import parse_form
from paratope.formula.tape import derivative_by
from paratope.likelihood.base import BestUnder, Likelihood, Step
from paratope.likelihood.deviance import Deviance
from paratope.likelihood.sandwich import kernel_width, steadied
from paratope.likelihood.summaries import (
    EXACT_SHARE,
    TINY,
    root_mean_square,
    spread_of,
)

_NUDGE = 1e-3  # of the target, to feel how tight the loss is there
_KINK = 1e-7  # of the typical residual: a smaller one is weighed as if it were this large


@cache
def loss_formula(text: str) -> Expression:
    expression = parse_form(text, ("y", "p"))
    if parameters_in(expression) or columns(expression) != {0, 1}:
        raise InputError(
            "A typed loss is a formula in the measured y and the predicted p, and in nothing "
            f"else, such as abs(y - p)**1.5; not {text!r}."
        )
    return expression


@dataclass(frozen=True)
class TypedLoss(Deviance):
    """Taken as minus the log of a likelihood of unknown width, so that its scale does not count."""

    loss = "typed"
    error_name = "mean loss"
    is_learned = True
    formula: str = "(y - p)**2"
    degree: float = 2.0  # The loss grows as this power of the residual.
    size: float = 1.0  # what turns the residuals' size into that of the constants' errors
    centre: float = 0.0  # the median residual, which an uneven loss moves from 0

    def _loss(self, data: Observations, predicted: np.ndarray) -> np.ndarray:
        """Beyond that of a perfect prediction. A 0 is moved aside, for the sake of y*log(p)."""
        formula, target = loss_formula(self.formula), data.target
        with np.errstate(all="ignore"):
            least = value_at(formula, (target, np.where(target == 0, TINY, target)))
            return value_at(formula, (target, predicted)) - least

    def _slopes(self, data: Observations, predicted: np.ndarray) -> np.ndarray:
        slopes = derivative_by(loss_formula(self.formula), (data.target, predicted), 1)
        return np.broadcast_to(slopes, len(predicted))

    def suited_to(self, data: Observations) -> Likelihood:
        target, name = data.target, data.target_name
        if not (is_defined := np.isfinite(self._loss(data, target + (target == 0) * TINY))).all():
            raise InputError(f"The loss has no value where {name!r} is {target[~is_defined][0]:g}.")
        spread = float(target.std()) or 1.0
        losses = np.array([self._loss(data, target + k * spread) for k in (-1, -0.05, 0.05, 1)])
        losses = np.nan_to_num(losses, posinf=0.0)
        if not losses.max() > 0 or losses.min() < -1e-9 * losses.max():
            raise InputError(
                f"A loss must be least where p equals y, and {self.formula!r} is not. For classes, "
                "there is SymbolicClassifier."
            )
        return super().suited_to(data)

    def rounding(self, data: Observations) -> float:
        blur = EXACT_SHARE * spread_of(data.target, np.ones(len(data.target)))
        return root_mean_square(self.residuals(data, data.target + blur))

    def scales(self, data: Observations, values: np.ndarray) -> np.ndarray:
        """How tight the loss is around each row's target, as a relative loss is at small ones."""
        target = data.target
        nudges = _NUDGE * np.where(target == 0, root_mean_square(target) or 1.0, np.abs(target))
        near, far = (
            self._loss(data, target + each) + self._loss(data, target - each)
            for each in (nudges, 2 * nudges)
        )
        with np.errstate(all="ignore"):
            tightness = near ** (1 / np.log2(far / near).round(1)) / nudges
        usable = np.isfinite(tightness) & (tightness > 0)
        typical = np.median(tightness[usable]) if usable.any() else 1.0
        return data.scales * np.where(usable, tightness / typical, 1.0)

    def residuals(self, data: Observations, predicted: np.ndarray) -> np.ndarray:
        roots = np.sqrt(2 * np.maximum(self._loss(data, predicted), 0))
        return np.copysign(roots, data.target - predicted) * data.scales

    def _secants(self, data: Observations, predicted: np.ndarray, share: float) -> np.ndarray:
        """The weights whose squared loss has the same gradient, beyond a share of the median."""
        residuals = data.target - predicted
        least = max(share * float(np.median(np.abs(residuals))), 1e-15 * np.abs(data.target).max())
        residuals = np.copysign(np.maximum(np.abs(residuals), least or TINY), residuals)
        with np.errstate(all="ignore"):
            weights = np.nan_to_num(
                -self._slopes(data, data.target - residuals) / residuals, posinf=0
            )
        return np.maximum(weights, 1e-12 * weights.max() or 1.0)

    def step(self, data: Observations, predicted: np.ndarray) -> Step:
        scales = data.scales * np.sqrt(self._secants(data, predicted, _KINK))
        size = root_mean_square(self.residuals(data, predicted)) * math.sqrt(self.degree / 2)
        return Step(scales, (data.target - predicted) * scales, size)

    def weighed(self, data: Observations, predicted: np.ndarray | None = None) -> Observations:
        if predicted is None:
            return data.with_scales(self.scales(data, data.target))
        return data.with_scales(data.scales * np.sqrt(self._secants(data, predicted, 0.5)))

    def nats(self, residuals: np.ndarray, least: float) -> float:
        size = max(root_mean_square(residuals), least, TINY)
        return len(residuals) * 2 / self.degree * math.log(size)

    def effective_size(self, residuals: np.ndarray) -> float:
        return self.size * root_mean_square(residuals) ** (2 / self.degree)

    def learned(self, data: Observations, best_under: BestUnder) -> Likelihood:
        """Its degree, and the size of its errors by the sandwich (Huber 1967)."""
        if (best := best_under(self)) is None:
            return self
        predicted = evaluate(best.formula, data.inputs)
        scales, residuals = self.scales(data, predicted), data.target - predicted
        size = root_mean_square(self.residuals(data, predicted))
        with np.errstate(all="ignore"):
            scores = self._slopes(data, predicted) * data.scales**2 / scales
            curvature = self._curvatures(data, predicted).mean()
            degree = -np.nanmean(scores * residuals * scales) / (size**2 / 2)
            degree, variance = float(np.clip(degree, 0.5, 4.0)), np.nanmean(scores**2)
            dispersion = float(max(variance / curvature / (size**2 * degree / 2), 1.0))
            error = float(np.sqrt(variance / dispersion) / curvature / size ** (2 / degree))
        if not 0 < error < math.inf:  # The fit is exact, or the loss is flat.
            return self
        centre = float(np.median(residuals))
        return replace(self, degree=degree, dispersion=dispersion, size=error, centre=centre)

    def _curvatures(self, data: Observations, predicted: np.ndarray) -> np.ndarray:
        scales = self.scales(data, predicted)
        width = kernel_width((data.target - predicted) * scales)
        with np.errstate(all="ignore"):
            below, above = (
                self._slopes(data, predicted + side * width / scales) * data.scales**2 / scales
                for side in (-1, 1)
            )
            return np.nan_to_num(above - below) / (2 * width)

    def curvatures(self, data: Observations, predicted: np.ndarray) -> np.ndarray | None:
        own = self._curvatures(data, predicted)
        if not own.mean() > 0:
            return None
        return steadied(own / own.mean(), (data.target - predicted) * self.scales(data, predicted))

    def raw_residuals(self, data: Observations, predicted: np.ndarray) -> np.ndarray:
        return data.target - predicted - self.centre

    def _around(self, predicted: np.ndarray, reach: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return super()._around(predicted + self.centre, reach)


@dataclass(frozen=True)
class Quantile(TypedLoss):
    """The formula lies above the share `quantile` of the rows (Koenker and Bassett 1978)."""

    loss = "quantile"
    error_name = "quantile loss"
    quantile: float = 0.5

    @classmethod
    def at(cls, quantile: float) -> Self:
        formula = f"max({quantile!r}*(y - p), {1 - quantile!r}*(p - y))"
        return cls(formula=formula, degree=1.0, quantile=quantile)

    def scales(self, data: Observations, values: np.ndarray) -> np.ndarray:
        return data.scales
