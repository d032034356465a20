"""One score for every formula: the nats that it takes to send the target, given the inputs.

That is the formula's form, its constants' digits, and the residuals under one noise. A code for
all formulas pays for all of the search's tries: noise alone shortens it by k nats with odds of
at most exp(-k), however many formulas are tried.
"""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from paratope.choice.between_rows import BetweenRows
from paratope.choice.candidate import Candidate
from paratope.choice.finishing import Finisher
from paratope.choice.fitting import CompiledFitter, Fitted
from paratope.choice.priors import RIDGE_NATS, form_nats, prior_widths
from paratope.choice.proof import has_gap_between, is_finite_throughout, rows_explain_gaps
from paratope.choice.ridge import ridge
from paratope.data.observations import Observations
from paratope.engine.blocks import spread_of
from paratope.engine.compiled_task import most_constants
from paratope.engine.rules import EXACT_SHARE
from paratope.formula.derivatives import jacobian
from paratope.formula.expression import Expression, columns, evaluate, operators, size
from paratope.stats.noise import Noise
from paratope.stats.summaries import root_mean_square
from paratope.task.task import Task

UNPROVED = 1e9  # nats: such a formula may stand on the front, but is not chosen
GAP_NATS = 4.0  # for a pole or an edge that the rows explain
DIMENSIONAL_NATS = 8.0  # for a constant that must carry units
_EXACT_TABLE_ODDS = 50.0
_ROWS_FOR_SLOPES = 2048
_REWEIGHTINGS, _SETTLED = 5, 0.02


