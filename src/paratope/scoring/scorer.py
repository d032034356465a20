"""One score for every formula: the nats that it takes to send the target, given the inputs.

That is the formula's form, its constants' digits, and the residuals under one likelihood. The known
part of a form is free. A code for all formulas pays for all of the search's tries: noise alone
shortens it by k nats with odds of at most exp(-k), however many formulas are tried.
"""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from paratope.data.observations import Observations
from paratope.engine.compiled_task import most_constants
from paratope.fitting.descent import AS_IT_STANDS
from paratope.fitting.fit import UNPROVED, Fit
from paratope.fitting.solver import Solver
from paratope.formula import expression as tree
from paratope.formula.expression import Call, Expression, Hole
from paratope.formula.holes import closed, has_laws, holes
from paratope.formula.parameters import as_numbers, level_constants, parameters_in
from paratope.formula.template import Template
from paratope.likelihood.base import Likelihood
from paratope.likelihood.summaries import root_mean_square
from paratope.scoring.between_rows import BetweenRows
from paratope.scoring.limits import Limits
from paratope.scoring.named_laws import context_nats, has_spike, is_product, law_nats
from paratope.scoring.prices import PRICES
from paratope.scoring.priors import form_nats
from paratope.scoring.proof import has_gap_between, is_finite_throughout, rows_explain_gaps

_ROWS_FOR_JACOBIAN = 2048
_TIDIED_SHARE = 0.6  # of a form's nats
_READABLE = 25  # nodes


