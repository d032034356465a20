import re
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from browser import chromium
from commands import paratope
from matplotlib.figure import Figure

from paratope import SymbolicRegressor, fit_formula
from paratope.errors import InputError
from paratope.report.chart import Axis, Band, Chart, Curve, Dots
from paratope.report.formula_page import write_report
from paratope.report.formula_plots import (
    as_fitted,
    plot_fit,
    plot_front,
    plot_inputs,
    plot_residuals,
)
from paratope.report.svg import to_svg
from paratope.report.validation import cross_validated

NAME = r"""</math>"><script>document.title='x'</script> $\oops{$ & 温度"""
TARGET = '</title>"><img src=x onerror=alert(1)> $title ${'
X = np.linspace(1, 5, 60)
Y = 2.37 * X**2 + np.random.default_rng(0).normal(0, 0.3, 60)
TABLE = {"u": X, "v": np.random.default_rng(1).permutation(X)}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.pictures, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if dict(attributes).get("role") == "img":
            self.pictures.append(dict(attributes)["aria-label"])

    def handle_data(self, data):
        self.text += data.strip("\n")


@pytest.fixture
def report(tmp_path):
    def written(*arguments, **options):
        write_report(tmp_path / "page.html", *arguments, **options)
        return Page(tmp_path / "page.html")

    return written