class Scorer:
    """Fits, finishes and scores formulas on some rows, under one noise."""

    def __init__(
        self, data: Observations, noise: Noise, task: Task, fitter: CompiledFitter
    ) -> None:
        self.data, self.noise, self._task, self._fitter = data, noise, task, fitter
        scales = noise.scales(data, data.target)
        self._rounding = EXACT_SHARE * spread_of(data.target, scales)
        self._last_digit = _resolution(data.target) * float(scales.min())
        self._stretch = noise.stretch_nats(data)
        self._unweighted = self._finisher(noise.weighed(data))
        self._refitted: dict[Expression, Expression | None] = {}

    def refit(self, expression: Expression) -> Expression | None:
        def fit(formula: Expression, table: Observations) -> Expression | None:
            finisher = self._finisher(table) if self.noise.is_reweighted else self._unweighted
            return fitted.expression if (fitted := finisher.fit(formula)) else None

        if expression not in self._refitted:
            found = self.noise.fitted(expression, self.data, fit, _REWEIGHTINGS, _SETTLED)
            self._refitted[expression] = found
        return self._refitted[expression]

    def least_nats(self, refitted: Expression) -> float:
        """Less than any way of finishing it could score, at a fraction of the work."""
        return self._misfit(refitted) + self._stretch / self.noise.rows_per_draw

    def finish(self, refitted: Expression) -> Candidate | None:
        return self.score(formula) if (formula := self.tidied(refitted)) else None

    def tidied(self, refitted: Expression) -> Expression | None:
        """Made exact where it can be, written shortly and rounded."""
        finisher = self._unweighted
        if self.noise.is_reweighted:
            predicted = evaluate(refitted, self.data.inputs)
            finisher = self._finisher(self.noise.weighed(self.data, predicted))
        formula = finisher.simplest(refitted)
        if formula and self.noise.is_reweighted:
            formula = self.refit(formula)
        return finisher.rounded(formula, self._misfit) if formula else None

    @cached_property
    def ridge(self) -> Candidate | None:
        """The shrunken linear formula, whose constants have a prior of their own."""
        noise, data, found = self.noise, self.data, ridge(self.data)
        if found and noise.is_reweighted:
            found = ridge(noise.working(data, evaluate(found.expression, data.inputs)))
        if found is None:
            return None
        finisher = self._unweighted
        formula = finisher.rounded(finisher.tidy(found.expression), self._misfit)
        if (plain := self.score(formula)) is None or self._task.dimensions is not None:
            return plain
        nats = self._misfit(formula) + self._stretch / noise.rows_per_draw + found.nats
        return replace(
            plain, description_length=nats + RIDGE_NATS + self._between_rows.nats(formula)
        )

    def score(self, expression: Expression) -> Candidate | None:
        """A formula as it stands. None if it is undefined on some row, or breaks a limit."""
        data, fitted = self.data, self._unweighted.fit(expression, 1)
        if fitted is None or not self._keeps_limits(fitted):
            return None
        predicted = evaluate(expression, data.inputs)
        residuals = self.noise.residuals(data, predicted)
        if not np.isfinite(residuals).all():
            return None
        exact = root_mean_square(residuals) <= self._rounding
        gaps = 0.0 if exact or not fitted.undefined else self._gap_nats(expression)
        unexplained = min(self.noise.effective_size(residuals) / self._spread, 1.0) ** 2
        nats = form_nats(expression, self.dimensions, unexplained, gaps > 0, len(residuals)) + gaps
        nats += DIMENSIONAL_NATS * fitted.dimensional + self._fit_nats(expression, residuals, exact)
        nats += 0.0 if exact else self._between_rows.nats(expression)
        return Candidate(expression, self.noise.error(data, predicted), nats, exact)

    @cached_property
    def dimensions(self) -> list[float]:
        """Of the columns and the target. Without units, each is taken to have its own."""
        compiled = self._fitter.task
        if self._task.dimensions is None:
            return np.exp(np.arange(len(compiled.box) + 1) % 53 / 17).tolist()
        return [*compiled.box["dimension"].tolist(), float(compiled.rules[0]["dimension"])]

    def _finisher(self, table: Observations) -> Finisher:
        return Finisher(table, self.noise.rows_per_draw, self._task, self._fitter)

    def _misfit(self, expression: Expression) -> float:
        with np.errstate(all="ignore"):
            residuals = self.noise.residuals(self.data, evaluate(expression, self.data.inputs))
            return self.noise.nats(residuals, self._rounding) / self.noise.rows_per_draw

    def _fit_nats(self, expression: Expression, residuals: np.ndarray, exact: bool) -> float:
        """Minus the log of the likelihood, averaged over the constants and the noise's size by
        Laplace's method."""
        noise, rows, sample = self.noise, len(residuals), self.data.first(_ROWS_FOR_SLOPES)
        predicted, slopes = jacobian(expression, sample.inputs)
        count, least = slopes.shape[1], self._least_noise(residuals, exact)
        widening = math.sqrt(rows / max(rows - count, 0.5))  # The fit has taken up some noise.
        misfit = noise.nats(residuals, least) + rows * math.log(widening) - count / 2
        size = max(noise.effective_size(residuals), least) * widening
        discounts = noise.discounts(residuals)[: len(predicted)].clip(0, 1)
        scales = noise.scales(sample, predicted) * discounts / size
        scales *= math.sqrt(rows / len(predicted) / noise.rows_per_draw)
        widths = prior_widths(expression, root_mean_square(predicted))
        with np.errstate(all="ignore"):
            sways = np.nan_to_num(slopes * widths * scales[:, None]).clip(-1e30, 1e30)
        digits = np.log(np.hypot(1.0, np.linalg.svd(sways, compute_uv=False))).sum() if count else 0
        jumps = math.log(rows) * (~slopes.any(axis=0)).sum()  # Each lies between two of the rows.
        return float((misfit + self._stretch) / noise.rows_per_draw + digits + jumps)

    def _least_noise(self, residuals: np.ndarray, exact: bool) -> float:
        """No formula can say more of a row than its last digit, so that a few round numbers are
        not fitted exactly by luck. But an exact table is a likely one."""
        blur = self._last_digit / (_EXACT_TABLE_ODDS if exact else math.sqrt(math.tau * math.e))
        own = 0.0 if self.noise.is_reweighted else root_mean_square(residuals)
        return math.hypot(blur, self._rounding, own)

    def _gap_nats(self, expression: Expression) -> float:
        sample = self.data.first(_ROWS_FOR_SLOPES).inputs
        if not has_gap_between(expression, sample) and is_finite_throughout(
            expression, *self._ranges
        ):
            return 0.0
        return GAP_NATS if rows_explain_gaps(expression, self.data) else UNPROVED

    @cached_property
    def _spread(self) -> float:
        """The noise that a constant would leave."""
        middle = np.full(len(self.data.target), np.median(self.data.target))
        return max(root_mean_square(self.noise.residuals(self.data, middle)), self._rounding)

    @cached_property
    def _ranges(self) -> tuple[np.ndarray, np.ndarray]:
        inputs = self._task.data.inputs
        return inputs.min(axis=0), inputs.max(axis=0)

    @cached_property
    def _between_rows(self) -> BetweenRows:
        return BetweenRows(self.data, self.noise)

    def _keeps_limits(self, fitted: Fitted) -> bool:
        expression, settings = fitted.expression, self._task.settings
        return (
            fitted.sound
            and operators(expression) <= {*settings.searched, "+", "-", "negative"}
            and size(expression) <= settings.max_size
            and len(fitted.inverse) <= most_constants(len(self.data.target))
            and {*self._task.required} <= columns(expression)
        )


def _resolution(target: np.ndarray) -> float:
    """The last decimal place that the target is given to, or 0 if it has 7 digits or more."""
    first = math.floor(math.log10(np.abs(target).max() or 1.0))
    for place in 10.0 ** np.arange(first, first - 7, -1):
        if np.abs(target / place - np.rint(target / place)).max() < 1e-7:
            return float(place)
    return 0.0
