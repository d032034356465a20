import ast

import exported
import numpy as np
import pandas as pd
import pytest
import sympy
from random_trees import random_tree

from paratope import InputError, fit_formula
from paratope.formula.exports.excel import cell
from paratope.formula.expression import constants, evaluate, nodes, with_constants
from paratope.formula.formula import Formula
from paratope.formula.operators import OPERATORS
from paratope.formula.parse import parse
from paratope.formula.tape import jacobian

ROWS = np.random.default_rng(0).uniform(0.1, 0.9, (4, 3))
AWKWARD_NAMES = [
    ("E", "I", "lambda"),
    ("flow rate", "flow-rate", "T (°C)"),
    ("µ", "μ", "mu"),
    ("double", "exp", "np"),
    ("float", "Größe", "asarray"),
    ("M_PI", "formula", "sp"),
    ("*/ int main; /*", '\'\n"""raise SystemExit #', "??/\\"),
    ("温度", "2x", "=A1"),
]


def is_tame(tree):
    return all((np.abs(evaluate(node, ROWS)) < 100).all() for node in nodes(tree))


@pytest.fixture(scope="module")
def trees():
    rng = np.random.default_rng(2)
    drawn = (random_tree(rng, int(rng.integers(1, 16)), 3) for _ in range(110))
    typed = ["-a**2", "2**(-a)", "1/2*a + pi", "a**b**c", "1e-30*a + 1e22*1e-22", "a*(-b) - (-c)"]
    trees = [*filter(is_tame, drawn), *(parse(text, "abc") for text in typed)]
    assert {getattr(node, "operator", "+") for tree in trees for node in nodes(tree)} == {
        name for name, operator in OPERATORS.items() if operator.is_reserved
    }
    return trees


@pytest.fixture(scope="module")
def formulas(trees):
    every_column = parse("a*exp(b) - c/3", "abc")
    plain = [Formula(tree, ("a", "b", "c")) for tree in trees]
    return plain + [Formula(every_column, names) for names in AWKWARD_NAMES]


def test_the_text_is_python(trees):
    for formula in (Formula(tree, ("a", "b", "c")) for tree in trees):
        np.testing.assert_allclose(exported.in_python(formula, ROWS), formula(ROWS), rtol=1e-13)


@pytest.mark.parametrize("run", [exported.in_numpy, exported.in_sympy, exported.in_excel])
def test_exports_compute_the_formula(formulas, run):
    for formula in formulas:
        np.testing.assert_allclose(run(formula, ROWS), formula(ROWS), rtol=1e-11, atol=1e-13)


def test_c_computes_the_formula(formulas, tmp_path):
    expected = [formula(ROWS) for formula in formulas]
    np.testing.assert_allclose(exported.in_c(formulas, ROWS, tmp_path), expected, 1e-12, 1e-14)


def test_sympy_has_the_names_as_symbols_and_floats_only_for_fitted_constants():
    names = ("E", "I", "flow rate")
    expression = Formula(parse("2.0*a*b**2/2 + pi*c**(1/3)", "abc"), names).sympy()
    assert expression.free_symbols == set(map(sympy.Symbol, names))
    assert len(expression.atoms(sympy.Float)) == 1
    assert expression.has(sympy.pi, sympy.Rational(1, 3))


@pytest.mark.parametrize(
    "text, value",
    [("a*9**9**9", sympy.oo), ("a + exp(exp(1e5))", sympy.oo), ("a + 9**-9**9", 1.0)],
)
def test_sympy_overflows_where_the_formula_does(text, value):
    assert Formula(parse(text, "a"), ("a",)).sympy().subs("a", 1.0) == value


@pytest.mark.parametrize(
    "text", ["(3*a)**999999999", "tanh(tanh(a**999999999))*9**9**9", "0**tanh(1e308**(1e308 + a))"]
)
def test_sympy_does_not_expand_a_huge_power(text):
    assert Formula(parse(text, "a"), ("a",)).sympy().has(sympy.Float)


@pytest.mark.parametrize("language", ["numpy", "sympy"])
def test_programs_mean_the_same_when_escaped_to_ascii(formulas, language):
    for text in (formula.export(language) for formula in formulas):
        assert ast.dump(ast.parse(text.encode("ascii", "backslashreplace"))) == ast.dump(
            ast.parse(text)
        )


def test_what_excel_cannot_hold_is_refused():
    def nested(depth):
        return Formula(parse("sin(" * depth + "a" + ")" * depth, "a"), ("a",)).export("excel")

    assert nested(63).count("SIN") == 63  # and the IF that tests for gaps
    with pytest.raises(InputError, match="64 functions within"):
        nested(70)
    days = pd.DataFrame({"day": pd.to_datetime(["1850-01-01", "1950-01-01"])})
    with pytest.raises(InputError, match="such as 1850-01-01"):
        fit_formula("k*day", days, [0, 1]).export("excel")


def test_a_typed_formula_points_past_the_columns_that_it_does_not_use():
    X = pd.DataFrame({"a": [9.0, 7, 8, 5], "b": [1.0, 2, 3, 4]})
    text = fit_formula("k*b", X, 2 * X.b).export("excel")
    np.testing.assert_allclose(exported.in_spreadsheet(text, X.to_numpy()), 2 * X.b)


def test_spreadsheet_columns():
    assert [cell(place) for place in (0, 25, 26, 701, 702)] == ["A2", "Z2", "AA2", "ZZ2", "AAA2"]


def test_the_jacobian_agrees_with_finite_differences(trees):
    for tree in trees:
        values, slopes = jacobian(tree, ROWS)
        np.testing.assert_array_equal(values, evaluate(tree, ROWS))
        at = np.array(constants(tree))
        for slope, step in zip(slopes.T, 1e-6 * np.eye(len(at)), strict=True):
            up, down = (evaluate(with_constants(tree, at + s), ROWS) for s in (step, -step))
            np.testing.assert_allclose(slope, (up - down) / 2e-6, rtol=1e-5, atol=1e-7)


def test_the_jacobian_at_a_root_of_zero():
    _, slopes = jacobian(parse("sqrt(2.0*a) + a**0.4", "a"), np.zeros((1, 1)))
    assert slopes.tolist() == [[0, 0]]