@pytest.fixture(scope="module")
def hostile_report(tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    table = pd.DataFrame({NAME: X, TARGET: Y}).to_csv(index=False).encode()
    done = paratope("fit", "-", "--effort", 0.02, "--report", path, stdin=table)
    assert done.status == 0, done.err
    return path


@pytest.fixture(scope="module")
def models():
    """Three typed fits as one front, of which the last two are in doubt."""
    formulas = "a*u", "b*u**2", "c*u**2 + d*exp(3*u)"
    fits = [fit_formula(formula, {"u": X}, Y) for formula in formulas]
    entries = tuple(fit.chosen_fit for fit in fits)
    doubts = (entries[1], 0.7), (entries[2], 0.3)
    return replace(fits[1], fits=entries, chosen=1, contenders=doubts), fits


@pytest.fixture(scope="module")
def tab():
    with chromium() as browser:
        yield browser.new_page(viewport={"width": 360, "height": 700})


def test_the_page_has_every_part_and_keeps_names_as_text(hostile_report):
    page = Page(hostile_report)
    assert not {"script", "img"} & page.tags
    assert {"math", "msup"} <= page.tags
    assert page.text.count(NAME) >= 4
    assert page.pictures[0].startswith(f"{TARGET} against {NAME[:40]}")
    for part in (
        "standard error",
        "cross-validated RMSE",
        "each size",
        "predicted",
        "Noise: about",
    ):
        assert part in page.text
    assert not re.search("held.out", page.text, re.IGNORECASE)


def test_a_browser_keeps_names_as_text_and_loads_nothing(hostile_report, tab):
    requests = []
    tab.on("request", lambda request: requests.append(request.url))
    tab.goto(hostile_report.as_uri())
    assert tab.title() == f"A formula for {TARGET}"
    assert tab.locator("script, img").count() == 0
    assert TARGET in tab.locator(".chart:visible").first.text_content()
    assert requests == [hostile_report.as_uri()]
    assert tab.evaluate("document.documentElement.scrollWidth") == 360


def test_a_row_is_picked_by_key_and_by_click_and_is_printed(models, tab, tmp_path):
    model, fits = models
    write_report(tmp_path / "page.html", model, X, Y)
    tab.goto((tmp_path / "page.html").as_uri())

    def assert_shows(row):
        assert tab.locator("pre:visible").all_inner_texts() == [str(fits[row].rounded_formula)]
        assert tab.locator("dd:visible").first.inner_text() == f"{fits[row].chosen_fit.rmse:.4g}"
        constants = tab.locator(".constants td:first-child:visible").all_inner_texts()
        assert constants == list(fits[row].constants)
        assert tab.locator(".chart:visible").count() == 3
        return tab.locator(".chart:visible").first.inner_html()

    plots = {assert_shows(1)}
    tab.keyboard.press("Tab")
    tab.keyboard.press("ArrowRight")
    plots.add(assert_shows(2))
    tab.locator(".picks-0 td:last-child").click()
    plots.add(assert_shows(0))
    assert len(plots) == 3
    tab.get_by_title(repr(fits[2])).click()
    tab.emulate_media(media="print")
    assert_shows(2)
    assert not tab.locator(".picker").is_visible()
    tab.emulate_media(media="screen")


def test_formulas_in_doubt_are_listed_and_drawn_and_a_measurement_is_suggested(models, report):
    model, fits = models
    text = report(model, X, Y).text
    assert f"A70%1{fits[1].formula}" in text and f"B30%2{fits[2].formula}" in text
    assert "alternative B (30%)" in text
    assert f"Where to measure nextu = {model.suggested_rows(1)[0]['u']:g}" in text
    assert "measure next" not in report(fits[1], X, Y).text


def test_an_alternative_is_not_drawn_without_its_columns_nor_where_it_agrees():
    table = pd.DataFrame(TABLE)
    formulas = "a*u**2 + 0*v", "a*u**2 + 1e-9*v", "a*u**2 + 9*log(1 + v)"
    first, *others = (fit_formula(formula, table, Y) for formula in formulas)
    alone = fit_formula("a*u**2", table[["u"]], Y).chosen_fit
    doubts = (alone, 0.5), *((other.chosen_fit, 0.25) for other in others)
    model = replace(first, fits=(alone,), contenders=doubts)

    def labels(rows):
        return [line.get_label() for line in plot_fit(model, rows, Y, ax=Figure().subplots()).lines]

    assert labels(table)[1:] == ["formula", "alternative C (25%)"]
    assert labels(table[["u"]])[1:] == ["formula"]


def test_bounds_and_the_users_functions_are_shown(report):
    with pytest.warns(Warning, match="bound"):
        fit = fit_formula("a*bend(x)", X, Y, bounds={"a": (0, 2)}, functions={"bend(z)": "z**2"})
    text = report(fit, X, Y).text
    assert "at its upper bound" in text
    assert "bend(z)=z2" in text


def test_a_constant_is_drawn_against_the_inputs(report):
    table, noise = pd.DataFrame(TABLE), Y - 2.37 * X**2
    model = SymbolicRegressor(effort=0.01, max_size=3, random_state=0).fit(table, noise + 5).model_
    assert not model.select(0).formula.columns
    assert report(model.select(0), table, noise + 5).pictures[:2] == ["y against u", "y against v"]


def test_a_report_with_rows_that_were_held_out(report):
    fit = fit_formula("a*x**2", X[::2], Y[::2])
    text = report(fit, X[::2], Y[::2], held_out=(X[1::2], Y[1::2])).text
    shown = re.search(r"held-out RMSE([\d.]+)", text)
    assert float(shown[1]) == pytest.approx(np.sqrt(np.mean((fit.predict(X) - Y)[1::2] ** 2)), 1e-3)
    assert "cross-validated" not in text.lower()


def test_rows_that_a_resumed_search_has_seen_are_not_held_out(tmp_path):
    table = pd.DataFrame({"x": X, "y": Y}).to_csv(index=False).encode()

    def fit(*flags):
        common = "--effort", 0.01, "--checkpoint", tmp_path / "model.json", "--resume"
        return paratope("fit", "-", *common, *flags, stdin=table)

    for _ in range(2):
        assert "held-out RMSE" in fit("--holdout", 0.2).out
    for flags in (("--holdout", 0.4), ("--holdout", 0.2, "--seed", 1)):
        refused = fit(*flags)
        assert refused.status == 2 and "may have seen" in refused.err


def test_a_long_front_of_wide_formulas_stays_small(tmp_path):
    random = np.random.default_rng(0)
    inputs = random.uniform(1, 3, (2000, 30))
    target = inputs.sum(axis=1) + random.normal(size=2000)
    fit = fit_formula(f"a*({'+'.join(f'x{n}' for n in range(30))})", inputs, target)
    write_report(tmp_path / "page.html", replace(fit, fits=fit.fits * 10), inputs, target)
    assert (tmp_path / "page.html").stat().st_size < 1.5e6


def test_partial_residuals_of_a_sum_are_the_textbook_ones():
    target = Y + 3 * TABLE["v"]
    fit = fit_formula("a*u**2 + b*v", TABLE, target)
    along_u, along_v = plot_inputs(fit, TABLE, target, ax=Figure().subplots(2))
    (dots, curve), (a, b) = along_u.lines, fit.constants.values()
    held = (curve.get_ydata() - a * curve.get_xdata() ** 2) / b
    assert np.ptp(held) < 1e-9 and abs(held[0] - np.median(X)) < 0.5
    np.testing.assert_allclose(dots.get_ydata().astype(float), target - b * (TABLE["v"] - held[0]))
    assert along_u.get_xlim() == pytest.approx((0.2, 5.8))
    assert (along_v.get_xlabel(), along_v.get_xscale()) == ("v", "linear")
    with pytest.raises(InputError, match="2 inputs"):
        plot_inputs(fit, TABLE, target, ax=Figure().subplots())


def test_a_power_law_gets_log_axes_and_keeps_its_relative_residuals():
    table = {name: 10**values for name, values in TABLE.items()}
    target = table["u"] / table["v"] ** 0.5 * np.random.default_rng(2).lognormal(0, 0.2, 60)
    fit = fit_formula("a*u/sqrt(v)", table, target, loss="auto")
    (ax,) = plot_inputs(fit, table, target, ax=Figure().subplots(), inputs="v")
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "log")
    dots, curve = ax.lines
    ratios = dots.get_ydata().astype(float) / np.interp(table["v"], *curve.get_data())
    np.testing.assert_allclose(ratios, target / fit.predict(table), rtol=1e-3)