class Scorer:
    """Fits and scores the fillings of a problem's form, on some rows and under one likelihood."""

    def __init__(self, limits: Limits, data: Observations, likelihood: Likelihood) -> None:
        self.limits, self.problem = limits, limits.problem
        self.data, self.likelihood = data, likelihood
        last_digit = 0.0
        if likelihood.is_least_squares:
            last_digit = _resolution(data.target) * float(
                likelihood.scales(data, data.target).min()
            )
        self.solver = Solver(
            data,
            likelihood,
            pools=True,
            rounding=likelihood.rounding(data),
            last_digit=last_digit,
            most_rows=_ROWS_FOR_JACOBIAN,
            fast_path=limits.fast_path,
        )
        shapes = self.problem.shapes
        self._shapes = shapes and replace(shapes, categories=data.categories_by_column)
        self._points: dict[tuple[int, ...], int] = {}  # how many distinct ones these columns have

    def as_it_stands(self, expression: Expression, proves: bool = True) -> Fit | None:
        return self.score(self.solver.fit(expression, AS_IT_STANDS), proves)

    def score(self, fit: Fit | None, proves: bool = True) -> Fit | None:
        """With its whole score. None if it breaks a limit.

        Unless it `proves` them, the shapes are only tried on some points.
        """
        if fit is None:
            return None
        inspection = self.limits.inspect(fit.template, len(self.data.target))
        if inspection is None:
            return None
        whole, found = closed(fit.expression), holes(fit.expression).values()
        singularities, between_rows, form = 0.0, 0.0, 0.0
        if not fit.is_exact:
            singularities = self._singularity_nats(fit.expression, inspection.may_be_undefined)
            between_rows = self._between_rows.nats(whole, counts_turns=not has_laws(fit.expression))
            form = self._interpolation_nats(fit.template)
            if any(has_spike(hole, self.data) for hole in found):
                between_rows = UNPROVED
        unexplained = self.unexplained(fit)
        form += sum(self._form_nats(hole, unexplained, singularities > 0) for hole in found)
        score = fit.score._replace(
            form=form,
            units=PRICES["constant with units"] * inspection.dimensional,
            singularities=singularities,
            between_rows=between_rows if math.isfinite(between_rows) else UNPROVED,
            violations=int(not self.keeps_shapes(whole, proves)),
        )
        return replace(fit, score=score)

    def least_nats(self, expression: Expression) -> float:
        """What its score will hardly fall below, even once it is tidy."""
        nats = self.solver.misfit(expression)
        for hole in holes(expression).values():
            if math.isfinite(nats):
                form = self._form_nats(hole, 0.0, False)
                nats += min(form, _TIDIED_SHARE * form)
        return nats

    def keeps_shapes(self, formula: Expression, proves: bool = True) -> bool:
        if self._shapes is None:
            return True
        return self._shapes.hold(formula) if proves else self._shapes.seem_to_hold(formula)

    def unexplained(self, fit: Fit) -> float:
        """The share of the target's variance that it leaves."""
        if self.likelihood.has_known_size or not self._spread:
            return 0.0
        residuals = self.solver.residuals(fit.expression)
        if self.likelihood.is_least_squares:
            return min(self.likelihood.effective_size(residuals) / self._spread, 1.0) ** 2
        return min(root_mean_square(residuals) / self._spread, 1.0) ** 2

    def _form_nats(self, hole: Hole, unexplained: float, must_be_law: bool) -> float:
        if hole.is_provisional:
            return 0.0
        body, width, rows = as_numbers(hole.body), len(hole.quantities), len(self.data.target)
        if hole.components:
            nats = PRICES["relation"] + law_nats(hole.components, width)
            nats += context_nats(hole, self.data, unexplained)
            if self.problem.is_lone_hole and is_product(hole.components[-1].arguments[0]):
                nats += PRICES["unforeseen product"]
        else:
            nats = form_nats(body, self.limits.dimensions(hole), unexplained, must_be_law, rows)
        if self.likelihood.has_known_size and tree.columns(body):
            nats -= PRICES["relation"]  # No formula can flatter itself by shrinking such noise.
        if not self.problem.is_lone_hole:
            if self.problem.dimensions is None and not hole.components:
                coherent = form_nats(body, [0.0] * (width + 1), unexplained, must_be_law, rows)
                nats = min(nats, coherent + PRICES["coherent units"])
            nats += PRICES["unused argument"] * (width - len(tree.columns(body)))
        if self.likelihood.is_log_odds and tree.size(hole.body) > _READABLE:
            nats += PRICES["long log-odds"]
        return nats + PRICES["coherent units"] * _bare_powers(hole.body)

    def _interpolation_nats(self, template: Template) -> float:
        """Levels that were measured at the same few points share whatever else happened at those,
        and so those count as the rows of the curve."""
        used = tuple(sorted(tree.columns(template.keyed) - {*self.data.categories_by_column}))
        if not (used and self.data.categories):
            return 0.0
        if used not in self._points:
            self._points[used] = len(np.unique(self.data.inputs[:, used], axis=0))
        count = len(template.parameters) - len(parameters_in(template.expression))
        excess = count - max(most_constants(self._points[used]), 2)
        return PRICES["interpolating constant"] * max(excess, 0)

    def _singularity_nats(self, expression: Expression, may_be_undefined: bool) -> float:
        """The poles and edges of the known part are the user's to answer for. One that a filling
        may reach, as in sqrt(a**2 + f(b)), has a price, and is not barred."""
        sample, ranges = self.data.inputs[:_ROWS_FOR_JACOBIAN], self.limits.ranges
        if may_be_undefined:
            for hole in holes(expression).values():
                filling = hole.filling
                is_parted = not level_constants(filling) and has_gap_between(filling, sample)
                if is_parted or not is_finite_throughout(filling, *ranges):
                    is_explained = rows_explain_gaps(filling, self.data)
                    return PRICES["explained singularity"] if is_explained else UNPROVED
        if self._has_finite_frame and not is_finite_throughout(closed(expression), *ranges):
            return 2 * PRICES["explained singularity"]
        return 0.0

    @cached_property
    def _has_finite_frame(self) -> bool:
        problem = self.problem
        return not problem.is_lone_hole and is_finite_throughout(
            closed(problem.form), *self.limits.ranges
        )

    @cached_property
    def _spread(self) -> float:
        """The noise that a constant would leave."""
        middle = np.full(len(self.data.target), np.median(self.data.target))
        left = root_mean_square(self.likelihood.residuals(self.data, middle))
        return max(left, self.solver.rounding)

    @cached_property
    def _between_rows(self) -> BetweenRows:
        return BetweenRows(self.data, self.likelihood)


def _bare_powers(body: Expression) -> int:
    """In a*x**n[batch], all levels meet just where x is 1: a coincidence of x's unit."""
    if not (varying := level_constants(body)):
        return 0
    powers = (n.operands for n in tree.nodes(body) if isinstance(n, Call) and n.operator == "**")
    bare = [base for base, power in powers if level_constants(power) and not Template(base).spans]
    return len(bare) if len(bare) == len(varying) else 0


def _resolution(target: np.ndarray) -> float:
    """The last decimal place that the target is given to, or 0 if it has 7 digits or more."""
    first = math.floor(math.log10(np.abs(target).max() or 1.0))
    for place in 10.0 ** np.arange(first, first - 7, -1):
        if np.abs(target / place - np.rint(target / place)).max() < 1e-7:
            return float(place)
    return 0.0
