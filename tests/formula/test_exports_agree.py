"""Every export gives what `predict` gives: on gaps, outside each domain, and for any level."""

import datetime as dt
import itertools
import shutil
import subprocess

import exported
import ironcalc
import numpy as np
import pandas as pd
import pytest
import sympy
from commands import paratope
from scipy import special

from paratope import InputError, fit_formula
from paratope.formula.expression import Variable, call
from paratope.formula.formula import Formula
from paratope.formula.operators import OPERATORS
from paratope.formula.parse import parse

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
NAMES = ("a", "b", "c")
EDGES = [np.nan, -np.inf, -8.0, -1.0, -0.5, 0.0, 1 / 3, 1.0, 2.0, np.inf]


def alone(name):
    """The operator by itself, and every combination of edge cases for its operands."""
    arity = OPERATORS[name].arity
    choices = [EDGES] * arity if arity < 3 else [EDGES, [np.nan, 5.0], [np.nan, np.inf, 7.0]]
    rows = np.array([*itertools.product(*choices, *[[1.0]] * (3 - arity))])
    return Formula(call(name, *map(Variable, range(arity))), NAMES), rows


def predicted(formula, rows):
    values = formula(rows)
    return np.where(np.isfinite(values), values, np.nan)


def agree(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("name", OPERATORS)
def test_an_operator_at_the_edges(name, tmp_path):
    formula, rows = alone(name)
    expected = predicted(formula, rows)
    agree(exported.in_numpy(formula, rows), expected)
    if name == "voigt_profile":  # It needs the complex error function.
        for language in ("c", "excel"):
            with pytest.raises(InputError, match=f"which the {language} export lacks"):
                formula.export(language)
        return
    agree(exported.in_c([formula], rows, tmp_path)[0], expected)
    for values in exported.lambdified(formula, rows):  # SymPy keeps its infinities.
        agree(np.where(np.isfinite(values), values, np.nan), expected)
    # A sheet has no infinity, and has an empty cell or a text for NaN.
    rows = rows[~np.isinf(rows).any(axis=1)]
    expected = np.where(np.isnan(rows).any(axis=1), np.nan, predicted(formula, rows))
    for gap in (None, "n/a"):
        cells = np.where(np.isnan(rows), gap, rows.astype(object))
        agree(exported.in_excel(formula, cells), expected)


@pytest.mark.parametrize(
    "text",
    [
        "2*max(sqrt(a - 1), 1)",
        "min(3, log(a))",
        "sign(log(a))",
        "step(sqrt(a) - 1)",
        "where(log(a) > 0, 1, 2)",
        "where(a > 0, sqrt(a), 2)",
        "where(sqrt(a) < 1, 1, 2)",
        "a**(1/3) + (a - 1)**0.2",
        "1/a",
    ],
)
def test_no_operator_hides_an_operand_that_has_no_value(text, tmp_path):
    formula = Formula(parse(text, "a"), ("a",))
    rows = np.array([[-8.0], [-0.5], [0.5], [4.0]])
    expected = predicted(formula, rows)
    agree(exported.in_c([formula], rows, tmp_path)[0], expected)
    for values in (exported.in_numpy(formula, rows), exported.in_excel(formula, rows)):
        agree(values, expected)
    for values in exported.lambdified(formula, rows):
        agree(values, expected)


def test_c_has_no_value_where_a_fit_has_none(tmp_path):
    x = np.linspace(1, 5, 30)
    model = fit_formula("k*max(sqrt(x - 1), 1)", {"x": x}, 2 * np.maximum(np.sqrt(x - 1), 1))
    agree(exported.in_c([model.formula], np.array([[0.0], [5.0]]), tmp_path)[0], [np.nan, 4])


def test_nested_conditionals_stay_short_in_c(tmp_path):
    names = tuple(f"x{n}" for n in range(30))
    formula = Formula(parse(f"min({', '.join(names)})", names), names)
    rows = np.random.default_rng(0).normal(size=(3, 30))
    assert len(formula.export("c")) < 4000
    agree(exported.in_c([formula], rows, tmp_path)[0], rows.min(axis=1))


def by_level(levels):
    """A fit whose slopes are 1, 2, 3, ... for these levels."""
    X = pd.DataFrame({"g": pd.Series(levels * 4, dtype=object), "x": np.arange(4.0 * len(levels))})
    return fit_formula("k[g]*x", X, X.x * np.tile(np.arange(len(levels)) + 1, 4))


# The levels, then values as a caller or a sheet may hold them, each with its slope.
LEVELS = [
    (["1", "2", "2b"], {2: 2, "2": 2, 1.0: 1, "2b": 3, " 2b ": 3, 3: np.nan, "2*": np.nan}),
    (["A", 7, 8], {"A": 1, 7: 2, "7": 2, 8.0: 3, "?": np.nan}),
    (["007", "1.50", "x"], {"007": 1, 7: 1, 1.5: 2}),
    (["AA", "Aa", "a  a", "a a"], {"AA": 1, "Aa": 2, "a  a": 3, "a a": 4, "aa": np.nan}),
    (["(( é <0>", "None"], {"(( é <0>": 1, "None": 2}),
    (["No\u0308rd", "Süd"], {"Nörd": 1, "No\u0308rd": 1, "Su\u0308d": 2, "Sud": np.nan}),
    (["1_0", "2", "x"], {"1_0": 1, 10: np.nan, "0_2": np.nan}),
    (["true", "false", "maybe"], {True: 1, False: 2, "maybe": 3}),
    ([0, 2.5, -1], {0: 1, 2.5: 2, "2.5": 2, -1.0: 3, 1: np.nan, "other": np.nan}),
    ([False, True], {False: 1, True: 2}),
    ([False, True], {0: 1, 1: 2, 2: np.nan}),
]


@pytest.mark.parametrize(("levels", "slopes"), LEVELS)
def test_levels_of_every_type(levels, slopes):
    model, slopes = by_level(levels), slopes | {None: np.nan}
    given, expected = pd.Series([*slopes], dtype=object), 1.5 * np.array([*slopes.values()])
    agree(model.predict(pd.DataFrame({"g": given, "x": 1.5})), expected)
    exec(model.export("numpy"), scope := {})
    agree(scope["formula"](given, 1.5), expected)
    agree(exported.in_spreadsheet(model.export("excel"), [[g, 1.5] for g in slopes]), expected)


def test_text_levels_in_c(tmp_path):
    rows = np.array([[g, 2.0] for g in ("A", "7", 'é"*/', 'e\u0301"*/', "B", None)], dtype=object)
    found = exported.in_c([by_level(["A", 7, 'é"*/']).formula], rows, tmp_path)[0]
    agree(found, [2, 4, 6, 6, np.nan, np.nan])


def test_a_new_level_matters_only_where_its_constant_is_used(tmp_path):
    X = pd.DataFrame({"g": [1, 2] * 6, "x": np.arange(12.0) - 3})
    model = fit_formula("where(x > 0, k[g]*x, 1)", X, np.where(X.x > 0, X.g * X.x, 1))
    rows, expected = np.array([[9, -1.0], [9, 1.0], [2, 1.0]]), [1, np.nan, 2]
    agree(model.predict(rows), expected)
    agree(exported.in_c([model.formula], rows, tmp_path)[0], expected)
    for run in (exported.in_numpy, exported.in_excel):
        agree(run(model.formula, rows), expected)
    for values in exported.lambdified(model.formula, rows):
        agree(values, expected)


def test_a_level_too_long_for_excel_is_refused():
    with pytest.raises(InputError, match="255 characters"):
        by_level(["a", "b" * 256]).export("excel")


def test_a_workbook_serves_a_sheet_in_another_locale(tmp_path):
    x, saved, path = np.linspace(1, 5, 30), tmp_path / "m.json", tmp_path / "m.xlsx"
    X = {"=lot": np.tile(["p", 'q"'], 15), "x": x}
    fit_formula("k[`=lot`]*x**1.5/gamma(x - 1.5)**2", X, x**1.5 / special.gamma(x - 1.5) ** 2).save(
        saved
    )
    assert "--workbook" in paratope("export", saved, "--to", "excel").err
    command = ["export", saved, "--to", "excel", "--workbook", path]
    assert paratope(*command).status == 0
    sheet = ironcalc.load_from_xlsx(str(path), "de", "UTC")
    sheet.set_user_input(0, 2, 1, "p")
    sheet.set_user_input(0, 2, 2, "2,5")
    sheet.evaluate()
    assert [sheet.get_cell_value(0, 1, column) for column in (1, 2, 3)] == ["=lot", "x", "y"]
    assert sheet.get_cell_value(0, 2, 3) == pytest.approx(2.5**1.5)
    before, again = path.read_bytes(), paratope(*command)
    assert (again.status, path.read_bytes()) == (2, before)


def test_numpy_takes_dates_as_predict_does():
    days = pd.Series(pd.date_range("2024-03-01", periods=5, tz="UTC"), name="day")
    model = fit_formula("k*day + c", days, 2.0 * np.arange(5) + 1)
    exec(model.export("numpy"), scope := {})
    for given in (days, days.dt.tz_convert("Asia/Tokyo"), days.dt.date, np.arange(5)):
        agree(scope["formula"](given), model.predict(days))
    agree(scope["formula"]([dt.datetime(2024, 3, 2, 12), None]), [4, np.nan])


def test_conditions_stay_symbolic_in_sympy():
    expression = Formula(parse("step(a - 1)*where(a > 2, a, 3)", "a"), ("a",)).sympy()
    assert [expression.subs("a", value) for value in (0, 1, 2, 5)] == [0, 3, 3, 5]
    assert sympy.diff(expression, sympy.Symbol("a")).subs("a", 5) == 1


@pytest.mark.parametrize(
    ("name", "latex"),
    [
        ("CO₂", r"\text{CO} {}_{\text{2}}"),
        ("s⁻¹", r"\text{s} {}^{{-} \text{1}}"),
        ("T ℃", r"\text{T } {}^\circ \text{C}"),
        ("Gro\u0308ße", r"\text{Größe}"),
        ("x\u0304", r"\bar{\text{x}}"),
        ("温", r"\text{\ifdefined\Umathchar 温\else U+6E29\fi}"),
    ],
)
def test_unicode_in_latex(name, latex):
    assert Formula(Variable(0), (name,)).latex() == latex


def test_a_notebook_shows_any_script():
    assert r"\text{温度}" in Formula(Variable(0), ("温度",))._repr_latex_()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="It needs pdflatex.")
def test_latex_compiles_with_any_name_and_operator(tmp_path):
    codes = [*range(0x530), *range(0x1D00, 0x2320), *range(0xFF00, 0xFF60), 0x6E29, 0x1F321]
    names = ["".join(map(chr, codes[at : at + 8])) for at in range(0, len(codes), 8)]
    names += ["CO₂", "x²³", "a\u0304\u0307", "\u0301", "′′", "ẋ²", "x²\u0304"]
    formulas = [Formula(parse("a**2/a", "a"), (name,)) for name in names]
    formulas += [alone(name)[0] for name in OPERATORS]
    lines = [r"\documentclass{article}\usepackage{amsmath}\begin{document}"]
    lines += [rf"${formula.export('latex')}$\par" for formula in formulas]
    (tmp_path / "a.tex").write_text("\n".join([*lines, r"\end{document}"]), encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "a.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
    assert not [line for line in done.stdout.splitlines() if line.startswith("!")]
    assert done.returncode == 0
