"""Errors and intervals that tell the truth, and what the user said, which stands."""

import json
import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from commands import paratope as run

from paratope import InputError, SymbolicRegressor, fit_formula, load

LOTS = {"lot": np.repeat(["A", "B", "C"], 10), "x": np.tile(np.linspace(0, 4, 10), 3)}
NOISE = np.random.default_rng(0).normal(0, 0.1, 30)
OFFSETS = np.repeat([1, 2, 5], 10) + 0.7 * LOTS["x"] + NOISE


def test_a_tally_gives_the_errors_of_its_rows():
    x = np.repeat(np.arange(5.0), 400)
    counts = np.random.default_rng(0).poisson(np.exp(0.2 + 0.3 * x))
    table, copies = np.unique(np.c_[x, counts], axis=0, return_counts=True)
    design, family = sm.add_constant(table[:, 0]), sm.families.Poisson()
    peer = sm.GLM(table[:, 1], design, family, freq_weights=copies).fit()
    tallied = fit_formula("exp(a + b*x)", *table.T, sample_weight=copies, loss="poisson")
    assert [*tallied.standard_errors.values()] == pytest.approx(peer.bse, rel=1e-4)
    rows = fit_formula("exp(a + b*x)", x, counts, loss="poisson")
    np.testing.assert_array_equal(tallied.predict_interval([2]), rows.predict_interval([2]))
    found = SymbolicRegressor(loss="poisson", effort=0.01, random_state=0).fit(x[:, None], counts)
    assert found.noise_ == "that of counts"


def test_overdispersed_counts_are_described(tmp_path):
    random = np.random.default_rng(2)
    x = random.uniform(0, 2, 100)
    counts = random.negative_binomial(3, 3 / (3 + np.exp(1 + x)))
    peer = sm.GLM(counts, sm.add_constant(x), sm.families.Poisson()).fit(scale="X2")
    pd.DataFrame({"x": x, "n": counts}).to_csv(path := tmp_path / "counts.csv", index=False)
    result = json.loads(
        run("fit", path, "--formula", "exp(a+b*x)", "--loss", "poisson", "--json").out
    )
    assert f"{peer.scale:.3g} times Poisson's variance" in result["noise"]
    assert [*result["standard_errors"].values()] == pytest.approx(peer.bse, rel=1e-4)


@pytest.mark.parametrize(
    ("settings", "slope"),
    [({"loss": "quantile", "quantile": 0.9}, 3.2816), ({"loss": "absolute"}, 2.0)],
)
def test_a_quantiles_errors_follow_noise_that_grows(settings, slope):
    random, hits = np.random.default_rng(0), []
    for _ in range(150):
        x = random.uniform(0, 4, 200)
        fit = fit_formula("a + b*x", x, 1 + 2 * x + (0.1 + x) * random.normal(size=200), **settings)
        hits.append(abs(fit.constants["b"] - slope) < 1.645 * fit.standard_errors["b"])
    assert 0.85 <= np.mean(hits) <= 0.96  # 90%, within two standard errors of 150 draws


def test_a_quantiles_errors_by_level_are_those_of_each_level_alone():
    random = np.random.default_rng(1)
    x, lot = random.uniform(0, 4, 1600), np.repeat(["narrow", "wide"], 800)
    y = 2 * x + np.where(lot == "wide", 3, 1) * random.normal(size=1600)
    fit = fit_formula("a[lot] + b[lot]*x", {"lot": lot, "x": x}, y, loss="quantile")
    # The median's error is 1.253 times the mean's.
    expected = [1.253 * size * np.sqrt(ratio / 800) for ratio in (4, 0.75) for size in (1, 3)]
    np.testing.assert_allclose(fit.level_constants.standard_error, expected, rtol=0.25)


def test_a_constant_that_stands_in_for_the_levels_leaves_them_undetermined():
    model = fit_formula("c + a[lot] + b*x", LOTS, OFFSETS)
    assert np.isinf([model.standard_errors["c"], *model.level_constants.standard_error]).all()
    # Their sum is known, and so are the slope and every prediction.
    plain = fit_formula("a[lot] + b*x", LOTS, OFFSETS)
    assert model.standard_errors["b"] == pytest.approx(plain.standard_errors["b"])
    np.testing.assert_allclose(model.predict_interval(LOTS), plain.predict_interval(LOTS))
    new = {"lot": ["N"] * 5, "x": np.arange(5.0)}
    added = model.add_levels(new, 3 + 0.7 * new["x"])
    assert np.isinf(added.level_constants.standard_error).all()
    assert np.ptp(added.predict_interval(new), axis=0).max() < 1


