"""A typed formula finds its optimum with no starting values, whatever the scale or offset."""

import numpy as np
import pytest
from scipy import optimize

from paratope import fit_formula

pytestmark = pytest.mark.filterwarnings("error")
U = np.linspace(0, 1, 60)


@pytest.mark.parametrize("start", [None, {"b": 0.2}, {"a": 1, "b": 0.2}])
def test_growth_over_calendar_years(start):
    years, y = np.arange(2016.0, 2021), np.array([275.0, 350, 430, 520, 650])
    fit = fit_formula("a*exp(b*year)", {"year": years}, y, start=start)
    (_, b), covariance = optimize.curve_fit(lambda t, a, b: a * np.exp(b * t), years - 2018, y)
    assert fit.constants["b"] == pytest.approx(b, rel=1e-6)
    assert fit.standard_errors["b"] == pytest.approx(covariance[1, 1] ** 0.5, rel=1e-3)


@pytest.mark.parametrize("start", [None, {"s": 1}])
def test_a_tiny_constant(start):
    y = 5000 + 2300 * np.exp(-U * 3.5e-16 / 1.6e-16)
    fit = fit_formula("c + A*exp(-x*s/1.6e-16)", U, y, start=start)
    assert fit.constants == pytest.approx({"c": 5000, "A": 2300, "s": 3.5e-16}, rel=1e-6, abs=0)


@pytest.mark.parametrize(("offset", "start"), [(0, None), (1.7e9, None), (1.7e9, {"w": 0.06})])
def test_a_slow_wave_is_no_alias_and_has_a_plain_phase(offset, start):
    t = np.arange(200.0)
    y = np.sin(0.06 * t + 1) + np.random.default_rng(0).normal(0, 0.01, 200)
    a, w, p = fit_formula("a*sin(w*x + p)", t + offset, y, start=start).constants.values()
    assert (a, w) == pytest.approx((1, 0.06), rel=0.005)
    assert np.sin(w * offset + p) == pytest.approx(np.sin(1), abs=0.01)
    assert offset or p == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    ("formula", "x", "truth"),
    [
        ("a*exp(-(x - m)**2/(2*s**2))", 5e14 + 1e9 * U, {"a": 3e-20, "m": 5.000004e14, "s": 5e7}),
        ("a/(1 + exp(b - k*x))", 1990 + 30 * U, {"a": 7e9, "b": 802.0, "k": 0.4}),
        ("a*exp(-E/(1.38e-23*x))", 300 + 60 * U, {"a": 1e13, "E": 1.2e-19}),
        ("a*(x - x0)**n", 1e-6 * (5 + U), {"a": 2e9, "x0": 4.9e-6, "n": 1.5}),
    ],
)
def test_laws_in_their_own_units(formula, x, truth):
    y = eval(formula, {"exp": np.exp, "x": x} | truth)
    assert fit_formula(formula, x, y).constants == pytest.approx(truth, rel=1e-6, abs=0)
