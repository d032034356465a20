import json
import pickle
import subprocess
import sys

import exported
import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from paratope import InputError, fit_formula, load

X = np.linspace(50, 800, 40)
NOISE = np.random.default_rng(0).normal(size=40)
Y = 240 * (1 - np.exp(-5.5e-3 * X)) + 2 * NOISE
SATURATION = "b1*(1 - exp(-b2*x))"
START = {"b1": 500, "b2": 1e-4}


def by_scipy(y, **options):
    values, covariance = optimize.curve_fit(
        lambda x, b1, b2: b1 * (1 - np.exp(-b2 * x)),
        X,
        y,
        (240, 5e-3),
        xtol=1e-14,
        ftol=1e-14,
        **options,
    )
    return values, np.sqrt(np.diag(covariance))


def assert_agrees(fit, values, errors):
    np.testing.assert_allclose([*fit.constants.values()], values, rtol=1e-6)
    np.testing.assert_allclose([*fit.standard_errors.values()], errors, rtol=1e-4)


@pytest.fixture(scope="module")
def fit():
    return fit_formula(SATURATION, X, Y, start=START)


def test_constants_and_errors_agree_with_scipy(fit):
    assert_agrees(fit, *by_scipy(Y))
    np.testing.assert_allclose(np.diag(fit.covariance) ** 0.5, by_scipy(Y)[1], rtol=1e-4)
    assert str(fit.template) == SATURATION


def test_whole_numbers_as_starts():
    assert fit_formula("a*x", X, 2.5 * X, start={"a": 1}).constants == pytest.approx({"a": 2.5})


def test_no_start_is_needed():
    assert_agrees(fit_formula(SATURATION, X, Y), *by_scipy(Y))


def test_error_bars_are_trusted_unless_the_scatter_is_larger():
    sigma = np.linspace(3, 6, 40)
    ample, small = (fit_formula(SATURATION, X, Y, start=START, sigma=s) for s in (sigma, sigma / 9))
    assert_agrees(ample, *by_scipy(Y, sigma=sigma, absolute_sigma=True))
    assert_agrees(small, *by_scipy(Y, sigma=sigma))
    assert ample.reduced_chi_squared == pytest.approx(
        np.sum(((Y - ample.predict(X)) / sigma) ** 2) / 38
    )


def test_relative_loss():
    assert_agrees(
        fit_formula(SATURATION, X, Y, start=START, loss="relative"), *by_scipy(Y, sigma=Y)
    )


@pytest.mark.parametrize("loss", ["huber", "absolute"])
def test_outliers_do_not_bend_a_robust_fit(fit, loss):
    spoiled = Y + 300 * (np.arange(40) % 13 == 12)
    plain, robust = (
        fit_formula(SATURATION, X, spoiled, start=START, loss=name) for name in ("squared", loss)
    )
    assert abs(plain.constants["b1"] - 240) > 20
    assert abs(robust.constants["b1"] - 240) < 3
    assert 0.5 < robust.standard_errors["b1"] / fit.standard_errors["b1"] < 2


@pytest.mark.parametrize("scale", [1e-200, 1e-30, 1e200])
def test_any_scale(fit, scale):
    scaled = fit_formula(SATURATION, X, Y * scale, start={"b1": 500 * scale, "b2": 1e-3})
    values, errors = by_scipy(Y)
    assert_agrees(scaled, values * [scale, 1], errors * [scale, 1])
    np.testing.assert_allclose(
        np.divide(scaled.predict_interval(X), scale), fit.predict_interval(X)
    )


def test_a_constant_in_two_places_and_numbers_that_stay():
    y = 3 * X / (3 + X) + 0.5 + np.arctan(X) / np.pi
    fit = fit_formula("a*x/(a + x) + 0.5 + atan(x)/pi", X, y, start={"a": 1})
    assert fit.constants == {"a": pytest.approx(3, rel=1e-12)}


def test_constants_that_the_rows_cannot_tell_apart_have_no_finite_error():
    errors = fit_formula("a*b*x + c", X, Y, start={"a": 1, "b": 1}).standard_errors
    assert (errors["a"], errors["b"]) == (np.inf, np.inf)
    assert errors["c"] == pytest.approx(stats.linregress(X, Y).intercept_stderr)


def test_a_column_in_the_wrong_case_does_not_silently_become_a_constant():
    with pytest.warns(UserWarning, match="'z' is fitted as a constant"):
        fit_formula("a*x + z", {"x": X, "Z": NOISE}, Y)


def test_a_fit_that_runs_away_says_so():
    with pytest.warns(RuntimeWarning, match="did not settle"):
        fit_formula("a*(1 - exp(-b**2*x))", X, X**2, start={"a": 1e6, "b": 0.01})


def test_intervals_are_the_textbook_ones_for_a_short_line():
    x, y = X[:7], 2 * X[:7] + NOISE[:7]
    fit, new = fit_formula("a*x + b", x, y), np.array([0.0, 100, 900])
    low, high = fit.predict_interval(new, 0.95)
    leverage = 1 / 7 + (new - x.mean()) ** 2 / ((x - x.mean()) ** 2).sum()
    noise = np.sqrt(((y - fit.predict(x)) ** 2).sum() / 5)
    np.testing.assert_allclose(
        (high - low) / 2, stats.t.ppf(0.975, 5) * noise * (1 + leverage) ** 0.5, rtol=0.15
    )


