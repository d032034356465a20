from itertools import combinations

import numpy as np
import pytest

from paratope.data.observations import Observations
from paratope.discovery.loop import search as run_search
from paratope.discovery.proposers.baselines import linear_formulas
from paratope.errors import InputError
from paratope.fitting.exact_numbers import Gaussian, rounded, snap
from paratope.formula.expression import (
    Call,
    Constant,
    columns,
    evaluate,
    nodes,
    size,
    with_constants,
)
from paratope.formula.parse import parse
from paratope.formula.printing import to_text
from paratope.problem.problem import Problem
from paratope.problem.settings import Settings

NAMES = ["m", "v", "c"]
INPUTS = np.random.default_rng(0).uniform([1, 1, 3], [5, 2, 10], (300, 3))


def law(text, noise=0.0):
    values = evaluate(parse(text, NAMES), INPUTS)
    return values + np.random.default_rng(1).normal(0, noise, len(values))


def search(target, settings, seed=0, n_jobs=1, **knowledge):
    task = Problem(Observations(INPUTS, target), settings, **knowledge)
    return run_search(task, seed=seed, n_jobs=n_jobs)


def chosen_text(outcome):
    return to_text(outcome.choice.chosen.expression, NAMES)


@pytest.mark.parametrize(
    "text",
    ["m*v**2/2", "m/sqrt(1 - v**2/c**2)", "m*v/(4*pi*c**2)", "2.4*sin(3.1*m)*exp(-0.35*c)"],
)
def test_an_exact_law_comes_back_as_it_was_written(text):
    outcome = search(law(text), Settings())
    assert (chosen_text(outcome), outcome.stopped_by) == (text, "exact fit")


def test_a_target_that_spans_thirty_decades():
    assert chosen_text(search(law("2*exp(9.7*c)"), Settings())) == "2*exp(9.7*c)"


def test_noise_in_proportion_is_not_fitted():
    target = law("3.7*c**4") * np.random.default_rng(1).lognormal(0, 0.05, len(INPUTS))
    outcome = search(target, Settings(effort=0.1))
    assert chosen_text(outcome).endswith("*c**4")


def test_abs_stays_only_where_a_sign_changes():
    guess = parse("m/abs(v - c) + abs(m - c)", NAMES)
    outcome = search(evaluate(guess, INPUTS), Settings(), guesses=(guess,))
    assert chosen_text(outcome).count("abs") == 1


@pytest.mark.parametrize("text", ["arcsin(v/c)", "m*arctan(v/c)"])
def test_inverse_trigonometry_needs_no_asking(text):
    assert chosen_text(search(law(text), Settings())) == text


def test_the_front_rises_in_size_and_falls_in_error():
    target = law("m*log(c) + sin(3*v)", noise=0.1)
    front = search(target, Settings(effort=0.05)).choice.front
    assert len(front) > 3
    assert (np.diff([size(each.expression) for each in front]) > 0).all()
    assert (np.diff([each.error for each in front]) < 0).all()
    for each in front:
        assert each.error == pytest.approx(
            np.sqrt(np.mean((evaluate(each.expression, INPUTS) - target) ** 2))
        )


def test_threads_change_nothing():
    target = law("sin(m*v)/c + tanh(m - c/2)", 0.01)
    settings = Settings(effort=0.1)
    alone, together = (search(target, settings, seed=3, n_jobs=n_jobs) for n_jobs in (1, 3))
    one, other = (
        [(f.expression, f.score) for f in each.choice.front] for each in (alone, together)
    )
    assert (one, alone.evaluations) == (other, together.evaluations)


def test_every_formula_keeps_to_the_limits():
    settings = Settings(effort=0.03, operators=("+", "*", "sin"), max_size=12, max_nesting=1)
    outcome = search(law("exp(v)/m"), settings, required=(2,))
    for each in outcome.choice.front:
        calls = [node for node in nodes(each.expression) if isinstance(node, Call)]
        assert {call.operator for call in calls} <= {"+", "-", "negative", "*", "sin"}
        assert size(each.expression) <= 12
        assert 2 in columns(each.expression)
        assert not any("sin" in to_text(c.operands[0], NAMES) for c in calls if c.operator == "sin")


def test_limits_that_nothing_meets_are_an_error():
    with pytest.raises(InputError, match="limits"):
        search(law("m"), Settings(effort=0.01, max_size=3), required=(0, 1, 2))
    with pytest.raises(InputError, match="erf"):
        search(law("m"), Settings(), guesses=(parse("erf(m)", NAMES),))


def test_the_papers_search_ends_when_its_solution_is_too_large():
    outcome = search(law("m*v + c"), Settings(preset="paper", max_size=3))
    assert outcome.stopped_by == "budget"
    assert all(size(each.expression) <= 3 for each in outcome.choice.front)


def test_magnitudes_whose_squares_overflow_are_refused():
    with pytest.raises(InputError, match="The target has values of about 5e-200"):
        search(1e-200 * law("m"), Settings())


def test_units_keep_the_constant_that_makes_a_sum_sound():
    mass, speed = [1, 0], [0, 1]
    dimensions = np.array([mass, speed, speed, mass], float)
    assert (
        chosen_text(search(law("m + v"), Settings(effort=0.05), dimensions=dimensions))
        == "m + 1.0*v"
    )


@pytest.mark.parametrize("loss", ["huber", "absolute", "auto"])
def test_outliers_do_not_bend_the_law(loss):
    target = law("2.5*m*v/c", noise=0.01)
    target[::20] += 30
    outcome = search(target, Settings(effort=0.1, loss=loss))
    found = evaluate(outcome.choice.chosen.expression, INPUTS)
    np.testing.assert_allclose(found, law("2.5*m*v/c"), rtol=0.005)


def test_stepwise_regression_finds_the_best_subsets():
    rng = np.random.default_rng(2)
    inputs = rng.normal(size=(200, 7)) + rng.normal(size=(200, 1))
    target = inputs @ [3, 0, -2, 0, 1, 0.5, 0] + rng.normal(size=200)

    def error(chosen):
        return np.linalg.lstsq(np.c_[inputs[:, chosen], np.ones(200)], target)[1][0]

    formulas = linear_formulas(Observations(inputs, target), 4)
    for count, formula in enumerate(formulas, 1):
        best = min(combinations(range(7), count), key=error)
        assert np.sum((evaluate(formula, inputs) - target) ** 2) == pytest.approx(error(best))
    assert len(formulas) == 4


@pytest.mark.parametrize(
    ("value", "deviation", "text"),
    [
        (2.001, 0.002, "2*m"),
        (2.1, 0.3, "2.1*m"),
        (2.03, 0.002, "2.03*m"),
        (3.1416, 1e-4, "pi*m"),
        (3.13, 0.02, "3.13*m"),
    ],
)
def test_a_constant_becomes_exact_only_on_good_evidence(value, deviation, text):
    estimate = Gaussian(np.array([value]), np.array([[deviation]]))
    exact = snap(estimate, [0], [])
    number = Constant(exact.get(0, value), fitted=not exact)
    assert to_text(with_constants(parse(f"{value}*m", NAMES), [number]), NAMES) == text


def test_rounding_one_constant_moves_those_that_go_with_it():
    estimate = Gaussian.of(np.array([1.01234, 4.98766]), np.array([[1, -1], [-1, 1 + 1e-8]]) * 0.01)
    assert rounded(estimate, 0.2).tolist() == [1.0, 5.0]
