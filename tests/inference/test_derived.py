"""Derived quantities and profile intervals, against statsmodels, SciPy and closed forms."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import integrate, optimize, stats

from paratope import InputError, SymbolicRegressor, fit_formula, load
from paratope.formula.parse import parse_form
from paratope.inference.derived import derived

RANDOM = np.random.default_rng(0)
X = np.linspace(0.25, 12, 24)
UPTAKE = 9 * X * np.exp(-X / 2.5) + RANDOM.normal(0, 0.3, len(X))
LINES = pd.DataFrame({"x": np.tile(np.arange(8.0), 3), "lot": np.repeat(["A", "B 2", "C-1"], 8)})
LINES["y"] = 1 + np.repeat([1, 2, 3], 8) * LINES.x + RANDOM.normal(0, 0.5, 24)


def uptake(x, a, tau):
    return a * x * np.exp(-x / tau)


@pytest.fixture(scope="module")
def fit():
    return fit_formula("a*x*exp(-x/tau)", X, UPTAKE)


def naive_profile(residuals, start, value, reach, freedom):
    """Where the least sum of squares of `residuals(value, others)` passes the F test's limit."""

    def least(held):
        return 2 * optimize.least_squares(lambda p: residuals(held, p), start, xtol=1e-14).cost

    limit = least(value) * (1 + stats.f.ppf(0.95, 1, freedom) / freedom)
    ends = (value - reach, value + reach)
    return [optimize.brentq(lambda held: least(held) - limit, value, end) for end in ends]


def test_a_formula_of_the_constants_has_the_delta_methods_error(fit):
    tau, error = fit.constants["tau"], fit.standard_errors["tau"]
    found = derived(fit.chosen_fit, parse_form("log(2)/tau", ()))
    assert found == pytest.approx((np.log(2) / tau, np.log(2) / tau**2 * error))


@pytest.mark.parametrize(
    ("text", "function"),
    [
        ("a*tau**2", lambda a, tau: a * tau**2),
        ("area(x, 0, inf)", lambda a, tau: a * tau**2),
        ("area(x)", lambda *p: integrate.quad(uptake, 0.25, 12, p)[0]),
        ("area(x, tau, 1)", lambda *p: integrate.quad(uptake, p[1], 1, p)[0]),
        ("peak(x)", lambda a, tau: a * tau / np.e),
        ("value(x, peak_at(x))", lambda a, tau: a * tau / np.e),
        ("peak_at(x)", lambda a, tau: tau),
        ("slope(x, 2*tau)", lambda a, tau: -a / np.e**2),
        ("steepest(x, 3, 12)", lambda a, tau: -a / np.e**2),
        ("crossing(x, 4, 3, 12)", lambda *p: optimize.brentq(lambda x: uptake(x, *p) - 4, 3, 12)),
        (
            "halfway(x, 0, 2)",
            lambda *p: optimize.brentq(lambda x: uptake(x, *p) - uptake(2, *p) / 2, 0, 2),
        ),
    ],
)
def test_a_quantity_has_scipys_value_and_error(fit, text, function):
    best, covariance = optimize.curve_fit(uptake, X, UPTAKE, [9, 2])
    gradient = optimize.approx_fprime(best, lambda p: function(*p), 1e-6)
    expected = function(*best), np.sqrt(gradient @ covariance @ gradient)
    assert fit.derive(text)[:2] == pytest.approx(expected, rel=2e-4)


def test_intervals_are_those_of_a_naive_profile(fit):
    tau = fit.constants["tau"]
    expected = naive_profile(lambda tau, p: uptake(X, p[0], tau) - UPTAKE, [9], tau, 1, 22)
    assert [*fit.confidence_intervals().loc["tau"]] == pytest.approx([tau, *expected], rel=1e-5)
    area = fit.derive("a*tau**2")
    expected = naive_profile(
        lambda area, p: uptake(X, area / p[0] ** 2, p[0]) - UPTAKE, [2.5], area.value, 20, 22
    )
    assert area[2:] == pytest.approx(expected, rel=1e-5)


def test_a_profile_follows_a_narrow_valley():
    """Two close rates stand in for each other, though the area is well known."""
    twins = fit_formula("a*(exp(-k*x) - exp(-m*x))", X, UPTAKE, start={"a": 90, "k": 0.3, "m": 0.5})
    value, error, low, high = twins.derive("area(x)")
    assert [value - low, high - value] == pytest.approx([2.08 * error] * 2, rel=0.25)


