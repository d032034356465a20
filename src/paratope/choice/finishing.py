"""From an antibody to a formula fit to print: fitted, exact where it can be, tidy and short."""

import math
from collections.abc import Callable, Iterable

import numpy as np

from paratope.choice.exact_numbers import Estimate, rounded, shortened, snap
from paratope.choice.fitting import CompiledFitter, Fitted
from paratope.data.observations import Observations
from paratope.engine.blocks import mean_blocks, unit_scales
from paratope.engine.rules import FLOOR
from paratope.formula.expression import Constant, Expression, columns, constants, with_constants
from paratope.formula.numbers import MINUS_ONE, ONE, ZERO
from paratope.formula.signs import without_idle_abs
from paratope.formula.template import Template
from paratope.formula.tidying import tidy
from paratope.stats.jumps import has_jumps
from paratope.stats.least_squares import Objective
from paratope.task.task import Task

_PASSES = 30
_NATS_FOR_A_CONSTANT = 5.0  # how much worse a formula may fit for each one that became exact
_NATS_FOR_ROUNDING = 0.1  # for each constant


class Finisher:
    """Works on one least-squares table, in which so many rows share a draw of the noise."""

    def __init__(
        self, table: Observations, rows_per_draw: float, task: Task, fitter: CompiledFitter
    ) -> None:
        self._table, self._rows_per_draw = table, rows_per_draw
        self._task, self._fitter = task, fitter
        self._blocks = mean_blocks(table.inputs, table.target, unit_scales(table))

    def fit(self, expression: Expression, passes: int = _PASSES) -> Fitted | None:
        fitted = self._fitter(expression, self._blocks, passes)
        if fitted and passes > 1 and constants(expression) and has_jumps(expression):
            template = Template.numbered(fitted.expression, ())
            values = Objective.of(template, self._table).descend(template.values, passes)
            return self._fitter(template.with_values(values).expression, self._blocks, passes)
        return fitted

    def simplest(self, expression: Expression) -> Expression | None:
        """Making constants exact lets the form shrink, and a new form shows new constants."""
        best = self.fit(expression)
        for turn in range(4):
            if best is None:
                return None
            best = self._without_redundancy(best)
            snapped = snap(best.expression, self._estimate(best), self._allows)
            fewer = len(constants(best.expression)) - len(constants(snapped))
            better = self._tidied(snapped, best, fewer) if fewer else None
            if better is None and turn:
                break
            best = better or self._tidied(best.expression, best, 0) or best
        return best.expression if best else None

    def rounded(self, expression: Expression, misfit: Callable[[Expression], float]) -> Expression:
        """With the fewest digits that leave the `misfit`, in nats, as good as it was."""
        if (fitted := self.fit(expression, 1)) is None or not len(fitted.inverse):
            return expression
        allowed = misfit(expression) + _NATS_FOR_ROUNDING * len(fitted.inverse)

        def first_as_good(options: Iterable[list[float]], otherwise: Expression) -> Expression:
            trials = (with_constants(otherwise, values) for values in options)
            return next((trial for trial in trials if misfit(trial) <= allowed), otherwise)

        by_errors = (rounded(self._estimate(fitted), share) for share in (0.2, 0.01, 1e-4))
        expression = first_as_good(by_errors, expression)
        # Constants that nearly stand in for each other have no standard errors to go by.
        return first_as_good(shortened(constants(expression)), expression)

    def _estimate(self, fitted: Fitted) -> Estimate:
        """An exact fit has the room that FLOOR gives it."""
        freedom = max(len(self._table.target) - len(fitted.inverse), 1)
        variance = fitted.error / freedom if fitted.error > FLOOR else 0.1 * FLOOR
        covariance = fitted.inverse * variance * self._rows_per_draw
        return Estimate(np.array(constants(fitted.expression)), covariance)

    def _misfit(self, fitted: Fitted) -> float:
        draws = len(self._table.target) / self._rows_per_draw
        return draws * math.log(max(fitted.error, FLOOR)) / 2

    def _without_redundancy(self, fitted: Fitted) -> Fitted:
        """In a*max(b*x, c), one constant can be 1. Where others stand in for one, try each."""
        values: list[float | Constant] = [*constants(fitted.expression)]
        if np.diag(fitted.inverse).all() or len(values) > 8:
            return fitted
        for index, value in enumerate(constants(fitted.expression)):
            for number in (ONE if value > 0 else MINUS_ONE, ZERO):
                pinned = with_constants(
                    fitted.expression, [*values[:index], number, *values[index + 1 :]]
                )
                after = self.fit(pinned) if self._allows(pinned) else None
                if after and (after := self._tidied(after.expression, fitted, 0)):
                    is_shorter = len(after.inverse) < len(values)
                    return self._without_redundancy(after) if is_shorter else fitted
        return fitted

    def _tidied(self, expression: Expression, before: Fitted, fewer: int) -> Fitted | None:
        """Tidied and refitted, unless that fits worse than so many fewer constants excuse."""
        after = self.fit(self.tidy(expression))
        allowed = self._misfit(before) + _NATS_FOR_A_CONSTANT * fewer + 1.0
        return after if after and self._misfit(after) <= allowed else None

    def tidy(self, expression: Expression) -> Expression:
        positive = frozenset(np.flatnonzero(self._fitter.task.box["low"] >= 0).tolist())
        expression = without_idle_abs(expression, self._table.inputs)
        return tidy(expression, positive, self._task.settings.operators)

    def _allows(self, expression: Expression) -> bool:
        """Whether making a constant exact has kept the required inputs, and the units."""
        if not (self._task.required or self._fitter.task.rules[0]["has_units"]):
            return True
        fitted = self._fitter(self.tidy(expression), self._blocks[:1], 1)
        return bool(
            fitted and fitted.sound and {*self._task.required} <= columns(fitted.expression)
        )
