"""The kernel against least squares solved afresh in NumPy, and the forms that it is given."""

import numpy as np
import pytest

from paratope.formula.expression import constants, evaluate
from paratope.formula.parse import parse
from paratope.streaming import forgetting
from paratope.streaming.contest import refitted
from paratope.streaming.forms import form_of, with_free_factors, without_ones
from paratope.streaming.law import Law
from paratope.streaming.residuals import has_pattern, noise_of
from paratope.streaming.rows import Rows
from paratope.streaming.window import WINDOW, Window

NAMES = ("a", "b")


def follow(text, inputs, target):
    rows = Rows(inputs[:40], target[:40], frozenset({0, 1}))
    law, _ = Law.through(parse(text, NAMES), rows)
    return law, law.learn(inputs[40:], target[40:])


@pytest.mark.parametrize("span, moves", [(150, False), (50, False), (250, True), (100, True)])
def test_a_follower_is_least_squares_with_forgetting(span, moves):
    random = np.random.default_rng(0)
    inputs, ages = random.uniform(-1, 1, (4000, 2)), np.arange(4000.0, 0, -1)
    target = (2 + 0.3 * np.sin(ages / 400)) * inputs[:, 0] - inputs[:, 1]
    target += random.uniform(-0.5, 0.5, 4000)  # Bounded noise makes no outlier.
    law, _ = follow("2.0*a - 1.0*b", inputs, target)

    design = inputs * [1, -1]
    design = np.hstack([design, -ages[:, None] * design]) if moves else design
    roots = np.sqrt((1 - 1 / span) ** ages)
    expected = np.linalg.lstsq(design * roots[:, None], target * roots)[0][:2]
    first = forgetting.LEVELS * moves
    fit = first + forgetting.SPANS[first:].tolist().index(span)
    assert law.constants[fit, 0] == pytest.approx(expected, abs=5e-4)


def test_the_rate_of_forgetting_suits_the_drift():
    random = np.random.default_rng(1)
    inputs, spans = random.uniform(1, 2, (3000, 2)), []
    for period in (np.inf, 3000, 300):
        rate = 1 + 0.2 * np.sin(2 * np.pi * np.arange(3000) / period)
        target = 3 * np.exp(-rate * inputs[:, 0]) + random.normal(0, 0.02, 3000)
        law, errors = follow("3.0*exp(-1.0*a)", inputs, target)
        assert noise_of(errors[1000:], 0) < 0.02 * (1.1 if period > 300 else 1.6)
        spans.append(law.span)
    assert spans[0] > spans[1] > spans[2]


def test_stuck_inputs_do_not_wind_the_constants_up():
    random = np.random.default_rng(2)
    inputs = random.uniform(1, 2, (9000, 2))
    inputs[200:-100] = 1.5
    _, errors = follow("2.0*a + 3.0*b", inputs, inputs @ [2, 3] + random.normal(0, 0.1, 9000))
    assert np.abs(errors[-100:]).max() < 0.5


@pytest.mark.parametrize(
    "text", ["a*b", "a - b/2", "-a/(3*b) + 2", "sin(a - b)*a**2", "1/sqrt(1 + a)", "exp(-a)**b"]
)
def test_a_loosened_formula_is_the_same_formula_with_constants(text):
    inputs, expression = np.random.default_rng(3).uniform(1, 2, (20, 2)), parse(text, NAMES)
    loose = with_free_factors(expression)
    assert constants(loose)
    assert form_of(with_free_factors(loose)) == form_of(loose)
    for each in (loose, without_ones(loose)):
        assert evaluate(each, inputs) == pytest.approx(evaluate(expression, inputs))


@pytest.mark.parametrize(
    "text",
    [
        *("a/(2*b + 3)", "-exp(2 - b)", "a*sqrt(2*b + 3)", "a/(b + 3)"),
        *("(a - 1/2)**2", "sqrt(a + 2*b/3)", "sqrt(2)*(a + 1)**(1/3)"),
    ],
)
def test_loosening_adds_no_needless_constant(text):
    inputs, expression = np.random.default_rng(3).uniform(1, 2, (20, 2)), parse(text, NAMES)
    assert len(constants(loose := with_free_factors(expression))) == 2
    assert evaluate(loose, inputs) == pytest.approx(evaluate(expression, inputs))


def test_a_refit_survives_slopes_whose_squares_vanish():
    inputs = np.random.default_rng(5).uniform(1, 1.01, (50, 2))
    rows = Rows(inputs, 3 * inputs[:, 1], frozenset({0, 1}))
    start = parse("2.0*b + 1.0*exp(-400.0*a) + 1.0*exp(-400.0*a)", NAMES)
    assert np.isfinite(rows.errors(refitted(start, rows).expression)).all()


def test_a_pattern_is_told_from_noise():
    random = np.random.default_rng(4)
    inputs, noise = random.uniform(-1, 1, (1000, 4)), random.normal(size=1000)
    a, b = inputs.T[:2]
    assert not has_pattern(noise, inputs, [0, 1], 1.0)
    assert not has_pattern(noise * (1.1 + a), inputs, [0, 1], 1.0)
    assert has_pattern(noise + 0.4 * np.sin(5 * inputs[:, 3]), inputs, [0, 1], 1.0)
    assert has_pattern(noise + 2 * a * b, inputs, [0, 1], 1.0)


def test_the_window_gives_up_a_sparse_column_sooner_than_its_rows():
    window = Window()
    window.widen(3)
    for row in range(2 * WINDOW):
        window.add([row, np.nan if row % 4 == 0 else 1, np.nan if row % 50 else 1], row, row + 1)
    rows = window.since(0)
    assert rows.known == {0, 1}
    assert rows.target.tolist() == [row for row in range(WINDOW, 2 * WINDOW) if row % 4]