def test_the_held_inputs_are_a_row_at_which_the_formula_has_a_value():
    target = 1 / (TABLE["u"] - X[::-1])
    table = {"u": X, "v": X[::-1]}  # whose medians are the same
    ax = plot_inputs(
        fit_formula("a/(u - v)", table, target), table, target, ax=Figure().subplots(2)
    )
    assert np.isfinite(ax[0].lines[0].get_ydata().astype(float)).sum() >= 59


@pytest.mark.parametrize(
    ("low", "high", "is_log"),
    [
        (-3, 7, False),
        (0, 3e-90, False),
        (1.7e9, 1.7e9 + 5, False),
        (2, 9, True),
        (1e-9, 1e40, True),
    ],
)
def test_svg_ticks_say_where_they_are(low, high, is_log):
    axis = Axis("x", low, high, is_log)
    svg = ElementTree.fromstring(to_svg(Chart(axis, axis, [])))
    *ticks, title, _ = svg.findall("text")
    start, width = float(title.text.partition("− ")[2] or 0), int(svg[0].get("width"))
    values = np.array([float(tick.text.replace("−", "-")) + start for tick in ticks])
    scale = np.log if is_log else np.array
    expected = (scale(values) - scale(low)) / (scale(high) - scale(low)) * width
    assert len(ticks) >= 3
    np.testing.assert_allclose([int(tick.get("x")) for tick in ticks], expected, atol=1.01)


def test_svg_marks_break_where_they_have_no_value():
    x, y, axis = np.arange(5.0), np.array([0, 1, np.nan, 3, 4]), Axis("", 0, 4)
    marks = [Band(x, y - np.inf, y + 1), Dots(x, y), Curve(x, y)]
    area = ElementTree.fromstring(to_svg(Chart(axis, axis, marks)))[0]
    band, dots, line = (path.get("d") for path in area)
    assert (band.count("M"), dots.count("M"), line.count("M")) == (2, 4, 2)
    assert line.startswith(f"M0 {area.get('height')}L") and line.endswith(f"L{area.get('width')} 0")


def test_cross_validation_exposes_too_many_constants():
    fit = fit_formula("+".join(f"c{n}*x**{n}" for n in range(7)), X[::5], Y[::5])
    assert (
        cross_validated(fit, fit.chosen_fit, as_fitted(fit, X[::5], Y[::5])[1]).rmse
        > 2 * fit.chosen_fit.rmse
    )


def test_plots_from_python_show_the_data():
    model = SymbolicRegressor(effort=0.02, random_state=0).fit(X[:, None], Y)
    first, second, third = Figure().subplots(3)
    plot_fit(model, X, Y, ax=first)
    np.testing.assert_array_equal(first.lines[0].get_ydata(), Y)
    np.testing.assert_allclose(
        first.lines[1].get_ydata(), model.predict(first.lines[1].get_xdata()[:, None])
    )
    plot_residuals(model, X, Y, sigma=0.3, ax=second)
    np.testing.assert_allclose(
        second.lines[0].get_ydata().astype(float), (Y - model.predict(X[:, None])) / 0.3
    )
    plot_front(model, X, Y, ax=third)
    np.testing.assert_array_equal(third.lines[0].get_xdata(), model.front_["size"])


@pytest.mark.parametrize("lots", [["A", "B", "C"], [3, 5, 9]])
def test_a_model_with_level_constants_from_python(lots, tmp_path):
    table = {"lot": np.repeat(lots, 10), "t": np.tile(np.linspace(1, 4, 10), 3)}
    y = np.repeat([2, 3.5, 5], 10) * table["t"] + np.random.default_rng(0).normal(0, 0.05, 30)
    searched = SymbolicRegressor(effort=0.003, categorical=["lot"], random_state=0).fit(table, y)
    for model in (fit_formula("a[lot]*t", table, y), searched):
        for held_out in (None, ({"lot": [lots[0], lots[2], 77], "t": [1, 2, 3]}, [2, 10, 1])):
            write_report(tmp_path / "lots.html", model, table, y, held_out=held_out)
            assert "[lot]" in Page(tmp_path / "lots.html").text
        legend = plot_fit(model, table, y, ax=Figure().subplots()).get_legend()
        assert str(lots[2]) in " ".join(text.get_text() for text in legend.get_texts())
        for plot in (plot_inputs, plot_residuals, plot_front):
            assert plot(model, table, y)
