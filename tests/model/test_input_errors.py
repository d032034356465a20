"""Error bars on the inputs, against York's equations and a fit of every true point by SciPy."""

import numpy as np
import pandas as pd
import pytest
from commands import paratope
from scipy.optimize import least_squares

from paratope import InputError, SymbolicRegressor, compare, fit_formula, load


def isochron(rows=14, seed=0):
    random, true = np.random.default_rng(seed), np.linspace(1, 10, rows)
    sx, sy, rho = random.uniform([0.2, 0.1, -0.3], [0.6, 0.5, 0.9], (rows, 3)).T
    first, second = random.normal(size=(2, rows))
    y = 1 + 2 * true + sy * (rho * first + np.sqrt(1 - rho**2) * second)
    return pd.DataFrame({"x": true + sx * first, "sx": sx, "y": y, "sy": sy, "rho": rho})


def fitted(formula, table):
    errors = {"input_sigma": {"x": table.sx}, "input_correlation": {"x": table.rho}}
    return fit_formula(formula, table, table.y, sigma=table.sy, **errors)


def york(t):
    """The intercept, the slope, its error and the reduced χ², by York et al. (2004)."""
    slope = 1.0
    for _ in range(200):
        shared = t.rho * t.sx * t.sy
        w = 1 / (t.sy**2 + slope**2 * t.sx**2 - 2 * slope * shared)
        u, v = t.x - np.average(t.x, weights=w), t.y - np.average(t.y, weights=w)
        beta = w * (u * t.sy**2 + slope * v * t.sx**2 - (slope * u + v) * shared)
        slope = (w * beta * v).sum() / (w * beta * u).sum()
    error = (w * (beta - np.average(beta, weights=w)) ** 2).sum() ** -0.5
    intercept = np.average(t.y - slope * t.x, weights=w)
    return intercept, slope, error, (w * (v - slope * u) ** 2).sum() / (len(t) - 2)


@pytest.mark.parametrize("seed", range(3))
def test_a_line_is_yorks(seed):
    model = fitted("a + b*x", table := isochron(seed=seed))
    intercept, slope, error, chi_squared = york(table)
    assert model.constants == pytest.approx({"a": intercept, "b": slope}, rel=1e-7)
    assert model.reduced_chi_squared == pytest.approx(chi_squared)
    assert model.standard_errors["b"] == pytest.approx(error * max(chi_squared, 1) ** 0.5)


def test_a_curve_of_two_noisy_inputs_by_level():
    random = np.random.default_rng(1)
    (t, c), lot = random.uniform(1, 5, (2, 40)), np.arange(40) % 2
    y = (5 + 3 * lot) * c * np.exp(-0.6 * t) + random.normal(0, 0.05, 40)
    t, c = t + random.normal(0, 0.15, 40), c + random.normal(0, 0.1, 40)

    def residuals(values):
        true_t, true_c = values[3:].reshape(2, -1)
        predicted = values[lot] * true_c * np.exp(-values[2] * true_t)
        return np.r_[(y - predicted) / 0.05, (t - true_t) / 0.15, (c - true_c) / 0.1]

    found = least_squares(residuals, np.r_[5, 8, 0.6, t, c], xtol=1e-14, ftol=1e-14)
    errors = np.sqrt(np.diag(np.linalg.inv(found.jac.T @ found.jac)) * max(2 * found.cost / 37, 1))
    X, bars = {"t": t, "c": c, "lot": lot}, {"t": 0.15, "c": 0.1}
    model = fit_formula("a[lot]*c*exp(-k*t)", X, y, sigma=0.05, input_sigma=bars)
    levels = model.level_constants
    assert [*levels.value, model.constants["k"]] == pytest.approx(found.x[:3], rel=1e-6)
    assert [*levels.standard_error, model.standard_errors["k"]] == pytest.approx(errors[:3], 1e-4)


def test_exact_inputs_change_nothing():
    t = isochron()
    plain, model = (fit_formula("a*x**b", t, t.y, sigma=t.sy, input_sigma=s) for s in (None, 0))
    assert model.constants == pytest.approx(plain.constants)
    assert model.standard_errors == pytest.approx(plain.standard_errors)


def test_a_loaded_model_answers_by_orthogonal_distances(tmp_path):
    fitted("a + b*x", table := isochron(seed=2)).save(tmp_path / "line.json")
    line = load(tmp_path / "line.json")
    assert line.checks.passed.all() and line.outliers.empty
    least = line.reduced_chi_squared * 12
    rise = max(line.reduced_chi_squared, 1)  # of χ², at one standard error
    for slope in line.confidence_intervals(level=0.682689).loc["b", ["low", "high"]]:
        held = fitted(f"a + {slope}*x", table)
        assert held.reduced_chi_squared * 13 == pytest.approx(least + rise, abs=0.01)
    parabola = fitted("a + b*x + c*x**2", table)
    gain = least / (11 * parabola.reduced_chi_squared) - 1
    assert compare([line, parabola]).f[1] == pytest.approx(11 * gain, rel=1e-3)
    with pytest.raises(InputError, match="which inputs have error bars"):
        compare([line, fit_formula("a + b*x", table, table.y, sigma=table.sy)])


def test_a_search_is_not_misled_into_a_flatter_slope():
    random = np.random.default_rng(0)
    true = random.normal(0, 2, 400)
    x, y = true + random.normal(0, 1, 400), 5.3 + 2.7 * true + random.normal(0, 0.5, 400)
    model = SymbolicRegressor(effort=0.02, random_state=0)
    model.fit({"x": x}, y, sigma=0.5, input_sigma={"x": 1})
    assert np.polyfit(x, y, 1)[0] < 2.3
    assert np.diff(model.predict({"x": [0, 1, 2]})) == pytest.approx([2.7, 2.7], abs=0.15)


def test_on_the_command_line(tmp_path):
    (table := isochron()).to_csv(path := tmp_path / "rock.csv", index=False)
    flags = "--sigma", "sy", "--input-sigma", "x=sx", "--input-correlation", "X=rho", "--json"
    page = tmp_path / "rock.html"
    found = paratope("fit", path, "--formula", "y = a + b*x", *flags, "--report", page).json
    assert found["constants"]["b"] == pytest.approx(york(table)[1])
    assert page.exists()
    both = "--formula", "y = a + b*x", "--formula", "y = b*x"
    assert paratope("compare", path, *both, *flags).status == 0


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"input_sigma": 0.1}, "need those of the target too"),
        ({"sigma": 1, "input_sigma": {"x": -1}}, "An error bar of 'x' is -1"),
        ({"sigma": 1, "input_sigma": {"z": 1}}, "no column 'z'"),
        ({"sigma": 1, "input_sigma": [1, 2]}, "one number for each of 14 rows"),
        ({"sigma": 1, "input_correlation": 0.5}, "needs error bars too"),
        ({"sigma": 1, "input_sigma": 1, "input_correlation": 1}, "between -1 and 1"),
        ({"sigma": 1, "input_sigma": 1, "input_correlation": np.nan}, "between -1 and 1"),
    ],
)
def test_bad_error_bars_are_refused(given, message):
    with pytest.raises(InputError, match=message):
        fit_formula("a + b*x", table := isochron(), table.y, **given)
