"""What a search proposes without breeding."""

import numpy as np
import pytest

from paratope.data.observations import Observations
from paratope.discovery.finishing import Finisher
from paratope.discovery.proposers.catalogue import fitted_curves
from paratope.discovery.proposers.further_terms import with_further_terms
from paratope.engine.compiled_fitter import CompiledFitter
from paratope.engine.compiled_task import CompiledTask
from paratope.fitting.solver import Solver
from paratope.formula.expression import Constant, constants, evaluate, with_constants
from paratope.formula.holes import closed, filled
from paratope.formula.parameters import as_numbers
from paratope.likelihood.base import Likelihood
from paratope.problem.problem import Problem
from paratope.problem.settings import Settings
from paratope.scoring.limits import Limits
from paratope.scoring.scorer import Scorer
from paratope.scoring.standard_curves import CURVES, as_curve

INPUTS = np.random.default_rng(0).uniform(0.1, 3, (200, 3))
VALUES = {"a": 7.0, "b": 3.4, "c": 2.5, "k": 0.6, "q": 4.0, "m": 1.3, "s": 0.4, "n": 1.7}
VALUES |= {"w": 9.0, "p": 0.8}


def scanned(target, **settings):
    table = Observations(INPUTS, target)
    fitter = CompiledFitter(CompiledTask.of(Problem(table, Settings(**settings))))
    return fitted_curves(table, 3, fitter, snaps=False)


@pytest.mark.parametrize("name", CURVES)
def test_the_scan_finds_each_standard_curve(name):
    curve = CURVES[name].with_values(np.array([VALUES[each] for each in CURVES[name].labels]))
    assert as_curve(curve.expression).name == name
    target = 1e6 * curve.evaluate(INPUTS[:, 1:2])
    # Two exponentials of which one is stretched have many minima that are nearly as good.
    share = 0.01 if name.startswith(("two decays,", "rise and decay,")) else 1e-6
    assert np.std(evaluate(scanned(target)[0], INPUTS) - target) < share * target.std()


def test_the_scan_keeps_to_the_nesting():
    found = scanned(np.exp(-INPUTS[:, 0]), max_nesting=0)
    names = {as_curve(each).name for each in found}
    assert "saturation" in names
    assert not names & {"logistic", "approach", "logarithm", "ellipse"}


def test_a_curve_with_an_exact_number_keeps_its_rounded_constants():
    problem, exact = Problem(Observations(INPUTS[:, :1], INPUTS[:, 1])), Constant(3.0, fitted=False)
    hill = with_constants(as_numbers(CURVES["Hill"].expression), [4.09, exact, 2.49])
    finisher = Finisher(Scorer(Limits(problem), problem.data, Likelihood()))
    assert constants(closed(finisher.printable(filled(problem.form, "f", hill)))) == [4.09, 2.49]


def test_the_best_further_term_is_the_missing_one():
    a, b, c = INPUTS.T
    data = Observations(INPUTS, 4 + 0.5 * a**2 / c + 1e-3 * np.sin(50 * b))
    solver = Solver(data, Likelihood())
    start = solver.fit(Problem(data).form)
    (longer,) = with_further_terms(start, "f", solver, Settings.operators, 1)
    np.testing.assert_allclose(evaluate(solver.minimise(longer), INPUTS), data.target, atol=2e-3)
