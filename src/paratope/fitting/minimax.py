"""The constants that make a formula's worst error least, by Lawson's reweighted least squares."""

import math
from dataclasses import replace

import numpy as np

from paratope.fitting.descent import AS_IT_STANDS, Accuracy
from paratope.fitting.digits import with_fewest_digits
from paratope.fitting.solver import Solver
from paratope.formula.expression import Expression
from paratope.likelihood.base import Likelihood

_ROUNDS = 80
_EACH_ROUND = Accuracy(5, 1e-4)
_CLOSE = 1.01  # times the least that the worst error can be
_MOST_ROWS = 2000  # that are fitted: those with the most weight
_LEAST_WEIGHT = 1e-6  # of the greatest, so that a row can become the worst again
_FOR_ROUNDING = 1.03  # times the worst error


def minimax(expression: Expression, solver: Solver) -> Expression:
    """From its least squares. Each round multiplies a row's weight by its error (Lawson 1961)."""
    data, residuals = solver.data, np.abs(solver.residuals(expression))
    scales, weights = solver.likelihood.scales(data, data.target), np.ones(len(residuals))
    best, least = expression, residuals.max()
    for _ in range(_ROUNDS):
        # No constants have a worst error below these weighted least squares.
        if not least > _CLOSE * math.sqrt(weights @ residuals**2 / weights.sum()):
            break
        weights = weights * residuals
        weights = np.maximum(weights / weights.max(), _LEAST_WEIGHT)
        table = data.with_scales(scales * np.sqrt(weights)).take(np.argsort(-weights)[:_MOST_ROWS])
        plain = Solver(table, Likelihood(), fast_path=solver.fast_path)
        expression = plain.minimise(expression, _EACH_ROUND) or expression
        if (residuals := np.abs(solver.residuals(expression))).max() < least:
            best, least = expression, residuals.max()
    return best


def rounded_within_tolerance(expression: Expression, solver: Solver) -> Expression:
    """With the fewest digits that hardly raise its worst error, and never past the tolerance."""

    def worst(trial: Expression) -> float:
        return float(np.abs(solver.residuals(trial)).max())

    error, tolerance = worst(expression), solver.likelihood.tolerance
    limit = _FOR_ROUNDING * error if error > tolerance else min(_FOR_ROUNDING * error, tolerance)
    if (fit := replace(solver, pools=False).fit(expression, AS_IT_STANDS)) is None:
        return expression
    rows = len(solver.data.target)
    return with_fewest_digits(fit, rows, lambda e: 0 if worst(e) <= limit else 1e9, 0).expression
