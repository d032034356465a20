"""From a fitted formula to one fit to print: exact where it can be, tidy, and short in digits."""

from dataclasses import replace

import numpy as np

from paratope.discovery.fillings import tidied
from paratope.fitting.descent import AS_IT_STANDS, FINE, QUICK
from paratope.fitting.digits import (
    NATS_FOR_A_CONSTANT,
    NATS_FOR_ROUNDING,
    brought_back,
    with_exact_numbers,
    with_fewest_digits,
)
from paratope.fitting.fit import Fit
from paratope.fitting.runaways import RUNAWAY
from paratope.fitting.solver import Solver
from paratope.formula.expression import Constant, Expression, Hole, Variable, evaluate, size
from paratope.formula.holes import filled, holes, sites
from paratope.formula.numbers import MINUS_ONE, ONE, ZERO
from paratope.formula.parameters import as_numbers
from paratope.formula.signs import without_idle_abs
from paratope.formula.template import Template
from paratope.likelihood.base import Likelihood
from paratope.scoring.scorer import Scorer

_MOST_TO_PIN = 8


def found_keys(template: Template) -> list[str]:
    """Of the shared constants that the search found. The user's own are never made exact."""
    return [key for key in template.labels if template.owners[key][0]]


def _may_be_exact(fit: Fit) -> list[str]:
    """A named law's constants are what its user has come to measure, and so keep their errors.
    Only a plain exponent may be exact, unless the rows have no noise or the law is a mere part."""
    if fit.is_exact or not isinstance(fit.expression, Hole):
        return found_keys(fit.template)
    measured = {
        f"{name}.{parameter.name}"
        for name, hole in holes(fit.expression).items()
        for component in hole.components
        for role, parameter in component.parameters
        if role.kind != "exponent"
    }
    return [key for key in found_keys(fit.template) if key not in measured]


def _at_bounds(template: Template) -> dict[str, Expression]:
    """A law whose constant has reached its bound is a simpler law, which has that number."""
    found = ((key, template.parameters[key]) for key in found_keys(template))
    return {key: Constant(each.value, False) for key, each in found if each.value in each.bounds}


def _is_whole_law(hole: Hole) -> bool:
    """With several fitted constants, and no component that has vanished."""
    parts = [each.expression for each in hole.components]
    return bool(parts) and ZERO not in parts and len(Template(hole.body).spans) > 1


def _is_reduced(hole: Hole) -> bool:
    """Whether a constant of 0 or 1 has dropped out of one of its laws."""
    return any(number in (ZERO, ONE) for each in hole.components for number in each.constants)


