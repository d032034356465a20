"""Faults that users of similar tools report, each with one small input."""

import subprocess
import sys

import exported
import numpy as np
import pandas as pd
import pytest
import sympy
from commands import PROGRAM, paratope

from paratope import InputError, SymbolicRegressor, load


def fit(X, y, effort=0.5, **options):
    """An exact law ends the search early, so only noisy cases need a small effort."""
    return SymbolicRegressor(effort=effort, random_state=0, **options).fit(X, y)


def uniform(low, high, rows, names, seed=0):
    values = np.random.default_rng(seed).uniform(low, high, (rows, len(names)))
    return pd.DataFrame(values, columns=list(names))


def noise(rows, seed=1):
    return np.random.default_rng(seed).normal(size=rows)


def test_the_text_and_every_export_are_the_model(tmp_path):
    X = uniform(999, 1001, 100, "x")
    y = 3 * (X.x - 1000.25) ** 2
    model = fit(X, y)
    formula, rows, tolerance = model.formula_, X.to_numpy()[:10], 1e-9 * np.ptp(y)
    predicted = model.predict(X)
    np.testing.assert_allclose(predicted, y, rtol=0, atol=1e-6 * np.ptp(y))
    assert len(str(formula)) < 50
    runs = exported.in_python, exported.in_numpy, exported.in_sympy, exported.in_excel
    for run in (*runs, lambda formula, rows: exported.in_c([formula], rows, tmp_path)[0]):
        np.testing.assert_allclose(run(formula, rows), predicted[:10], rtol=0, atol=tolerance)


def test_division_near_zero_is_plain():
    X = uniform(1e-5, 5e-4, 100, "x")
    assert fit(X, 2 / X.x).predict({"x": [1e-12, -4]}) == pytest.approx([2e12, -0.5])


def test_negative_inputs_get_plain_mathematics():
    X = uniform(-3, 3, 100, "ab")
    model = fit(X, np.sqrt(X.a.abs()) + np.log(X.b.abs()), effort=0.03)
    for row in range(len(model.front_)):
        by_numpy = exported.in_python(model.select(row).formula_, X.to_numpy())
        assert np.isfinite(by_numpy).all()
        np.testing.assert_allclose(model.predict(X), by_numpy, rtol=1e-12)


@pytest.mark.parametrize("scale", [1e-30, 0.01, 1e20])
def test_any_scale_gives_the_same_formula(scale):
    X = uniform(1, 5, 100, "abc")
    found = sympy.Poly(
        fit(X, scale * (2.5 * X.a * X.b + X.c)).formula_.sympy(), *sympy.symbols("a b c")
    )
    terms = {powers: float(weight) / scale for powers, weight in found.terms()}
    assert terms == pytest.approx({(1, 1, 0): 2.5, (0, 0, 1): 1}, rel=1e-12)


def test_names_survive_printing_export_saving_and_loading(tmp_path):
    names = ["E", "I", "S", "N", "lambda", "gamma", "flow rate", "RH %", "T (°C)", "µ"]
    X = uniform(1, 2, 200, names)
    fit(X, X.prod(axis=1)).save(tmp_path / "model.json")
    formula = load(tmp_path / "model.json").formula_
    assert all(name in str(formula) for name in names)
    assert formula.sympy().free_symbols == set(map(sympy.Symbol, names))
    rows = X.to_numpy()[:3]
    for run in (exported.in_numpy, exported.in_sympy, exported.in_excel):
        np.testing.assert_allclose(run(formula, rows), rows.prod(axis=1))
    assert all(name in formula.export(code) for name in names for code in ("c", "numpy"))


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_columns_are_matched_by_name():
    X = uniform(1, 5, 100, ["t", "T", "c"])
    model = fit(X, X["t"] / X["T"])
    expected = model.predict(X)
    frozen = X.to_numpy(copy=True)
    frozen.flags.writeable = False
    for other in (X[["c", "T", "t"]], X.assign(note="text"), X[["T", "t"]], frozen):
        np.testing.assert_array_equal(model.predict(other), expected)
    with pytest.raises(InputError, match="no column 'T'"):
        model.predict(X[["t", "c"]])
    with pytest.raises(ValueError, match="expecting 3 features"):
        model.predict(frozen[:, :2])


def test_a_constant_target():
    assert str(fit(uniform(0, 1, 50, "ab"), np.full(50, 4.2)).formula_) == "4.2"


