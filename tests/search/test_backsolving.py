"""Solving for one node of a good formula: each solver on laws to find, and on any table."""

import numpy as np
import pytest
import sympy
from scipy.optimize import least_squares

from paratope.data.observations import Observations
from paratope.discovery.loop import search
from paratope.formula.expression import (
    Constant,
    Variable,
    call,
    constants,
    evaluate,
    size,
    with_constants,
)
from paratope.formula.parse import parse
from paratope.problem.problem import Problem
from paratope.search.backsolving import subproblems
from paratope.search.backsolving.angles import lacking_wave, with_angle
from paratope.search.backsolving.attempts import try_relation, try_wave
from paratope.search.backsolving.polynomials import solved
from paratope.search.backsolving.relations import Relation, monomials, pursue
from paratope.search.backsolving.subproblems import closed_with, inverse

NAMES = ["a", "b", "c", "d", "u"]
UNKNOWN, VARIABLES = Variable(4), [*map(Variable, range(4))]
SIGNED = np.random.default_rng(0).uniform(-5, 5, (1000, 4))
POSITIVE = np.random.default_rng(1).uniform(0.5, 5, (1000, 4))
FUNCTIONS = ["exp", "log", "sin", "cos", "sqrt"]


@pytest.fixture(autouse=True)
def quiet_arithmetic():
    with np.errstate(all="ignore"):
        yield


def formula(text):
    return parse(text, NAMES)


def table_of(text, inputs):
    table = np.column_stack([inputs, evaluate(formula(text), inputs)])
    return table[np.isfinite(table[:, -1])]


def test_monomials_are_products_of_powers():
    exponents = np.random.default_rng(2).integers(-3, 4, (20, 4))
    naive = np.prod(SIGNED[:, None, :] ** exponents, axis=2)
    assert monomials(SIGNED, exponents) == pytest.approx(naive, rel=1e-12)


@pytest.mark.parametrize(
    "text", ["a + b*u", "a/(b - u)", "c*exp(-u/a) - b", "(a*u)**1.7/d", "b - log(u/c)", "sin(u/9)"]
)
def test_the_inverse_undoes_a_formula_and_its_own_inverse_is_that_formula(text):
    table = np.column_stack([POSITIVE, POSITIVE[::-1, 0]])
    values, undone = evaluate(formula(text), table), inverse(formula(text), UNKNOWN)
    assert evaluate(undone, np.column_stack([POSITIVE, values])) == pytest.approx(table[:, -1])
    assert evaluate(inverse(undone, UNKNOWN), table) == pytest.approx(values)


def test_a_function_of_no_inverse_is_not_undone():
    assert inverse(formula("a + tanh(u)"), UNKNOWN) is None
    assert inverse(formula("a**u"), UNKNOWN) is None


def test_opening_a_column_keeps_the_terms_that_lack_it():
    whole = formula("2*a*exp(b) + 3*c + d/c")
    for seed in range(8):
        opened = subproblems.open_column(whole, UNKNOWN, np.random.default_rng(seed))
        again = closed_with(opened.outer, UNKNOWN, opened.removed)
        assert evaluate(again, POSITIVE) == pytest.approx(evaluate(whole, POSITIVE))
        assert size(opened.removed) < size(whole)


@pytest.mark.parametrize(
    ("text", "inputs", "powers"),
    [
        ("a*(b*c + 2.5*d**2)/(a*b + 1.3*c**2*d + 0.7)", POSITIVE, (0, 1)),
        ("a*b + (c - 2*d)/(a*d - 3.1*b + c**2)", SIGNED, (0, 1)),
        ("d*sqrt((a*b + 0.4*c)/(c**2 + 3*b*d))", POSITIVE, (0, 2)),
        ("a*sqrt(b*c + 2.2*d**2 + 9)", SIGNED, (0, 2)),
        ("(b + sqrt(b**2 + 4*a*c*d))/(2*a)", POSITIVE, (0, 1, 2)),
    ],
)
def test_an_algebraic_law_comes_back_from_its_relation(text, inputs, powers):
    table = table_of(text, inputs)
    relation, _ = pursue([*VARIABLES, UNKNOWN], table[:512], powers, 20, np.random.default_rng(0))
    assert relation.is_exact
    assert evaluate(solved(relation), table) == pytest.approx(table[:, -1], rel=1e-6)


def test_the_constants_around_the_node_are_refined_with_the_relation():
    table = table_of("1.5*a**2 + 0.8*d*log(a*b + 2*c + 0.3)", POSITIVE)
    a, d = VARIABLES[0], VARIABLES[3]
    known = call("*", Constant(1.48), call("*", a, a))
    outer = call("+", known, call("*", call("*", Constant(0.9), d), call("log", UNKNOWN)))
    variables = [*VARIABLES, inverse(outer, UNKNOWN)]
    rng = np.random.default_rng(0)
    tries = (pursue(variables, rng.permutation(table)[:512], (0, 1), 20, rng)[0] for _ in range(5))
    relation = next(each for each in tries if each and each.is_exact)
    found = closed_with(inverse(relation.variables[-1], UNKNOWN), UNKNOWN, solved(relation))
    assert evaluate(found, table) == pytest.approx(table[:, -1], abs=1e-7)


