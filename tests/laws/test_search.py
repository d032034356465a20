"""What a search makes of measurements that follow a named law, a sum of them, or none."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.signal import find_peaks, lfilter, welch

from paratope import MisfitWarning, SymbolicRegressor, load
from paratope.laws import prominence
from paratope.laws.periodogram import strongest_periods
from paratope.likelihood.dispersion import neighbourhood, wander
from paratope.report.formula_page import write_report
from paratope.report.formula_plots import plot_components


def noise(count, size, seed=0):
    return np.random.default_rng(seed).normal(0, size, count)


def search(x, y, name="x", effort=0.02, **settings):
    X = x if isinstance(x, dict) else {name: x}
    return SymbolicRegressor(effort=effort, random_state=0, **settings).fit(X, y)


def gaussians(x, peaks):
    return sum(height * np.exp(-(((x - at) / width) ** 2) / 2) for height, at, width in peaks)


def test_peaks_are_ruled_out_only_where_scipy_finds_none():
    rng, counts = np.random.default_rng(0), []
    for _ in range(200):
        values, least = rng.normal(0.3, 1, 30).cumsum(), rng.uniform(1, 5, 30)
        counts.append(len(find_peaks(values, prominence=(least, None))[0]))
        assert prominence._may_have_peak(values, least) or not counts[-1]
        has_peak = len(find_peaks(values, prominence=least[0])[0]) > 0
        assert prominence._may_have_peak(values, np.full(30, least[0])) == has_peak
    assert 20 < counts.count(0) < 180


@pytest.mark.parametrize("seed", range(4))
def test_no_longer_formula_wins_by_rounding_errors(seed):
    x = np.random.default_rng(seed).uniform(0, 4, 1000)
    assert str(search(x, np.sqrt(1.23 * x)).formula_) == "1.10905365064*sqrt(x)"


def test_a_cosmic_ray_is_no_peak():
    x = np.linspace(0, 100, 400)
    y = 20 + gaussians(x, [(300, 30, 2), (150, 60, 2)]) + noise(400, 2)
    y[[50, 300]] += 400, 90
    model = search(x, y)
    assert model.components_.centre.tolist() == pytest.approx([30, 60], abs=0.05)
    assert "outliers" in model.noise_


def test_an_assay_gets_hills_equation_with_an_ec50_for_each_drug():
    dose, drug = np.tile([0, 1, 3, 10, 30, 100, 300, 1000], 6), np.repeat(["A", "B"], 24)
    effect = 10 + 80 / (1 + (dose / np.where(drug == "A", 12, 70)) ** 1.4) + noise(48, 2)
    model = search({"dose": dose, "drug": drug}, effect)
    assert model.law_ == "hill"
    assert model.level_constants_.constant.tolist() == ["ec50", "ec50"]
    assert model.level_constants_.value.tolist() == pytest.approx([12, 70], rel=0.15)
    textbook = model.textbook_
    assert textbook.chosen.tolist() == [True] + [False] * (len(textbook) - 1)
    assert textbook.law[0] == "hill"
    assert (textbook.nats[1:] > 0).all()


PEAKS = [(900, 1012, 1.1), (60, 1031, 1.3), (400, 1052, 0.9), (300, 1056, 1.2), (2500, 1080, 1.0)]
SHIFT = np.linspace(1000, 1100, 400)
COUNTS = np.random.default_rng(1).poisson(100 + 0.5 * (SHIFT - 1000) + gaussians(SHIFT, PEAKS))


@pytest.fixture(scope="module")
def spectrum():
    return search(SHIFT, COUNTS)


def test_a_spectrum_gets_each_of_its_peaks_and_no_other(spectrum):
    assert spectrum.law_ == "line + 5 gaussian"
    table, (heights, centres, widths) = spectrum.components_, np.array(PEAKS).T
    assert (np.abs(table.centre - centres) < 4 * table.centre_error).all()
    assert (np.abs(table.area - heights * widths * np.sqrt(2 * np.pi)) < 4 * table.area_error).all()
    assert "outliers" not in spectrum.noise_


def test_a_spectrum_is_saved_drawn_and_reported_with_its_parts(spectrum, tmp_path):
    spectrum.save(tmp_path / "model.json")
    loaded = load(tmp_path / "model.json")
    assert loaded.law_ == spectrum.law_
    pd.testing.assert_frame_equal(loaded.components_, spectrum.components_)
    pd.testing.assert_frame_equal(loaded.textbook_, spectrum.textbook_)
    from matplotlib.figure import Figure

    lines = plot_components(loaded, {"x": SHIFT}, COUNTS, Figure().add_subplot()).get_lines()
    tops = sorted(line.get_ydata().max() for line in lines if line.get_linestyle() == "--")
    assert tops[-1] == pytest.approx(2640, rel=0.03)
    write_report(tmp_path / "page.html", loaded, {"x": SHIFT}, COUNTS)
    assert "line + 5 gaussian" in (tmp_path / "page.html").read_text()


def test_dips_are_peaks_too():
    x = np.linspace(0, 50, 200)
    model = search(x, 1 - gaussians(x, [(0.5, 12, 1), (0.2, 33, 1.5)]) + noise(200, 0.005))
    assert model.law_ == "constant + 2 gaussian"
    assert model.components_.height.tolist() == pytest.approx([-0.5, -0.2], abs=0.01)


def test_peaks_of_a_shape_that_no_law_has_bring_no_further_peaks():
    x = np.linspace(0, 60, 400)
    shapes = (height / np.cosh((x - at) / 0.8) for height, at in [(100, 15), (40, 31), (70, 46)])
    model = search(x, 3 + sum(shapes) + noise(400, 0.02))
    assert model.components_.centre.tolist() == pytest.approx([15, 31, 46], abs=0.1)


def test_three_decays_are_counted_and_the_fastest_comes_first():
    t = np.geomspace(0.01, 100, 80)
    y = (50 * np.exp(-5 * t) + 20 * np.exp(-0.5 * t) + 5 * np.exp(-0.03 * t)) * (
        1 + noise(80, 0.01)
    )
    model = search(t, y)
    assert model.law_ == "3 exponential_decay"
    np.testing.assert_allclose(model.components_.half_life, np.log(2) / [5, 0.5, 0.03], rtol=0.06)


def test_a_seasonal_record_gets_a_trend_about_its_own_years_and_harmonics():
    year = 1990 + np.arange(240) / 12
    seasons = 3 * np.sin(2 * np.pi * year) + np.cos(4 * np.pi * year)
    model = search(year, 350 + 1.5 * (year - 1990) + seasons + noise(240, 0.3), "year")
    assert model.law_ == "line + 2 sine"
    assert model.components_.period.tolist() == pytest.approx([1, 0.5], rel=1e-3)
    assert 350 < model.constants_["intercept"] < 380


def test_a_period_far_shorter_than_the_usual_spacing_is_found():
    random = np.random.default_rng(2)
    days = random.choice(600, 60).repeat(2) + random.uniform(0, 0.2, 120)
    angle = 2 * np.pi * days / 0.3137
    model = search(days, 15 + 0.3 * np.sin(angle) + 0.1 * np.sin(2 * angle + 1) + noise(120, 0.03))
    assert model.law_ == "constant + 2 sine"
    assert model.constants_["period"] == pytest.approx(0.3137, rel=1e-5)


@pytest.mark.parametrize(
    ("law", "name", "curve"),
    [
        ("hockey_stick", "threshold", lambda x: 2 + 0.8 * np.maximum(x - 6.3, 0)),
        ("trilinear", "lag", lambda x: 2 + 0.8 * (np.clip(x, 6.3, 13) - 6.3)),
        ("broken_line", "breakpoint", lambda x: 0.9 * x - 1.4 * np.maximum(x - 6.3, 0)),
        ("line + jump", "breakpoint", lambda x: 0.2 * x + 2 * (x > 6.3)),
    ],
)
def test_a_break_comes_with_its_place_and_its_error(law, name, curve):
    x = np.linspace(0, 20, 80)
    model = search(x, curve(x) + noise(80, 0.08))
    assert model.law_ == law
    assert abs(model.constants_[name] - 6.3) < 3 * model.standard_errors_[name] < 0.4


def test_a_break_that_the_rows_do_not_place_has_few_digits():
    """With one row past it, any place in the gap fits as well, at a slope to match."""
    x = np.append(np.linspace(0, 10, 30), 14)
    y = 0.5 * x + 3 * np.maximum(x - 12, 0) + noise(31, 0.08)
    model = search(x, y, laws=["broken_line"])
    assert 10 <= model.constants_["breakpoint"] < 14
    assert all(value == float(f"{value:.4g}") for value in model.constants_.values())


def test_a_bred_formula_that_is_a_law_gets_its_name_and_constants():
    x = np.linspace(0.5, 9, 30)
    model = search(x, 2.7 * x**2)
    assert model.model_.chosen_fit.proposer != "catalogue"
    assert (model.law_, model.constants_) == ("power_law", {"factor": 2.7})
    assert (str(model.formula_), model.components_.exponent[0]) == ("2.7*x**2", 2)
    assert search(x, np.sin(x) / x).law_ is None


def test_the_columns_names_choose_among_equal_laws_and_change_no_curve():
    x = np.linspace(0.5, 9, 30)
    y = 2.7 * x / (1.3 + x) + noise(30, 0.01)
    plain, isotherm = search(x, y), search(x, y, "Pressure (bar)")
    assert (plain.law_, isotherm.law_) == ("michaelis_menten", "langmuir")
    np.testing.assert_allclose(
        isotherm.predict({"Pressure (bar)": x}), plain.predict({"x": x}), atol=3e-3
    )


def test_breeding_adds_to_a_law_what_it_lacks():
    x, z = np.random.default_rng(3).uniform(0.2, 6, (2, 150))
    y = 8.3 * (np.exp(-0.27 * x) - np.exp(-1.37 * x)) + 0.02 * z + noise(150, 0.002)
    model = search({"x": x, "z": z}, y, effort=0.05)
    assert model.model_.chosen_fit.rmse < 0.0025
    assert "bateman" in model.textbook_.law.tolist()


def test_laws_can_be_turned_off_narrowed_and_added():
    x = np.linspace(0.5, 9, 40)
    y = 6 * x / (4 + x**3) + noise(40, 0.002)
    without = search(x, y, laws=False)
    assert (without.law_, len(without.textbook_)) == (None, 0)
    assert {*search(x, y, laws=["ricker", "line"]).textbook_.law.dropna()} <= {"ricker", "line"}
    own = search(x, y, laws=["bend(x) = a*x/(b + x**3)"])
    assert (own.law_, own.constants_) == ("bend", pytest.approx({"a": 6, "b": 4}, rel=0.01))


def test_laws_keep_to_the_operators_the_size_and_the_nesting():
    x = np.linspace(0, 20, 60)
    y = 2 + 0.8 * np.maximum(x - 6.3, 0) + noise(60, 0.08)
    assert "max" not in "".join(search(x, y, operators=["+", "*", "/"]).front_.formula)
    assert "max" not in "".join(search(x, y, max_nesting=0).front_.formula)
    assert search(x, y, max_size=7).front_["size"].max() <= 7


@pytest.mark.parametrize(("kept", "seed"), [(0.0, 0), (0.7, 1), (0.9, 2), (0.95, 3)])
def test_ordered_noise_is_no_law_no_peak_and_no_break(kept, seed):
    y = 10 + lfilter([1], [1, -kept], noise(700, 1, seed))[200:]
    assert not search(np.arange(500.0), y).formula_.columns


@pytest.mark.parametrize("kept", [0.8, 0.9])
def test_a_wander_of_the_noise_is_told_from_a_law_on_top_of_it(kept):
    """A polynomial follows the noise closely, as invented peaks would."""
    t, found = np.arange(500.0), {0: [], 12: []}
    for seed, height in product(range(20), found):
        y = lfilter([1], [1, -kept], noise(700, 1, seed))[200:] + height * np.sin(t / 15)
        terms = np.c_[np.sin(t / 15), np.polynomial.legendre.legvander(t / 250 - 1, 8)]
        found[height].append(wander(y, y - terms @ np.linalg.lstsq(terms, y)[0], terms.shape[1]))
    known = [*filter(None, found[0])]
    assert len(known) >= 18 and not any(found[12])
    assert np.median(known) == pytest.approx((1 + kept) / (1 - kept), rel=0.2)


@pytest.mark.parametrize("power", [0.45, 0.88])
def test_a_power_is_no_dearer_than_an_intercept_that_bends_as_little(power):
    x = np.geomspace(3, 60, 24)
    model = search(x, 5 * x**power * (1 + noise(24, 0.03)))
    assert model.predict([[0.4], [360]]) == pytest.approx(
        5 * np.array([0.4, 360]) ** power, rel=0.2
    )


def test_a_missed_law_with_poles_is_said_to_be_missed():
    X = np.random.default_rng(0).uniform(1, 5, (500, 5))
    y = X[:, 0] / np.sin(X[:, 1] * X[:, 2] - X[:, 3] ** 2 * X[:, 4])
    with pytest.warns(MisfitWarning, match="explains little"):
        SymbolicRegressor(effort=0.02, operators=["+", "*"], random_state=0).fit(X, y)


def test_a_curve_that_nothing_explains_is_said_to_be_so_first():
    x = np.linspace(0, 1, 300)
    y = np.sin(40 * x**2) * np.sign(np.sin(9 * x)) + noise(300, 0.01)
    with pytest.warns(MisfitWarning, match="does not explain the rows"):
        model = search(x, y, operators=["+", "*"])
    from paratope.report.formula_summary import summarise
    from paratope.report.summary import unfolded

    headline = next(
        each for each in unfolded(summarise(model.model_).contents) if hasattr(each, "contents")
    )
    assert headline.contents[0].text == model.model_.misfit


def test_neighbours_show_the_noise_under_a_smooth_misfit():
    x = np.random.default_rng(4).uniform(0, 10, (2000, 1))
    residuals = np.sin(x[:, 0]) + noise(2000, 0.01)
    found = neighbourhood(residuals, x)
    assert residuals.std() / found.excess == pytest.approx(0.01, rel=0.1)
    assert found.largest_noise < residuals.std() / 3


@pytest.mark.parametrize("kept", [0.0, 0.9, 1.0])
def test_no_noise_up_to_a_random_walk_is_taken_for_misfit(kept):
    along = np.arange(400.0)[:, None]
    draws = (lfilter([1], [1, -kept], noise(400, 1, seed)) for seed in range(50))
    assert sum(neighbourhood(each, along).largest_noise < each.std() for each in draws) <= 5


def test_the_periodogram_peaks_where_scipys_does():
    t = np.arange(1024.0)
    y = np.sin(t / 3) + 0.5 * np.sin(t / 11) + noise(1024, 0.3)
    frequencies, power = welch(y, nperseg=1024, nfft=8192)
    first, second = strongest_periods(t, y, np.ones(1024), 2)
    assert 1 / first == pytest.approx(frequencies[power.argmax()], rel=3e-3)
    assert second == pytest.approx(22 * np.pi, rel=0.01)