def test_an_interval_is_open_or_ends_at_a_bound_where_the_rows_set_no_limit():
    x, y = np.arange(1.0, 7), [1.0, 2.1, 2.8, 4.1, 4.7, 5.9]
    model = fit_formula("vmax*x/(km + x)", x, y)
    assert model.confidence_intervals().high.tolist() == [np.inf, np.inf]
    assert model.derive("km").high == np.inf
    assert np.isfinite(model.derive("vmax/km")).all()
    bounded = fit_formula("vmax*x/(km + x)", x, y, bounds={"km": (0, 900)})
    assert bounded.confidence_intervals().high["km"] == 900
    assert bounded.derive("km").high == pytest.approx(900)


def test_what_the_rows_leave_open_has_no_interval():
    twins = fit_formula("a*u + b*v", {"u": X, "v": X}, UPTAKE)
    assert twins.derive("a")[1:] == (np.inf, -np.inf, np.inf)
    assert np.isfinite(twins.derive("a + b")).all()
    assert twins.correlations.isna().all(axis=None)


@pytest.mark.parametrize("formula", ["a + b[lot]*x", "a[lot] + b[lot]*x"])
def test_groups_are_as_in_statsmodels(formula):
    model = fit_formula(formula, LINES, LINES.y)
    lots = pd.get_dummies(LINES.lot).to_numpy(float)
    intercepts = lots if "a[" in formula else np.ones((24, 1))
    ols = sm.OLS(LINES.y.to_numpy(), np.hstack([intercepts, lots * LINES[["x"]].to_numpy()])).fit()
    contrast = ols.t_test(np.r_[np.zeros(intercepts.shape[1]), 0, -1, 1])
    expected = [contrast.effect[0], contrast.sd[0, 0], *contrast.conf_int()[0]]
    assert model.derive("b[C-1] - b['B 2']") == pytest.approx(expected, rel=1e-4)
    assert model.derive("slope(x[C-1], 1) - b", at={"lot": "B 2"}) == pytest.approx(expected, 1e-4)
    assert model.confidence_intervals()[["low", "high"]].values == pytest.approx(ols.conf_int())
    correlations = ols.cov_params() / np.outer(ols.bse, ols.bse)
    assert model.correlations.values == pytest.approx(correlations, abs=1e-8)
    each = model.derive("2*b")
    assert each.index.tolist() == ["A", "B 2", "C-1"]
    assert each.error.values == pytest.approx(2 * ols.bse[-3:])


def test_added_levels_are_independent_of_the_others():
    old, new = LINES[:16], LINES[16:]
    model = fit_formula("a[lot] + b[lot]*x", old, old.y).add_levels(new, new.y)
    errors = model.derive("b").error
    for other in ("B 2", "C-1"):
        expected = np.hypot(errors["A"], errors[other])
        assert model.derive(f"b[A] - b[{other}]").error == pytest.approx(expected)


def test_counts_are_profiled_by_their_deviance():
    counts = np.random.default_rng(1).poisson(12 * np.exp(-0.4 * X))
    ends = fit_formula("exp(a - k*x)", X, counts, loss="poisson").confidence_intervals().loc["k"]

    def deviance(k):
        return sm.GLM(counts, np.ones(len(X)), sm.families.Poisson(), offset=-k * X).fit().deviance

    rises = [deviance(end) - deviance(ends.value) for end in (ends.low, ends.high)]
    assert rises == pytest.approx([stats.chi2.ppf(0.95, 1)] * 2, rel=1e-3)


def test_credible_error_bars_are_taken_at_their_word():
    found = fit_formula("a + b*x", LINES[:8], LINES.y[:8], sigma=1.0).derive("b")
    assert found.high - found.value == pytest.approx(1.95996 / np.sqrt(42), rel=1e-4)


@pytest.mark.parametrize("loss", ["auto", "huber", "absolute", "relative", "abs(y - p)**1.5"])
def test_every_loss_has_intervals_near_its_standard_errors(loss):
    model = fit_formula("a*exp(-k*x)", X, 9 * np.exp(-0.2 * X) + UPTAKE / 50, loss=loss)
    _, low, high = model.confidence_intervals().loc["k"]
    assert high - low == pytest.approx(2 * 2.074 * model.standard_errors["k"], rel=0.2)
    assert model.derive("k")[2:] == pytest.approx((low, high), rel=1e-3)