class Finisher:
    def __init__(self, scorer: Scorer) -> None:
        self._scorer, self._limits, self._rows = scorer, scorer.limits, len(scorer.data.target)
        # An exact table's last digit is no noise here, or it would hide its exact numbers.
        self._solver = replace(scorer.solver, last_digit=0.0)
        low, shapes = scorer.limits.ranges[0], scorer.problem.shapes
        self._low = np.minimum(low, shapes.low) if shapes else low

    def finished(self, refitted: Expression) -> Expression | None:
        solver = self._on_working_table(refitted)
        formula = self._simplest(refitted, solver)
        if formula and not (solver is self._solver and solver.is_quick(Template(formula))):
            formula = self._solver.minimise(formula, FINE)
        return formula and self.rounded(formula)

    def _on_working_table(self, refitted: Expression) -> Solver:
        """With the weights of this formula, so that each of many small changes takes one fit."""
        solver, likelihood = self._solver, self._solver.likelihood
        if not (likelihood.is_reweighted and likelihood.is_least_squares):
            return solver
        table = likelihood.weighed(solver.data, evaluate(refitted, solver.data.inputs))
        plain = Likelihood(likelihood.dispersion)
        return replace(solver, data=table, likelihood=plain, rounding=plain.rounding(table))

    def _simplest(self, expression: Expression, solver: Solver) -> Expression | None:
        """Making constants exact lets the form shrink, and a new form shows new constants."""
        if (best := solver.fit(expression)) is None:
            return None
        if reached := _at_bounds(best.template):
            best = solver.fit(best.template.replaced(reached)) or best
        for turn in range(4):
            best = self._without_redundancy(best, solver)
            keys = _may_be_exact(best)
            snapped, fewer = with_exact_numbers(best, keys, self._rows, self._allows)
            better = self._tidied(snapped, best, fewer, solver) if fewer else None
            if better is None and turn:
                break
            best = better or self._tidied(best.expression, best, 0, solver) or best
        return best.expression

    def _allows(self, expression: Expression) -> bool:
        """Whether making a constant exact keeps the required inputs, and the units."""
        problem = self._scorer.problem
        if not problem.required and problem.dimensions is None:
            return True
        return self._limits.inspect(Template(self.tidy(expression)), self._rows) is not None

    def _without_redundancy(self, fit: Fit, solver: Solver) -> Fit:
        """In a*max(b*x, c), or in the user's a*f(x), one constant can be 1. Try each that may."""
        template, known = fit.template, fit
        if template.varying:  # Their pooling would hide it.
            known = replace(solver, pools=False).fit(fit.expression, AS_IT_STANDS) or fit
        keys, null = _may_be_exact(fit), known.covariance.null
        if len(keys) <= _MOST_TO_PIN:
            for key in keys:
                at, values = template.spans[key].start, template.values
                if not null[at].any():
                    continue
                direction = null @ null[at] / (null[at] @ null[at])
                for number in (ONE if values[at] > 0 else MINUS_ONE, ZERO):
                    start = template.with_values(_moved(values, direction, at, number.value))
                    pinned = start.replaced({key: number})
                    after = solver.minimise(pinned) if self._allows(pinned) else None
                    # A jump's place looks redundant too, and tidying each trial would be slow.
                    is_as_good = (
                        after and solver.misfit(after) <= solver.misfit(fit.expression) + 1.0
                    )
                    if after and is_as_good and (found := self._tidied(after, fit, 0, solver)):
                        is_shorter = len(found.template.values) < len(values)
                        return self._without_redundancy(found, solver) if is_shorter else fit
        return fit

    def _tidied(
        self, expression: Expression, before: Fit, fewer: int, solver: Solver
    ) -> Fit | None:
        """Tidied and refitted, unless that fits worse than its `fewer` constants excuse."""
        tidy = self.tidy(expression)
        if tidy == before.expression:
            return before
        after = solver.fit(tidy, QUICK)
        allowed = solver.misfit(before.expression) + NATS_FOR_A_CONSTANT * fewer + 1.0
        return after if after and solver.misfit(after.expression) <= allowed else None

    def tidy(self, expression: Expression) -> Expression:
        """Each filling in its shortest spelling. A named law keeps its usual one, unless exact
        numbers have left so little of it that it has a plainer one, as a*x**(-1) has."""
        inputs = self._solver.data.inputs
        for name, hole in holes(expression).items():
            if hole.is_provisional or _is_whole_law(hole):
                continue
            places = sites(expression)[name]
            arguments = np.vstack(
                [np.column_stack([evaluate(a, inputs) for a in site.operands]) for site in places]
            )
            lows = [
                self._low[a.column] if isinstance(a, Variable) and len(places) == 1 else least
                for a, least in zip(hole.operands, arguments.min(axis=0), strict=True)
            ]
            positive = frozenset(at for at, low in enumerate(lows) if low >= 0)
            given = as_numbers(hole.body, keeps_levels=True) if hole.components else hole.body
            body = without_idle_abs(given, arguments)
            body = tidied(body, positive, self._scorer.problem.settings.operators)
            is_plainer = body != given and size(body) <= size(given)
            if is_plainer or not hole.components or _is_reduced(hole):
                expression = filled(expression, name, body)
        return expression

    def rounded(self, expression: Expression) -> Expression:
        """With the fewest digits that leave it as good as it was."""
        solver = self._solver
        fit = solver.fit(expression, AS_IT_STANDS) if Template(expression).spans else None
        if fit is None:
            return expression
        template, errors = fit.template, fit.covariance.standard_errors
        values, least = template.values, solver.misfit(expression)
        places = (template.spans[key].start for key in found_keys(template))
        if runaways := [[at] for at in places if errors[at] > RUNAWAY * abs(values[at])]:
            back = brought_back(template, runaways, solver.misfit, least + NATS_FOR_ROUNDING / 2)
            fit = solver.fit(back.expression, AS_IT_STANDS) or fit
        return with_fewest_digits(fit, self._rows, solver.misfit, least).expression


def _moved(values: np.ndarray, direction: np.ndarray, at: int, number: float) -> np.ndarray:
    """Along a null direction, until one value is that number: by factors if it is to be ±1."""
    with np.errstate(all="ignore"):
        moved = values + direction * (number - values[at])
        if number:
            moved = values * np.abs(values[at]) ** -(direction * values[at] / values).clip(-4, 4)
    return np.where(np.isfinite(moved), moved, values)