def test_an_undetermined_constant_opens_the_intervals_that_depend_on_it(tmp_path):
    X = {"lot": [*LOTS["lot"], "D"], "x": [*LOTS["x"], 2]}
    fit_formula("a[lot] + b[lot]*x", X, [*OFFSETS, 9]).save(path := tmp_path / "model.json")
    low, high = load(path).predict_interval({"lot": ["D", "D", "A"], "x": [0.2, 2, 0.2]})
    assert (low[0], high[0]) == (-np.inf, np.inf)
    assert (high[1:] - low[1:] < 1).all()


@pytest.mark.parametrize(
    ("formula", "settings", "ends"),
    [
        ("a*x + b*z + c", {}, (-np.inf, np.inf)),
        ("a*x + where(z > 9, b, c)", {}, (-np.inf, np.inf)),
        ("exp(a*x + b*z + c)", {"loss": "poisson"}, (0, np.inf)),
    ],
)
def test_so_does_one_without_levels(formula, settings, ends):
    x = LOTS["x"]
    model = fit_formula(formula, {"x": x, "z": 2 * x}, np.rint(3 + 2 * x + 5 * NOISE), **settings)
    low, high = model.predict_interval({"x": [1, 1], "z": [10, 2]})
    assert (low[0], high[0]) == ends
    assert high[1] - low[1] < 12


def test_rows_outweigh_the_prior_of_a_new_level():
    noise = NOISE - np.repeat(NOISE.reshape(3, 10).mean(axis=1), 10)
    model = fit_formula(
        "a[lot] + b*x", LOTS, np.repeat([0.03, -0.03, 0], 10) + 2 * LOTS["x"] + noise
    )
    x = np.linspace(0, 4, 5)
    for offset in (0.25, 3, -300):
        new = model.add_levels({"lot": ["N"] * 5, "x": x}, offset + model.constants["b"] * x)
        row = new.level_constants.iloc[-1]
        assert abs(row.value - offset) < 0.3 * row.standard_error < 0.02


def test_rows_outweigh_the_pooling_of_a_search():
    random = np.random.default_rng(3)
    X = pd.DataFrame({"lot": np.repeat(np.arange(200), 4), "x": random.uniform(0, 4, 800)})
    offsets = np.r_[2.5, random.normal(1, 0.1, 199)]
    y = offsets[X.lot] + 2 * X.x + random.normal(0, 0.1, 800)
    model = SymbolicRegressor(
        template="a[lot] + f(x)", effort=0.005, loss="squared", random_state=0
    )
    first = X.lot == 0
    assert abs(np.mean(model.fit(X, y).predict(X)[first] - y[first])) < 0.05


def test_bounds_hold_and_are_reported_for_every_level(tmp_path):
    with pytest.warns(UserWarning, match=r"'a\[(A|C)\]' has reached its bound"):
        fit_formula("a[lot] + b*x", LOTS, OFFSETS, bounds={"a": (1.5, 4)}).save(tmp_path / "m.json")
    model, x = load(tmp_path / "m.json"), np.arange(4.0)
    assert model.at_bounds == ["a[A]", "a[C]"]
    with pytest.warns(UserWarning, match=r"'a\[N\]' has reached its bound, 1.5"):
        added = model.add_levels({"lot": ["N"] * 4, "x": x}, 0.7 * x - 3)
    assert added.level_constants.value.iloc[-1] == 1.5


def test_too_many_crossed_levels_are_refused_by_the_limit():
    random = np.random.default_rng(0)
    X = {"g": np.arange(5000) % 500, "h": random.integers(0, 450, 5000), "x": random.random(5000)}
    with pytest.raises(InputError, match="450 values vary by level, and the limit is 400"):
        fit_formula("a[g] + b[h]*x", X, random.normal(size=5000))


