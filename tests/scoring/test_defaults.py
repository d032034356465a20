"""What default settings choose on small and noisy tables, and how sure they are of it."""

import numpy as np
import pandas as pd
import pytest
from commands import paratope
from scipy.optimize import curve_fit
from scipy.signal import lfilter

from paratope import ExtrapolationWarning, InputError, SymbolicRegressor, fit_formula, load


def fit(x, y, effort=0.1, **options):
    X = x if isinstance(x, pd.DataFrame) else pd.DataFrame({"x": x})
    return SymbolicRegressor(effort=effort, random_state=0, **options).fit(X, y)


def draws(count, seed=0):
    return np.random.default_rng(seed).normal(size=count)


@pytest.mark.parametrize("shape", [(8, 1), (10, 2), (12, 5), (25, 3)])
def test_noise_alone_gives_a_constant(shape):
    X = pd.DataFrame(np.random.default_rng(1).uniform(0, 5, shape)).add_prefix("x")
    assert fit(X, draws(len(X))).formula_.variables == []


def test_a_power_law_keeps_its_exponent_and_its_noise_is_learned():
    x = np.linspace(20, 100, 25)
    model = fit(x, 3 * x**1.42 * (1 + 0.05 * draws(25)))
    assert str(model.template_) == "factor*x**exponent"
    for name, true in (("factor", 3), ("exponent", 1.42)):
        assert abs(model.constants_[name] - true) < 2 * model.standard_errors_[name]
    assert "% of the value" in model.noise_


def test_wide_scatter_over_many_decades_is_no_outliers():
    x = 10 ** np.random.default_rng(2).uniform(-2, 4, 60)
    model = fit(x, 8 * x**0.75 * np.exp(0.7 * draws(60)))
    assert model.constants_["exponent"] == pytest.approx(0.75, abs=0.06)
    assert model.noise_.startswith("a factor of about")
    assert (model.predict_interval({"x": x})[0] > 0).all()


def test_rare_counts_at_one_end_are_signal():
    x = np.linspace(50, 80, 24).round()
    counts = np.array([5, 3, 1, 2, 0, 1, 1, 0, 0, 0, 0, 1, *[0] * 12])
    assert (np.diff(fit(x, counts).predict({"x": x})) < 0).all()


def test_outliers_are_found_and_a_narrow_peak_is_not_taken_for_them():
    x = np.linspace(0, 10, 80)
    y = 2.3 * x + 1.4 + 0.1 * draws(80)
    y[[7, 33, 58]] += 9, -12, 15
    model = fit(x, y)
    assert "outliers" in model.noise_
    assert float(model.noise_.split()[1].rstrip(",")) == pytest.approx(0.1, rel=0.3)
    np.testing.assert_allclose(model.predict({"x": x}), 2.3 * x + 1.4, atol=0.08)
    peak = 6 * np.exp(-((x - 4.2) ** 2) / 0.2)
    np.testing.assert_allclose(
        fit(x, peak + 0.05 * draws(80), 0.3).predict({"x": x}), peak, atol=0.3
    )


def test_smooth_errors_count_as_fewer_rows():
    x = np.linspace(0, 10, 400)
    model = fit(x, 2.3 * x + 1.4 + lfilter([0.2], [1, -0.9], draws(400)))
    assert str(model.template_) == "slope*x + intercept"
    assert "neighbouring errors are alike" in model.noise_
    assert abs(model.constants_["slope"] - 2.3) < 2.5 * model.standard_errors_["slope"]


def test_a_named_loss_and_error_bars_are_obeyed():
    x = np.geomspace(1, 100, 30)
    y = 3 * x**1.42 * (1 + 0.05 * draws(30))
    model = fit(x, y, 0.03, loss="squared")
    chosen = model.front_[model.front_.chosen].iloc[0]
    assert chosen.error == pytest.approx(np.sqrt(np.mean((model.predict({"x": x}) - y) ** 2)))
    assert SymbolicRegressor(effort=0.03).fit(x[:, None], y, sigma=0.05 * y).noise_.endswith("say")


def test_errors_allow_for_a_number_that_was_made_exact():
    x = np.linspace(1, 5, 20)
    y = 2.7 * x**2 + 1.2 * draws(20, 3)
    model = fit(x, y)
    assert str(model.template_) == "factor*x**2"
    free = np.sqrt(curve_fit(lambda x, a, b: a * x**b, x, y)[1][0, 0])
    assert 0.9 * free < model.standard_errors_["factor"] < 2 * free


@pytest.fixture(scope="module")
def doubtful():
    x = np.linspace(1, 3, 12)
    return fit(x, 5 * x / (2 + x) + 0.04 * draws(12))


def test_alternatives_widen_the_interval_beyond_the_rows(doubtful):
    rivals = doubtful.alternatives_
    assert len(rivals) > 1
    assert (rivals.formula[0], rivals.weight.sum()) == (str(doubtful.formula_), pytest.approx(1))
    with pytest.warns(
        ExtrapolationWarning, match="'x' is outside the fitted range, 1 to 3, in row 1"
    ):
        low, high = doubtful.predict_interval({"x": [2, 8]})
    assert low[1] < 4 < high[1]
    assert high[1] - low[1] > 3 * (high[0] - low[0])


def test_suggestions_lie_where_the_alternatives_part(doubtful, tmp_path):
    assert doubtful.suggest(3).x.between(1, 3).all()
    assert doubtful.suggest(1, {"x": (1, 10)}).x[0] > 6
    doubtful.save(tmp_path / "m.json")
    again = load(tmp_path / "m.json")
    assert again.alternatives_.equals(doubtful.alternatives_)
    assert again.suggest(3).equals(doubtful.suggest(3))
    assert np.array_equal(*(each.predict_interval({"x": [2, 8]}) for each in (again, doubtful)))
    with pytest.raises(InputError, match="1 to 100"):
        doubtful.suggest(0)


def test_the_command_says_the_noise_the_alternatives_and_where_to_measure():
    x = np.linspace(1, 3, 12)
    table = pd.DataFrame({"x": x, "y": 5 * x / (2 + x) + 0.04 * draws(12)}).to_csv(index=False)
    said = paratope("fit", "-", "--effort", 0.1, "--suggest", 2, stdin=table.encode()).out
    assert all(part in said for part in ("Noise: about", "cannot tell these apart", "  x = "))


def test_a_typed_fit_reports_its_mean_absolute_error_and_can_learn_its_noise():
    x = np.geomspace(1, 100, 500)
    typed = fit_formula("a*x + b", x, y := 2 * x + draws(500), loss="absolute")
    assert typed.chosen_fit.error == pytest.approx(np.abs(typed.predict(x) - y).mean())
    assert typed.chosen_fit.error == pytest.approx(0.8, abs=0.05)
    learned = fit_formula("a*x**b", x, 2 * x * (1 + 0.03 * draws(500)), loss="auto")
    assert learned.noise in ("about 3% of the value", "about 3.1% of the value")


def test_relative_intervals_follow_the_value_over_many_decades():
    x = np.linspace(0, 1, 50)
    y = np.exp(40 * x) * (1 + 0.02 * draws(50))
    low, high = fit_formula("a*exp(k*x)", x, y, loss="relative", start={"k": 39}).predict_interval(
        x
    )
    assert ((high - low) / y < 0.1).all()
