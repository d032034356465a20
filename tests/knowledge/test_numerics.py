"""The joint fit and the proofs of shapes, against SciPy, scikit-learn and sampling."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import curve_fit, linprog, minimize
from sklearn.linear_model import LogisticRegression, PoissonRegressor

from paratope import InputError, fit_formula
from paratope.data.observations import Observations
from paratope.formula.expression import Variable, call, interval_at
from paratope.formula.intervals import Interval
from paratope.formula.operators import OPERATORS
from paratope.formula.parse import parse
from paratope.formula.slope_ranges import slope_range
from paratope.formula.tape import derivative_by
from paratope.likelihood.base import Likelihood
from paratope.problem.knowledge import Knowledge
from paratope.problem.shapes import Shapes

RANDOM = np.random.default_rng(0)
x = RANDOM.uniform(0.5, 4, 120)
BATCH, SITE = np.arange(120) % 4, np.arange(120) % 3
TABLE = pd.DataFrame({"x": x, "batch": BATCH, "site": np.array(["a", "b", "c"])[SITE]})
NOISE = RANDOM.normal(size=120)


def test_crossed_categories_give_scipys_values_and_errors():
    def law(_, k, *own):
        return np.array(own[:4])[BATCH] * np.exp(-k * x) + np.array(own[4:])[SITE]

    y = law(None, 0.7, 3, 5, 8, 13, 0, 1, -1) + 0.1 * NOISE
    values, covariance = curve_fit(law, x, y, np.ones(8))
    fit = fit_formula("a[batch]*exp(-k*x) + b[site]", TABLE, y)
    table = fit.level_constants
    assert table.level.tolist() == [0, 1, 2, 3, "a", "b", "c"]
    np.testing.assert_allclose([fit.constants["k"], *table.value], values, atol=1e-5)
    errors = [fit.standard_errors["k"], *table.standard_error]
    np.testing.assert_allclose(errors, np.sqrt(np.diag(covariance)), rtol=1e-3)


def test_a_typed_fit_decides_which_constants_vary():
    y = 2 * np.sin((1 + 0.3 * BATCH) * x) + 1 + 0.05 * NOISE
    fit = fit_formula("a*sin(w*x) + b", TABLE, y, categorical="batch")
    assert str(fit.template) == "a*sin(w[batch]*x) + b"


def test_bounds_hold_for_every_level():
    y = (BATCH - 1.5) * x + 0.01 * NOISE
    values = fit_formula("a[batch]*x", TABLE, y, bounds={"a": (0, None)}).level_constants.value
    np.testing.assert_allclose(values, [0, 0, 0.5, 1.5], atol=0.01)


def test_a_thousand_levels():
    level, t = np.repeat(np.arange(1000), 6), np.tile(np.arange(6.0), 1000)
    sizes = RANDOM.uniform(1, 5, 1000)
    y = sizes[level] * np.exp(-0.4 * t) + 0.01 * RANDOM.normal(size=6000)
    fit = fit_formula("a[run]*exp(-k*t)", {"run": level, "t": t}, y, start={"k": 1})
    table = fit.level_constants
    assert np.std((table.value - sizes) / table.standard_error) == pytest.approx(1, abs=0.1)
    with pytest.raises(InputError, match="1,000 levels"):
        fit_formula("a[run]*t", {"run": np.arange(6000), "t": t}, y)


def test_poisson_and_logistic_fits_are_maximum_likelihood():
    counts = RANDOM.poisson(np.exp(2 - 0.8 * x))
    peer = PoissonRegressor(alpha=0, tol=1e-10).fit(x[:, None], counts)
    fit = fit_formula("exp(a*x + b)", x, counts, loss="poisson")
    assert [*fit.constants.values()] == pytest.approx([peer.coef_[0], peer.intercept_], rel=1e-5)
    design = np.column_stack([x, np.ones(120)])
    information = design.T @ (design * fit.predict(x)[:, None])
    np.testing.assert_allclose(fit.covariance, np.linalg.inv(information), rtol=1e-4)

    hits = RANDOM.random(120) < 1 / (1 + np.exp(3 - 1.5 * x))
    peer = LogisticRegression(C=1e12, tol=1e-10).fit(x[:, None], hits)
    fit = fit_formula("a*x + b", x, hits, loss="logistic")
    np.testing.assert_allclose(fit.predict(x), peer.predict_proba(x[:, None])[:, 1], atol=1e-5)


def test_overdispersed_counts_get_wider_intervals():
    t = RANDOM.uniform(1, 4, 2000)
    counts = RANDOM.negative_binomial(10 * t / 3, 0.25)
    fit = fit_formula("a*x", t, counts, loss="poisson")
    low, high = fit.predict_interval(t, 0.9)
    assert fit.likelihood.dispersion == pytest.approx(4, rel=0.15)
    assert 0.88 < np.mean((low <= counts) & (counts <= high)) < 0.95


def test_a_quantile_is_that_of_the_linear_program():
    y, ones = 2 * x + x * NOISE, np.eye(120)
    costs = np.r_[0, 0, np.full(120, 0.8), np.full(120, 0.2)]
    equations = np.column_stack([x, np.ones(120), ones, -ones])
    best = linprog(costs, A_eq=equations, b_eq=y, bounds=[(None, None)] * 2 + [(0, None)] * 240)
    fit = fit_formula("a*x + b", x, y, loss="quantile", quantile=0.8)
    assert fit.chosen_fit.error == pytest.approx(best.fun / 120, rel=1e-4)


def test_a_typed_loss_is_minimised_whatever_its_scale():
    y = 3 * x**1.5 * np.exp(0.1 * NOISE)
    best = minimize(lambda c: np.sum(np.abs(np.log(y / (c[0] * x ** c[1]))) ** 1.5), [3, 1.5])
    one, other = (fit_formula("a*x**b", x, y, loss=f"{k}*abs(log(y/p))**1.5") for k in (1, 1000))
    assert [*one.constants.values()] == pytest.approx(best.x, rel=1e-3)
    assert one.standard_errors == pytest.approx(other.standard_errors, rel=1e-2)
    plain = fit_formula("a*x + b", x, x + NOISE)
    typed = fit_formula("a*x + b", x, x + NOISE, loss="(y - p)**2")
    assert typed.standard_errors == pytest.approx(plain.standard_errors, rel=0.02)


@pytest.mark.parametrize("name", OPERATORS)
def test_the_range_of_each_operators_slope_holds_the_slope(name):
    random, arity = np.random.default_rng(1), OPERATORS[name].arity
    formula = call(name, *map(Variable, range(arity)))
    low = random.uniform(-4, 4, (arity, 300))
    high = low + 10 ** random.uniform(-2, 0.7, low.shape)
    boxes = [*map(Interval, low, high)]
    is_finite = np.isfinite(interval_at(formula, boxes).low)
    assert is_finite.any()
    for column in range(arity):
        span = slope_range(formula, column)(boxes)
        for _ in range(10):
            slopes = derivative_by(formula, random.uniform(low, high), column)
            assert (
                Interval(span.low - 1e-9, span.high + 1e-9)
                .holds(slopes + 0 * low[0])[is_finite]
                .all()
            )


@pytest.mark.parametrize(
    ("text", "limits", "holds"),
    [
        ("3*z*x**2/(1.5 + x**2)", (0, None), True),
        ("sqrt(x) + x/(0.1 + x)", (0, None), True),
        ("z*(1 - exp(-x))", (0, 5), True),
        ("x + 0.9*sin(x)", (0, None), True),
        ("max(x, 2) + step(x - 3)", None, True),
        ("x - 0.01*exp(-1e10*(x - 3.1415)**2)", None, False),  # No sample would find the dip.
        ("x - step(x - 3)", None, False),
        ("x + where(x > 3, 0, 1e-9)", None, False),
        ("x - 1e-12/(x - 3.1415)", None, False),
        ("x - 1e-9", (0, None), False),
    ],
)
def test_a_shape_is_proved_and_not_sampled(text, limits, holds):
    data = Observations(np.array([[1.0, 0], [2, 5]]), np.ones(2), ("x", "z"))
    shapes = Shapes.of(Knowledge.of(None, "x", (), limits, {"x": (0, 10)}), data, Likelihood())
    assert shapes.hold(parse(text, data.names)) == holds