def test_a_constant_column_and_two_equal_columns():
    X = uniform(1, 5, 50, "a").assign(same=lambda X: X.a, flat=7.0)
    model = fit(X, 3 * X.a + 1)
    assert model.formula_.size <= 5
    np.testing.assert_allclose(model.predict(X), 3 * X.a + 1)


def test_three_rows_support_few_constants():
    model = fit(uniform(1, 5, 3, "ab"), [0.731, 2.113, 1.297], effort=0.03)
    assert all(len(fit.template.values) < 3 for fit in model.model_.fits)


def test_outside_the_domain_there_is_no_invented_number():
    X = uniform(2, 9, 100, "x")
    model = fit(X, np.sqrt(X.x - 1))
    with pytest.warns(RuntimeWarning, match="no value in row 1"):
        np.testing.assert_allclose(model.predict({"x": [5, 0]}), [2, np.nan])


def test_a_dozen_noisy_rows_with_decoys_give_a_line():
    X = uniform(0, 5, 12, "xabcd")
    found = fit(X, 2 * X.x + 1 + 0.3 * noise(12), effort=0.06).formula_
    assert found.variables == ["x"]
    assert sympy.Poly(found.sympy(), sympy.Symbol("x")).degree() == 1


def test_pure_noise_gives_a_constant():
    assert fit(uniform(0, 5, 100, "abc"), noise(100), effort=0.03).formula_.variables == []


def test_all_seven_terms_of_a_sum():
    X = uniform(-1, 1, 2300, "abcdefg")
    y = 3 + X @ np.arange(1, 8) + 0.1 * noise(2300)
    model = fit(X[:300], y[:300], effort=0.03)
    design = X.assign(one=1.0).to_numpy()
    least_squares = design @ np.linalg.lstsq(design[:300], y[:300])[0]
    ours, best = (np.linalg.norm((p - y)[300:]) for p in (model.predict(X), least_squares))
    assert len(model.formula_.variables) == 7
    assert ours < 1.05 * best


def test_one_seed_gives_one_formula_in_fresh_processes_and_on_any_threads(tmp_path):
    X = uniform(-2, 2, 200, "abc")
    y = np.sin(3 * X.a * X.b) + np.exp(X.c) + 0.1 * noise(200)
    X.assign(y=y).to_csv(tmp_path / "table.csv", index=False)
    command = [PROGRAM, "fit", tmp_path / "table.csv", "--effort", "0.02", "--jobs"]
    one, four = (subprocess.check_output([*command, jobs], text=True) for jobs in "14")
    assert one == four
    assert f"y = {fit(X, y, effort=0.02).formula_}\n" in one


def test_going_on_from_a_saved_model_is_never_worse(tmp_path):
    X = uniform(-2, 2, 200, "abc")
    y = np.sin(3 * X.a * X.b) + np.exp(X.c) + 0.1 * noise(200)
    saved = fit(X, y, effort=0.03)
    saved.save(tmp_path / "model.json")
    again = load(tmp_path / "model.json").set_params(warm_start=True, effort=0.001, random_state=1)
    front = again.fit(X, y).front_
    for size, error in zip(saved.front_["size"], saved.front_.error, strict=True):
        assert front.error[front["size"] <= size].min() <= error * (1 + 1e-9)


def test_a_fit_needs_nothing_of_sympy(monkeypatch):
    monkeypatch.setitem(sys.modules, "sympy", None)
    X = uniform(1, 5, 50, "ab")
    model = fit(X, X.a / X.b)
    assert (str(model.formula_), model.formula_.latex()) == ("a/b", r"\frac{a}{b}")
    np.testing.assert_allclose(model.predict(X), X.a / X.b)
    with pytest.raises(ImportError):
        model.formula_.sympy()


def test_cells_with_no_number():
    table = "x,y\n1,n/a\n#DIV/0!,2\n3,\n" + "".join(f"{x},{2 * x}\n" for x in range(1, 20))
    done = paratope("fit", "-", "--json", stdin=table.encode())
    assert (done.json["formula"], done.json["rows"]) == ("2*x", 19)
    assert all(part in done.err for part in ("3 rows", "'n/a'", "'#DIV/0!'", "nothing in 'y'"))
    with pytest.raises(ValueError, match="NaN"):
        fit([[1.0], [np.nan]], [1, 2])
