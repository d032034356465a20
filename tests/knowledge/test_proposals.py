"""What a search proposes without breeding."""

import numpy as np

from paratope.data.observations import Observations
from paratope.discovery.proposers.further_terms import with_further_terms
from paratope.fitting.solver import Solver
from paratope.formula.expression import evaluate
from paratope.likelihood.base import Likelihood
from paratope.problem.problem import Problem
from paratope.problem.settings import Settings

INPUTS = np.random.default_rng(0).uniform(0.1, 3, (200, 3))


def test_the_best_further_term_is_the_missing_one():
    a, b, c = INPUTS.T
    data = Observations(INPUTS, 4 + 0.5 * a**2 / c + 1e-3 * np.sin(50 * b))
    solver = Solver(data, Likelihood())
    start = solver.fit(Problem(data).form)
    (longer,) = with_further_terms(start, "f", solver, Settings.operators, 1)
    np.testing.assert_allclose(evaluate(solver.minimise(longer), INPUTS), data.target, atol=2e-3)