def test_noise_has_no_exact_relation():
    table = np.column_stack([POSITIVE, np.random.default_rng(3).normal(9, 1, 1000)])[:512]
    relation, steps = pursue([*VARIABLES, UNKNOWN], table, (0, 1), 20, np.random.default_rng(0))
    assert relation is None or not relation.is_exact
    assert steps < 10


def relation_of(text):
    """SymPy multiplies it out."""
    symbols = sympy.symbols(NAMES)
    above, below = sympy.fraction(sympy.together(sympy.sympify(text)))
    terms = sympy.Poly(below * symbols[-1] - above, *symbols).terms()
    exponents, coefficients = (
        np.array([e for e, _ in terms]),
        np.array([float(c) for _, c in terms]),
    )
    return Relation((*VARIABLES, UNKNOWN), table_of(text, POSITIVE), exponents, coefficients)


@pytest.mark.parametrize(
    "text",
    ["a*b + c**2 + d/(a + b*c - 2*d)", "c*(a**2 - 2*b**2)**2/(a**2 + b**2)**5", "a/(b + 2)**3"],
)
def test_a_quotient_is_divided_out_and_factored(text):
    relation = relation_of(text)
    found = solved(relation)
    assert evaluate(found, relation.table) == pytest.approx(relation.table[:, -1], rel=1e-6)
    # It has a weight of 1 on each term as yet, which the islands take off.
    assert size(found) <= 2.5 * size(formula(text))


@pytest.mark.parametrize("angle", ["a*b - c**2 + 2.7*d", "1.3*a**2 + 0.6*b*c + 2", "a*b*c - d + b"])
def test_a_long_angle_is_found_at_the_crests(angle):
    table = table_of(f"3*a + 0.7*d*cos({angle})", SIGNED)
    wave = lacking_wave(call("*", Constant(2.9), VARIABLES[0]), SIGNED, table[:, -1])
    assert np.abs(evaluate(wave.amplitude, SIGNED) / SIGNED[:, 3]) == pytest.approx(0.7, rel=0.05)
    rng = np.random.default_rng(0)
    found = next(filter(None, (with_angle(wave, FUNCTIONS, 10**6, rng) for _ in range(8))))
    fitted = least_squares(
        lambda values: evaluate(with_constants(found, values), SIGNED) - table[:, -1],
        constants(found),
    )
    assert np.abs(fitted.fun).max() < 1e-6


@pytest.mark.parametrize("draw", ["normal", "laplace", "uniform"])
def test_noise_is_not_taken_for_a_wave(draw):
    noise = getattr(np.random.default_rng(4), draw)(size=1000)
    target = 3 * SIGNED[:, 0] + noise - noise.mean()
    wave = lacking_wave(call("*", Constant(3.0), VARIABLES[0]), SIGNED, target)
    assert wave is None or with_angle(wave, FUNCTIONS, 10**6, np.random.default_rng(0)) is None


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(40))
def test_attempts_end_in_time_on_odd_tables(seed):
    rng, rows = np.random.default_rng(seed), 130
    kinds = [
        rng.uniform(-3, 3, rows),
        rng.integers(0, 3, rows) * 1.0,
        np.full(rows, 2.0),
        10 ** rng.uniform(-30, 30, rows),
        1e9 + rng.random(rows),
    ]
    inputs = np.column_stack([kinds[at] for at in rng.integers(len(kinds), size=4)])
    texts = ["a*b + 2.5*c", "exp(a)/d", "sqrt(b + 1.5)*sin(c)", "3.5", "log(a*d) - b**2"]
    law, known = (formula(each) for each in rng.choice(texts, 2))
    target = np.nan_to_num(evaluate(law, inputs), posinf=0.0, neginf=0.0) + np.sin(50 * kinds[0])
    table = np.column_stack([inputs, target if seed % 2 else target - np.sin(50 * kinds[0])])
    assert try_wave(known, table, FUNCTIONS, rng).work < 1e8
    assert try_relation(known, [law], table, FUNCTIONS, rng).work < 1e8


@pytest.mark.parametrize(
    "text",
    ["a*b + (c*d - b**2)/(a*c - 1.5*b*d + d + 0.8)", "d + a*sin(b*c - 2.3*d**2 + a)"],
)
def test_long_laws_come_back_from_a_search(text):
    table = table_of(text, SIGNED)
    chosen = search(Problem(Observations(table[:, :-1], table[:, -1])), seed=0).choice.chosen
    assert chosen.is_exact
    assert size(chosen.expression) <= 1.5 * size(formula(text))
