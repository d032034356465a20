"""Formulas of the same rows side by side: their evidence, AICc, and the test of nested ones."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from paratope.data.observations import Observations
from paratope.fitting.descent import FINE, Accuracy
from paratope.fitting.exact_numbers import FITTED_NATS
from paratope.fitting.fit import Fit
from paratope.fitting.solver import Solver
from paratope.fitting.starts import best_start
from paratope.formula.expression import Expression
from paratope.formula.parameters import with_parameters
from paratope.inference.checks import FTest
from paratope.inference.errors import leverages
from paratope.likelihood.base import Likelihood
from paratope.likelihood.summaries import root_mean_square, spread_of

_SAME_CURVE = 1e-7  # of its spread
_ROWS_TO_NEST = 2000
_TO_THE_END = Accuracy(60, 1e-6)


@dataclass(frozen=True, eq=False)
class Rival:
    """A formula at its optimum on some rows. Rivals may have different inputs."""

    fit: Fit  # with each level's constants free of the others'
    solver: Solver
    prior_nats: float  # the parts of its score beside the evidence

    @classmethod
    def of(
        cls, expression: Expression, data: Observations, likelihood: Likelihood
    ) -> "Rival | None":
        """Its form is the user's word. Each constant pays for its order of magnitude."""
        solver = Solver(data, likelihood, rounding=likelihood.rounding(data))
        fit = solver.fit(expression, _TO_THE_END)
        return cls(fit, solver, FITTED_NATS * len(fit.template.parameters)) if fit else None

    @cached_property
    def constants(self) -> int:
        """How many the rows determine. Of two that can stand in for each other, one counts."""
        return round(leverages(self.fit.template, self.solver.data, self.solver.likelihood).sum())

    @property
    def nats(self) -> float:
        """The score. As in a search, the levels of a constant are draws around one mean."""
        fit: Fit | None = self.fit
        if self.fit.template.varying:
            fit = replace(self.solver, pools=True).fit(self.fit.expression, FINE)
        return fit.score.evidence + self.prior_nats if fit else math.nan

    @property
    def aicc(self) -> float:
        """A noise of unknown size counts as one more constant (Burnham and Anderson 2002)."""
        likelihood, rows = self.solver.likelihood, len(self.solver.data.target)
        count = self.constants + (not likelihood.has_known_size or likelihood.dispersion > 1)
        if rows <= count + 1:
            return math.nan
        return 2 * self.misfit + 2 * count * rows / (rows - count - 1)

    def test_against(self, nested: "Rival") -> FTest | None:
        """Where the noise is known, as of counts, the p is that of the likelihood ratio's χ²."""
        from scipy.special import chdtrc

        likelihood, rows = self.solver.likelihood, len(self.solver.data.target)
        extra, freedom = self.constants - nested.constants, rows - self.constants
        if min(extra, freedom) < 1 or not (
            likelihood.is_least_squares or likelihood.has_known_size
        ):
            return None
        gain = 2 * (nested.misfit - self.misfit)
        if not likelihood.has_known_size:
            # For Gaussian noise this is the ratio of the sums of squares, less 1.
            return FTest.of(math.expm1(min(gain / rows, 700)), extra, 1.0, freedom)
        test = FTest.of(gain, extra, freedom, freedom)
        return test if likelihood.dispersion > 1 else test._replace(p=chdtrc(extra, max(gain, 0)))

    @cached_property
    def misfit(self) -> float:
        """Minus its log likelihood."""
        return self.solver.misfit(self.fit.expression)

    def holds(self, smaller: "Rival") -> bool:
        """Whether that one is nested in this one, under the same noise: whether some constants
        give its very curve, however the two are spelled."""
        if smaller.constants >= self.constants or not _have_same_noise(self.solver, smaller.solver):
            return False
        curve = smaller.fit.template.evaluate(smaller.solver.data.inputs)
        table = replace(
            self.solver.data, target=curve, weights=None, has_error_bars=False, input_errors={}
        )
        table = table if self.fit.template.varying else table.sample(_ROWS_TO_NEST)
        solver = Solver(table, Likelihood())
        least = _SAME_CURVE * spread_of(table.target, table.scales)
        fitted = (solver.minimise(start, FINE) for start in self._starts(smaller, table))
        return any(each and root_mean_square(solver.residuals(each)) <= least for each in fitted)

    def _starts(self, smaller: "Rival", table: Observations) -> Iterator[Expression]:
        template, known = self.fit.template, smaller.fit.template.parameters
        namesakes = [
            each.with_values(np.resize(known[name].values, len(each.values)))
            for name, each in template.parameters.items()
            if name in known
        ]
        if namesakes:
            yield with_parameters(template.expression, namesakes)
        yield template.expression
        if not template.varying:
            yield template.with_values(best_start(template, table, {})).expression


def _have_same_noise(one: Solver, other: Solver) -> bool:
    """Whether they weigh the rows alike, as "squared" and "auto" may."""
    curve = one.data.target * 1.1
    with np.errstate(all="ignore"):
        steps = (each.likelihood.step(each.data, curve) for each in (one, other))
        return np.allclose(*(step.scales / step.scales.max() for step in steps))