@pytest.mark.parametrize("peak", ["a#*exp(-((x - m#)/w#)**2)", "a#/(1 + ((x - m#)/w#)**2)"])
def test_peaks_stay_where_they_were_put(peak):
    x, centres = np.linspace(20, 52, 800), [21.4, 24.7, 34.9, 41.0, 49.4]
    mean = 140 - 2 * (x - 20) + 0.03 * (x - 20) ** 2
    for centre, height in zip(centres, [3000, 65000, 4500, 90, 2500], strict=True):
        shares = 0.9 * np.exp(-(((x - centre) / 0.17) ** 2)), 0.1 / (1 + ((x - centre) / 0.2) ** 2)
        mean = mean + height * sum(shares)
    counts = np.random.default_rng(0).poisson(mean)
    text = " + ".join(["b0 + b1*x + b2*x**2", *(peak.replace("#", str(i)) for i in range(5))])
    start = {f"m{i}": centre for i, centre in enumerate(centres)}
    found = fit_formula(text, {"x": x}, counts, sigma=np.sqrt(counts), start=start).constants
    for i, centre in enumerate(centres):
        assert abs(found[f"m{i}"] - centre) < 0.1
        assert found[f"a{i}"] > 0 < found[f"w{i}"]


def test_a_broad_peak_is_found_from_its_centre_too():
    x = np.linspace(0, 10, 400)
    y = 1 + 3 * np.exp(-(((x - 4) / 2.5) ** 2)) + np.random.default_rng(0).normal(0, 0.3, 400)
    found = fit_formula("c + a*exp(-((x - m)/w)**2)", x, y, start={"m": 4.5}).constants
    assert found == pytest.approx({"c": 1, "a": 3, "m": 4, "w": 2.5}, rel=0.1)


@pytest.mark.parametrize(
    ("formula", "name"),
    [
        ("E*(strain - 0.002*(stress/sy)**n)", "stress"),
        ("E*(strain - 0.002*(stress/sy)**n)", "stress (MPa)"),
    ],
)
def test_the_target_is_never_fitted_as_a_constant(formula, name):
    X, y = pd.DataFrame({"strain": LOTS["x"]}), pd.Series(OFFSETS, name=name)
    with pytest.raises(InputError, match="'stress' is the target"):
        fit_formula(formula, X, y)
    with pytest.raises(InputError, match="'stress' is the target"):
        SymbolicRegressor(template=f"{formula} + f(strain)").fit(X, y)


def test_a_typed_fit_is_printed_with_the_digits_that_the_rows_support(tmp_path):
    t = np.linspace(1990, 1995, 30)
    table = pd.DataFrame({"t": t, "c": 3 * np.exp(-0.7 * (t - 1990)) + 0.2 * NOISE})
    table.to_csv(path := tmp_path / "decay.csv", index=False)
    assert not re.search(r"\d{7}", run("fit", path, "--formula", "a*exp(-k*(t - 1990))").out)
    # Constants that are strongly correlated keep the digits that their curve needs.
    model = fit_formula("a + b*t + d*t**2", table[["t"]], table.c)
    assert not re.search(r"\d{13}", repr(model))
    assert np.abs(model.rounded_formula(t[:, None]) - model.predict(t)).max() < 0.02


def test_a_resumed_search_keeps_what_it_was_told(tmp_path):
    x = np.random.default_rng(5).uniform(0, 4, 30)
    table = pd.DataFrame({"x": x, "y": x * np.exp(-x / 3) + 0.2 * NOISE})
    table.to_csv(path := tmp_path / "rise.csv", index=False)
    fit = ["fit", path, "--effort", "0.01", "--jobs", "1", "--checkpoint", tmp_path / "rise.json"]
    run(*fit, "--increasing", "x", "--domain", "x=0:50", "--loss", "huber", "--max-size", "15")
    run(*fit, "--resume")
    model = load(tmp_path / "rise.json")
    assert (model.increasing, model.domain) == (("x",), {"x": (0, 50)})
    assert (model.loss, model.max_size) == ("huber", 15)
    assert (np.diff(model.predict(np.linspace(0, 50, 500)[:, None])) >= 0).all()


def test_a_filling_holds_nothing_that_its_frame_undoes():
    X = pd.DataFrame(2 * np.random.default_rng(0).normal(size=(100, 2)), columns=["p", "q"])
    model = SymbolicRegressor(template="A*cos(f(p)) + g(q)**2 + B", random_state=0)
    model.fit(X, 1.73 * np.cos(X.p) + X.q**2 - 0.6)
    assert {name: str(each).lstrip("-") for name, each in model.holes_.items()} == {
        "f": "p",
        "g": "q",
    }


