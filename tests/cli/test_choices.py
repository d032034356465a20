"""Leaving lines out, selecting a named law, and predicting at a point."""

import numpy as np
import pandas as pd
import pytest
from commands import paratope
from scipy import stats

from paratope import InputError, fit_formula, load, read_table
from paratope.laws.rewriting import with_constants_set
from paratope.laws.typed import parse_with_laws

X = np.arange(1.0, 13.0)
Y = (9 * X / (2 + X) + np.random.default_rng(0).normal(0, 0.05, 12)).round(3)


@pytest.fixture
def table(tmp_path):
    """With wild values on the lines 4 and 9."""
    spoiled = Y + 50 * np.isin(np.arange(12), [1, 6])
    path = tmp_path / "table.csv"
    path.write_text(
        "A title\nx,y\n" + "".join(f"{x},{y}\n" for x, y in zip(X, spoiled, strict=True))
    )
    return path


def test_excluded_lines_are_not_fitted_and_are_named_everywhere(table, tmp_path):
    model, report = tmp_path / "model.json", tmp_path / "report.html"
    fit = ("fit", table, "--formula", "a*x + b", "--exclude", "9, 4")
    done = paratope(*fit, "--save", model, "--report", report)
    line = stats.linregress(np.delete(X, [1, 6]), np.delete(Y, [1, 6]))
    assert load(model).constants == pytest.approx({"a": line.slope, "b": line.intercept})
    assert "lines 4, 9, on request" in done.err
    exports = (
        paratope("export", model, "--to", to).out
        for to in ("latex", "sympy", "numpy", "c", "excel")
    )
    for text in (
        done.out,
        paratope("show", model).out,
        report.read_text(),
        load(model)._repr_html_(),
        *exports,
    ):
        assert "Fitted without lines 4, 9 of the file." in text
    exec(load(model).export("numpy"), program := {})
    assert program["formula"](2.0) == pytest.approx(2 * line.slope + line.intercept)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("2", "Line 2 is none"),
        ("4-6", "numbers of lines"),
        (",".join(map(str, range(3, 15))), "Every row"),
    ],
)
def test_lines_that_cannot_be_excluded_are_refused(table, lines, cause):
    done = paratope("fit", table, "--formula", "a*x", "--exclude", lines)
    assert done.status == 2 and cause in done.err


def test_a_prediction_has_the_textbook_interval(table):
    import statsmodels.api as sm

    fit = ("fit", table, "--formula", "a*x + b", "--exclude", "4,9", "--json")
    inside, beyond = paratope(*fit, "--predict", "x=5.5", "--predict", "X=40").json["predictions"]
    line = sm.OLS(np.delete(Y, [1, 6]), sm.add_constant(np.delete(X, [1, 6]))).fit()
    expected = line.get_prediction([[1, 5.5]]).summary_frame().iloc[0]
    assert inside["value"] == pytest.approx(expected["mean"])
    assert inside["high"] - inside["low"] == pytest.approx(
        expected.obs_ci_upper - expected.obs_ci_lower, rel=0.1
    )
    assert not inside["note"] and "outside the fitted range" in beyond["note"]
    assert "must be a number" in paratope(*fit, "--predict", "x=much").err


def test_a_named_law_is_selected_by_its_name(table, tmp_path):
    model = tmp_path / "model.json"
    search = ("fit", table, "--exclude", "4,9", "--effort", 0.1, "--save", model)
    refused = paratope(*search, "--select", "none_such")
    assert refused.status == 2 and "best named laws" in refused.err
    found = load(model)  # A search is not lost to a slip.
    law = next(name for name in found.textbook_.law if name and name != found.law_)
    assert paratope("show", model, "--select", law.upper(), "--json").json["law"] == law
    assert found.select(law).law_ == law and found.front_["size"].is_monotonic_increasing


def test_a_file_becomes_a_data_frame(tmp_path):
    (path := tmp_path / "log.txt").write_text(
        "Run 7\nday;lot;note;yield\n"
        "13.01.2024;1;fine;50%\n14.01.2024;2;;12,5%\n15.01.2024;1;wet;n/a\n"
    )
    expected = {
        "day": pd.to_datetime(["2024-01-13", "2024-01-14", "2024-01-15"]).as_unit("us"),
        "lot": pd.Categorical([1, 2, 1]),
        "note": ["fine", None, "wet"],
        "yield": [0.5, 0.125, np.nan],
    }
    index = pd.Index([3, 4, 5], name="line")
    pd.testing.assert_frame_equal(
        read_table(path, categorical=["Lot"]), pd.DataFrame(expected, index)
    )
    path.write_text("x,y,\n1,2,\n2,5,\nsensor off\n3,7,\n4,9,\n")
    with pytest.warns(UserWarning, match="1 with text, line 4"):
        assert read_table(path).to_dict("list") == {"x": [1, 2, 3, 4], "y": [2, 5, 7, 9]}
        assert [*read_table(path, columns=["Y"])] == ["y"]
    with pytest.raises(InputError, match="decimal must be"):
        read_table(path, decimal="comma")


@pytest.mark.parametrize(
    ("text", "values", "expected"),
    [
        ("y = a*exp(-a*x) + b", {"a": "-2"}, "y = (-2)*exp(-(-2)*x) + b"),
        (
            "gaussian(x) + Gaussian(log(x))",
            {"centre2": "3"},
            "gaussian(x) + Gaussian(log(x), centre=3)",
        ),
        ("hill(x, top=top) + c", {"top": "1", "slope": "2"}, "hill(x, top=1, slope=2) + c"),
        ("slope*line(x)", {"slope": "2", "slope1": "3"}, "2*line(x, slope=3)"),
    ],
)
def test_constants_are_set_as_their_user_would_type_it(text, values, expected):
    form = parse_with_laws(text, ["x"], (), lambda name: False, ())
    assert with_constants_set(text, form, ["x"], values) == expected


def test_a_notebook_shows_the_formula_its_plot_and_its_constants():
    html = fit_formula("a*`<i>`/(b + `<i>`)", {"<i>": X}, Y)._repr_html_()
    assert all(
        part in html for part in ("<mfrac>", '<svg class="chart"', "± standard error", "&lt;i&gt;")
    )
    assert "<i>" not in html and "<script" not in html
