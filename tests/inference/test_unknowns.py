"""Reading unknowns back, against Fieller's closed form, SciPy and statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize, stats

from paratope import InputError, fit_formula

pytestmark = pytest.mark.filterwarnings("ignore:See the note")

X = np.linspace(0, 10, 12)
NOISE = np.array([0.3, -0.2, -0.3, 0.25, 0.2, -0.3, 0.3, -0.25, -0.2, 0.3, 0.2, -0.3])
DOSE = np.r_[0, np.geomspace(1e-10, 1e-5, 11)]


@pytest.fixture(scope="module")
def line():
    return fit_formula("a + b*x", X, 1 + 2 * X + NOISE)


@pytest.mark.parametrize("readings", [[9.0], [9.0, 9.4, 8.9], [1.0], [40.0]])
def test_a_line_gives_fiellers_interval(line, readings):
    ols = sm.OLS(1 + 2 * X + NOISE, sm.add_constant(X)).fit()
    (a, b), cov, t = ols.params, ols.cov_params(), stats.t.ppf(0.975, 10)
    gap, noise = np.mean(readings) - a, ols.scale / len(readings)
    square = np.array([b * b, -2 * b * gap, gap * gap])
    ends = np.roots(square - t * t * np.array([cov[1, 1], 2 * cov[0, 1], cov[0, 0] + noise]))
    value, low, high, note = line.invert([readings]).loc[0]
    assert [value, low, high] == pytest.approx([gap / b, *sorted(ends)], rel=1e-7)
    assert note == ("" if 0 <= value <= 10 else "outside the fitted range")


def test_readings_come_in_any_shape(line):
    expected = line.invert([[9.0, 9.4], [5.0]])
    table = pd.DataFrame({"first": [9.0, 5.0], "second": [9.4, None]}, index=["a", "b"])
    assert line.invert(table).equals(expected.set_axis(["a", "b"]))
    assert line.invert(table.to_numpy()).equals(expected)
    assert line.invert(5.0).value[0] == line.invert(table["first"]).value["b"] == expected.value[1]
    assert line.invert([np.nan]).note[0] == "no reading"
    assert line.invert([]).empty


def test_a_plateau_gives_open_intervals_and_no_solution_beyond_it():
    y = 5 + 90 * DOSE / (3e-8 + DOSE) + 5 * NOISE
    model = fit_formula("bottom + (top - bottom)/(1 + (ec50/x)**n)", DOSE, y)
    bottom, top = model.constants["bottom"], model.constants["top"]
    with pytest.warns(RuntimeWarning, match="readings 1, 2, 3, 4"):
        found = model.invert([50, top - 1, top + 1, top + 30, bottom + 1])
    assert found.note.tolist() == [
        "",
        "no upper limit",
        "no solution: above the curve; no upper limit",
        "no solution: above the curve",
        "no lower limit",
    ]
    assert found.value.isna().tolist() == [False, False, True, True, False]
    assert (found.high[2], found.low[4]) == (np.inf, 0)

    def hill(x, bottom, top, ec50, n):
        return bottom + (top - bottom) * x**n / (x**n + (1e-8 * ec50) ** n)

    best, covariance = optimize.curve_fit(hill, DOSE, y, [5, 95, 3, 1])
    noise = np.sum((y - hill(DOSE, *best)) ** 2) / 8

    def t(x):
        gradient = optimize.approx_fprime(best, lambda p: hill(x, *p), 1e-6)
        return (hill(x, *best) - 50) / np.sqrt(noise + gradient @ covariance @ gradient)

    expected = stats.t.ppf([0.025, 0.5, 0.975], 8)
    assert [*map(t, found.loc[0, ["low", "value", "high"]])] == pytest.approx(expected, abs=1e-3)


def test_noise_that_clearly_grows_widens_the_intervals_of_large_readings():
    x = np.geomspace(1, 1000, 60)
    y = x * np.random.default_rng(2).normal(1, 0.1, 60)
    small, large = fit_formula("a*x", x, y).invert([10, 900]).eval("high - low")
    assert large > 20 * small


def test_no_solution_is_taken_from_beyond_a_pole_or_a_mirror():
    saturating = fit_formula("v*x/(k + x)", X, 10 * X / (2 + X) + NOISE / 5)
    assert saturating.invert([12, 0]).value.tolist() == pytest.approx([np.nan, 0], nan_ok=True)
    assert fit_formula("a*x**2", X, X**2 + NOISE).invert([400]).value[0] == pytest.approx(20, 0.01)


def test_several_solutions_are_named_until_a_range_picks_one():
    hump = fit_formula("a*x*(b - x)", X, X * (10 - X) + NOISE)
    both = hump.invert([16]).loc[0]
    assert np.isnan(both.value)
    left, right = (hump.invert([16], at={"x": ends}).loc[0] for ends in [(0, 5), (5, None)])
    assert (left.value, right.value) == pytest.approx((2, 8), abs=0.02)
    assert both.note == f"2 solutions: {left.value:.4g}, {right.value:.4g}"
    assert (both.low, both.high) == pytest.approx((left.low, right.high))


def test_a_slope_that_could_be_zero_gives_no_limits():
    found = fit_formula("a + b*x", X, 0.01 * X + NOISE).invert([0.05]).loc[0]
    assert (found.low, found.high) == (-np.inf, np.inf)
    assert "no lower or upper limit" in found.note


def test_other_inputs_and_groups_are_given_for_each_reading():
    rows = {"x": X, "T": np.tile([1.0, 2, 3], 4), "lot": ["A", "B"] * 6}
    model = fit_formula("a[lot]*x*T", rows, np.tile([1, 2], 6) * X * rows["T"] + NOISE / 100)
    found = model.invert([12, 12], at={"T": 2, "lot": ["A", "B"]})
    assert found.value.tolist() == pytest.approx([6, 3], rel=1e-3)
    others = pd.DataFrame({"x": [6, 2], "lot": "B", "T": np.nan, "remark": "none"})
    found = model.invert([12, 12], solve_for="T", at=others)
    assert found.value.tolist() == pytest.approx([1, 3], rel=1e-3)
    for arguments, message in [
        ({}, "which of 'x', 'T'"),
        ({"at": {"T": 2}}, "depends on 'lot'"),
        ({"at": {"T": 2, "lot": "Z"}}, "no level"),
        ({"at": {"T": [1, 2, 3], "lot": "A"}}, "each of 1 rows"),
        ({"solve_for": "lot"}, "none of the formula's quantities"),
    ]:
        with pytest.raises(InputError, match=message):
            model.invert([12], **arguments)


def test_a_readings_error_bar_sets_its_interval():
    model = fit_formula("a*x", X, 2 * X + NOISE / 1e4, sigma=1e-4)
    found = model.invert([[8], [8, 8, 8, 8]], sigma=0.2)
    reach = stats.t.ppf(0.975, 11) * 0.1
    assert (found.high - found.value).tolist() == pytest.approx([reach, reach / 2], rel=1e-3)


def test_a_probability_gives_the_dose_that_has_it():
    dose = np.repeat(X, 10)
    dead = 1.0 * (np.random.default_rng(0).logistic(size=120) < dose - 5)
    model = fit_formula("a + b*x", dose, dead, loss="logistic")
    glm = sm.GLM(dead, sm.add_constant(dose), sm.families.Binomial()).fit()

    def z(x):
        return abs(glm.t_test([1, x]).tvalue.item()) - stats.norm.ppf(0.975)

    middle = -glm.params[0] / glm.params[1]
    expected = [middle, optimize.brentq(z, 0, middle), optimize.brentq(z, middle, 10)]
    assert [*model.invert([0.5]).loc[0]][:3] == pytest.approx(expected, rel=1e-5)
    assert model.derive("crossing(x, 0.5)").value == pytest.approx(middle)


def test_replicate_counts_add_up():
    model = fit_formula("a*x", X[1:], np.round(1e6 * X[1:]), loss="poisson")
    one, four = (model.invert([[25] * count]).loc[0] for count in (1, 4))
    for found, count in ((one, 1), (four, 4)):  # Garwood's exact interval
        exact = stats.chi2.ppf([0.025, 0.975], [50 * count, 50 * count + 2]) / 2e6 / count
        assert [found.low, found.high] == pytest.approx(exact, rel=1e-3)


@pytest.mark.parametrize(("readings", "level"), [(["many"], 0.9), ([np.inf], 0.9), ([1], 95)])
def test_bad_readings_are_refused(line, readings, level):
    with pytest.raises(InputError):
        line.invert(readings, level)