def test_a_count_that_may_be_0_is_not_divided_by_on_thin_evidence():
    undefined = []
    for seed in range(4):
        random = np.random.default_rng(seed)
        n = random.integers(1, 9, 40)
        y = 2 + 6 / (1 + n) + random.normal(0, 0.25, 40)
        model = SymbolicRegressor(effort=0.02, random_state=0).fit({"n": n}, y)
        assert model.formula_.variables == ["n"]
        undefined.append(not np.isfinite(model.formula_([[0]])).all())
    assert not any(undefined)


def test_rows_that_show_a_division_by_a_count_keep_it():
    n = np.tile(np.arange(1, 11), 3)
    model = SymbolicRegressor(effort=0.02, random_state=0).fit(
        {"n": n}, 13.6 / n**2 * (1 + NOISE / 10)
    )
    assert re.fullmatch(r"13\.\d+/n\*\*2", str(model.formula_))


def test_suggested_points_lie_apart_and_can_be_set():
    dose = np.linspace(0.5, 7, 14)
    y = 5 * dose / (2 + dose) + NOISE[:14]
    found = SymbolicRegressor(effort=0.02, random_state=0).fit({"dose": dose}, y)
    for model in (found, fit_formula("a*dose", {"dose": dose}, y)):
        assert np.diff(np.sort(model.suggest(3).dose)).min() > 0.5
    whole = fit_formula("a*n/(b + n)", {"n": np.arange(14)}, y).suggest(4).n
    assert not (whole % 1).any()
    assert whole.is_unique


@pytest.mark.parametrize("loss", ["squared", "auto", "huber", "absolute", "quantile"])
@pytest.mark.parametrize("slopes", [(1, 2, 3), (0, 0, 0)])
def test_residuals_that_are_all_0_are_an_exact_fit(loss, slopes):
    X = {"lot": LOTS["lot"], "x": np.arange(30.0)}
    model = fit_formula("k[lot]*x", X, np.repeat(slopes, 10) * X["x"], loss=loss)
    assert model.level_constants.value.tolist() == pytest.approx(slopes)
    assert (model.level_constants.standard_error < 1e-9).all()


def test_a_rate_too_fast_for_the_rows_is_printed_as_the_slowest_that_they_allow():
    t = np.tile([0.0, 1, 2, 3, 4, 6, 8], 6)
    y = np.where(t == 0, 10, 2) + np.random.default_rng(1).normal(0, 0.2, len(t))
    y[t == 1] -= 0.2  # No finite rate is the best.
    guess = {"guesses": ["2 + 8*exp(-1e200*t)"], "operators": ["+", "*", "exp"]}
    model = SymbolicRegressor(effort=0.005, random_state=0, **guess).fit({"t": t}, y)
    assert model.score({"t": t}, y) > 0.99
    assert max(map(abs, model.constants_.values())) < 100


def test_an_exact_typed_fit_prints_no_rounding_error():
    x = np.linspace(1, 7, 20)
    assert "e-1" not in repr(fit_formula("a*x**2 + b*x + c", x, 0.3 * x**2 + 0.7))


def test_a_row_with_a_constant_of_its_own_says_nothing_of_the_noise():
    lone = {"lot": [*LOTS["lot"], *"DEFGHIJKLM"], "x": [*LOTS["x"], *range(10)]}
    with_them = fit_formula("a[lot] + b*x", lone, [*OFFSETS, *range(10)])
    without = fit_formula("a[lot] + b*x", LOTS, OFFSETS)
    np.testing.assert_allclose(with_them.predict_interval(LOTS), without.predict_interval(LOTS))


@pytest.mark.parametrize("seed", range(3))
def test_a_peaks_width_is_positive(seed):
    x = np.linspace(0, 10, 40)
    y = 2 / (1 + ((x - 4.3) / 0.8) ** 2) + np.random.default_rng(seed).normal(0, 0.02, 40)
    model = SymbolicRegressor(effort=0.01, random_state=seed).fit({"x": x}, y)
    assert re.fullmatch(r"[\d.]+/\(1 \+ \(\(x - [\d.]+\)/[\d.]+\)\*\*2\)", str(model.formula_))


def test_a_level_with_no_counts_has_an_interval():
    counts = np.r_[np.zeros(10), np.random.default_rng(0).poisson(4, 20)]
    low, high = fit_formula("a[lot]", LOTS, counts, loss="poisson").predict_interval(LOTS)
    assert (low[0], high[0]) == (0, 0)
    assert (low[10:] < 4).all()
    assert (high[10:] > 4).all()
