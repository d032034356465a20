import numpy as np
import pytest
from random_trees import random_tree

from paratope.formula.expression import evaluate
from paratope.formula.parse import parse
from paratope.formula.printing import to_text
from paratope.formula.tidying import tidy
from paratope.problem.settings import DEFAULT_OPERATORS, OPERATORS_ON_REQUEST

NAMES = ["m", "v", "c", "x"]


def tidied(text, operators=DEFAULT_OPERATORS, positive=(0, 1, 2)):
    return to_text(tidy(parse(text, NAMES), frozenset(positive), operators), NAMES)


@pytest.mark.parametrize(
    ("clumsy", "neat"),
    [
        ("v*(m*v)*(1/2) + 0", "m*v**2/2"),
        ("m*c/sqrt(c*c - v*v)", "m/sqrt(1 - v**2/c**2)"),
        ("m*c/(sqrt(c - v)*sqrt(c + v))", "m/sqrt(1 - v**2/c**2)"),
        ("-4/(-15.6*c**-2.5 - 1)", "4/(1 + 15.6/c**2.5)"),
        ("1/sqrt(2*pi*exp(x**2))", "exp(-x**2/2)/sqrt(2*pi)"),
        ("(x - c)/(1 + v/m) + c", "(m*x + v*c)/(m + v)"),
        (
            "1.75/((c + 0.5)/m + 0.25)",
            "7.0*m/(m + 4.0*c + 2.0)",
        ),
        ("cos(m - m*v + 0.5707963267948966)", "sin(m*v - m + 1.0)"),
        ("4*m*v**6/c**6 + x", "4*m*(v/c)**6 + x"),
        ("m*log(v) - m*log(c)", "m*log(v/c)"),
        ("m*c**3/sqrt(c**2 - v**2)", "m*c**2/sqrt(1 - v**2/c**2)"),
        ("m + 1.8*cos(1.5*x)**2 - 0.9", "m + 0.9*cos(3.0*x)"),
        ("-2.5/(1 - exp(x))", "2.5/(exp(x) - 1)"),
        ("exp(v*log(m))", "m**v"),
        ("m*v*v/2 + c*c*m/2 + x*m*x/2", "m*(v**2 + c**2 + x**2)/2"),
        ("x**4 - x**3 + v*(v/2 - 1)", "v**2/2 - v + x**4 - x**3"),
        ("sqrt(m)*sqrt(v)/sqrt(c)", "sqrt(m*v/c)"),
        ("1/sqrt(m**2/tanh(v)**2)", "tanh(v)/m"),
        ("3.0434782608*exp(-0.4*x)", "3.0434782608*exp(-0.4*x)"),
        ("88631687.64519419*exp(-3816.5/v)", "exp(18.3 - 3816.5/v)"),
        ("sqrt(x**2) + sqrt(m**2)", "m + abs(x)"),
        ("sqrt(x**4)", "x**2"),
        ("sin(x + pi/2)/(4*pi)", "cos(x)/(4*pi)"),
        ("2.4*exp(-0.35*x)*cos(3.1*x + 0.6)", "2.4*exp(-0.35*x)*cos(3.1*x + 0.6)"),
    ],
)
def test_formulas_read_as_a_person_writes_them(clumsy, neat):
    assert tidied(clumsy) == neat


def test_only_the_given_operators_are_written():
    assert tidied("m**2*v**3", ("+", "*")) == "m*m*v*v*v"
    assert tidied("sqrt(m)/v", ("*", "**")) == "v**(-1)*m**0.5"


@pytest.mark.parametrize("text", ["2.5/(m + 567.1)**470.3", "(m + 1e-200)**2.2"])
def test_a_factor_that_would_underflow_stays_inside(text):
    assert tidied(text) == text


def test_tidying_keeps_the_value_wherever_there_was_one():
    rng = np.random.default_rng(0)
    inputs = np.c_[rng.uniform(0.3, 2, (40, 2)), rng.uniform(-2, 2, 40)]
    for _ in range(400):
        tree = random_tree(rng, int(rng.integers(3, 16)), 3)
        before = evaluate(tree, inputs)
        # Rows where rounding error alone would change the value are no test.
        steady = np.isclose(before, evaluate(tree, inputs * (1 + 1e-12)), rtol=1e-8, atol=1e-10)
        steady &= np.abs(before) < 1e6
        if np.ptp(before[steady]) > 1e-6 if steady.sum() > 5 else False:
            after = evaluate(
                tidy(tree, frozenset({0, 1}), DEFAULT_OPERATORS + OPERATORS_ON_REQUEST), inputs
            )
            np.testing.assert_allclose(
                after[steady], before[steady], 1e-6, 1e-7, err_msg=to_text(tree, NAMES)
            )