def test_other_inputs_are_held_where_they_are_given():
    rows = {"t (s)": X, "T": RANDOM.uniform(1, 2, len(X))}
    model = fit_formula("a*t*T", rows, 2 * X * rows["T"])
    assert model.derive("area(t, 0, 1)*T", at={"T": 3}).value == pytest.approx(9)
    assert model.derive("area(t)", at={"T": 3, "t": (1, 2)}).value == pytest.approx(9)
    with pytest.raises(InputError, match="depends on 'T'"):
        model.derive("area(t)")


@pytest.mark.parametrize("text", ["trough(x)", "crossing(x, 99)", "area(x, -inf, 0)", "log(-a)"])
def test_a_quantity_that_the_fit_lacks_is_nan(fit, text):
    with pytest.warns(RuntimeWarning, match="The fit has no"):
        assert np.isnan(fit.derive(text)).all()


def test_a_peak_at_a_kink_has_the_interval_of_the_kink():
    y = np.minimum(3 * (X - 5), -0.5 * (X - 5)) + UPTAKE - uptake(X, 9, 2.5)
    roof = fit_formula("a + b*min(x - k, 0) + c*max(x - k, 0)", 2000 + X, y, start={"k": 2005})
    assert roof.derive("peak_at(x) - 2000") == pytest.approx(roof.derive("k - 2000"), rel=1e-3)


def test_a_jump_crosses_no_height():
    step = fit_formula("a*(x > b)", X, 5 * (X > 4) + UPTAKE / 20)
    with pytest.warns(RuntimeWarning, match="The fit has no"):
        assert np.isnan(step.derive("halfway(x)").value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("k", "none of the formula's constants: 'a', 'tau'"),
        ("a[B]", "The model has no groups"),
        ("peak(a)", r"peak\(x\) or peak\(x, START, END\)"),
        ("slope(x)", r"slope\(x, AT\)"),
        ("top(x)", "no function"),
        ("__import__('os')", "Cannot read"),
        (3, "must be text"),
    ],
)
def test_a_bad_quantity_is_refused(fit, text, message):
    with pytest.raises(InputError, match=message):
        fit.derive(text)


def test_alternatives_widen_the_curves_quantities_but_not_a_numbered_constant(fit):
    one, other = (fit_formula(f"c1*x*exp(-(x/c2)**{n})", X, UPTAKE) for n in (1, 1.3))
    mixed = replace(one, contenders=((one.chosen_fit, 0.5), (other.chosen_fit, 0.5)))
    parts = [each.derive("peak_at(x)") for each in (one, other)]
    found = mixed.derive("peak_at(x)")
    assert found.value == parts[0].value
    assert found.low < parts[0].value < parts[0].high < parts[1].value < found.high
    assert mixed.derive("c2") == one.derive("c2")


def test_a_found_formula_answers_alike_after_loading(tmp_path):
    model = SymbolicRegressor(effort=0.02, random_state=0).fit({"x": X}, UPTAKE)
    found = model.derive("peak_at(x)", level=0.99)
    assert found.low < 2.5 < found.high < 3
    model.save(tmp_path / "model.json")
    loaded = load(tmp_path / "model.json")
    assert loaded.derive("peak_at(x)", level=0.99) == found
    assert loaded.confidence_intervals().equals(model.confidence_intervals())
    assert loaded.checks_.equals(model.checks_)


def test_without_its_rows_a_model_gives_walds_intervals(fit, tmp_path):
    fit.save(tmp_path / "model.json", rows=False)
    loaded = load(tmp_path / "model.json")
    with pytest.warns(UserWarning, match="symmetric"):
        value, low, high = loaded.confidence_intervals().loc["tau"]
    reach = stats.t.ppf(0.975, 22) * fit.standard_errors["tau"]
    assert (low, high) == pytest.approx((value - reach, value + reach))
    with pytest.raises(InputError, match="needs the fitted rows"):
        _ = loaded.checks


def test_damaged_rows_are_refused(fit, tmp_path):
    fit.save(path := tmp_path / "model.json")
    document = json.loads(path.read_text())
    document["content"]["data"]["target"] = {"kind": "f", "shape": [1], "values": [1.0]}
    path.write_text(json.dumps(document))
    with pytest.raises(InputError, match="damaged"):
        load(path)


def test_a_model_keeps_its_own_copy_of_the_rows():
    x, y = X.copy(), UPTAKE.copy()
    model = fit_formula("a*x*exp(-x/tau)", x, y)
    before = model.confidence_intervals()
    x[:], y[:] = 1, 1
    assert model.confidence_intervals().equals(before)