@pytest.mark.parametrize("kind", ["gaussian", "heavy tails", "proportional", "error bars"])
def test_intervals_cover_fresh_rows(kind):
    rng = np.random.default_rng(3)
    x = rng.uniform(1, 10, 22_000)
    sigma = {"proportional": 0.1 * x**2, "error bars": rng.uniform(0.1, 3, len(x))}.get(
        kind, 0 * x + 1
    )
    y = x**2 + sigma * (
        rng.standard_t(2, len(x)) if kind == "heavy tails" else rng.normal(size=len(x))
    )
    bars = (sigma[:2000], sigma) if kind == "error bars" else (None, None)
    fit = fit_formula("a*x**2", x[:2000], y[:2000], sigma=bars[0])
    low, high = fit.predict_interval(x, sigma=bars[1])
    covered = (low < y) & (y < high)
    for half in (x < 5, x > 5):
        assert 0.87 < covered[half].mean() < 0.93


def test_named_columns_dates_and_units():
    days = pd.date_range("2024-03-01 12:00", periods=40)
    table = pd.DataFrame({"note": "text", "day": days, "x (mm)": X**0.5})
    force = pd.Series(3 * (np.arange(40) + 0.5) + 2 * X**0.5, name="F (N)")
    fit = fit_formula("a*day + k*x", table, force, units="headers")
    assert fit.constants == pytest.approx({"a": 3, "k": 2})
    assert fit.constant_units == {"a": "N/day", "k": "N/mm"}
    assert fit.predict({"x": [0.0], "day": ["2024-03-11"]}) == pytest.approx([30])
    serial_number = 45362  # of 2024-03-11
    assert exported.in_spreadsheet(fit.export("excel"), [[0, serial_number, 1]]) == pytest.approx(
        [32]
    )
    with pytest.raises(InputError, match="is not in mm"):
        fit.predict({"x (m)": [0.0], "day": ["2024-03-11"]})


@pytest.mark.parametrize(
    ("formula", "options", "cause"),
    [
        ("a*z", {}, "uses none of the columns"),
        ("a*x", {"start": {"b": 1}}, "'b' is none of the formula's constants"),
        ("a*x", {"start": {"a": "big"}}, "finite number"),
        ("a*x", {"sigma": [1, 2]}, "one number for each of 40 rows"),
        ("a*x", {"sigma": 0}, "above 0"),
        ("a*x", {"sample_weight": -1}, "at least 0"),
        ("a*x", {"loss": "cubic"}, "loss must be one of"),
        ("a*log(-x)", {}, "no value where x = 50"),
        ("+".join(f"c{n}*x" for n in range(41)), {}, "40 rows cannot settle"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals_name_their_cause(formula, options, cause):
    with pytest.raises(InputError, match=cause):
        fit_formula(formula, X, Y, **options)


@pytest.mark.parametrize("formula", [SATURATION, "b1*b2*x", "2*x"])
def test_saving_and_pickling_keep_everything(tmp_path, formula):
    fit = fit_formula(formula, X, Y, start=START if "b1" in formula else None)
    fit.save(tmp_path / "fit.json")
    for again in (load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit))):
        assert (again.formula, again.standard_errors) == (fit.formula, fit.standard_errors)
        np.testing.assert_array_equal(again.predict_interval(X), fit.predict_interval(X))


def test_loading_and_predicting_import_nothing_heavy(fit, tmp_path):
    fit.save(tmp_path / "fit.json")
    script = (
        "import sys, paratope; paratope.load('fit.json').predict([1.0]);"
        "print({'numba', 'sklearn', 'sympy', 'pandas'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).strip() == b"set()"


def damaged_copies(value):
    """Copies of plain data with one part replaced by something else, or removed."""
    yield from (None, "text", -1, 1e308, [], {})
    if isinstance(value, dict):
        for key, item in value.items():
            yield {other: kept for other, kept in value.items() if other != key}
            yield from (value | {key: copy} for copy in damaged_copies(item))
    elif isinstance(value, list) and value:
        yield value[1:]
        yield from ([copy, *value[1:]] for copy in damaged_copies(value[0]))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_damaged_file_is_refused_clearly_or_still_works(fit, tmp_path):
    path = tmp_path / "fit.json"
    fit.save(path)
    refused = 0
    for document in damaged_copies(json.loads(path.read_text())):
        path.write_text(json.dumps(document))
        try:
            model = load(path)
        except InputError:
            refused += 1
            continue
        assert len(model.predict_interval(X)[0]) == len(X)
        assert len(model.front) == 1
    assert refused > 150


def test_a_newer_or_cut_file_says_so(fit, tmp_path):
    path = tmp_path / "fit.json"
    fit.save(path)
    text = path.read_text()
    for changed, cause in (
        (text[:-20], "damaged"),
        (text.replace('"version": 3', '"version": 9'), "newer"),
    ):
        path.write_text(changed)
        with pytest.raises(InputError, match=cause):
            load(path)
