"""Equations with the target on both sides, against SciPy's root finder."""

import json
import pickle

import exported
import numpy as np
import pandas as pd
import pytest
import sympy
from commands import paratope
from scipy.optimize import brentq, curve_fit

from paratope import InputError, SymbolicRegressor, fit_formula, load

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
DIODE, VOLTS = "i = i0*(exp((v - r*i)/vt) - 1)", np.linspace(0.3, 1, 30)


def roots(excess, low, high, *columns):
    return np.array(
        [brentq(excess, low, high, row, xtol=1e-16) for row in zip(*columns, strict=True)]
    )


def current(v, log_i0, r, vt):
    return roots(lambda i, v: i - np.exp(log_i0) * np.expm1((v - r * i) / vt), -0.1, 1, v)


def noise(size, count=30):
    return np.random.default_rng(0).normal(0, size, count)


AMPS = current(VOLTS, np.log(1e-9), 2, 0.04) + noise(5e-4)


@pytest.fixture(scope="module")
def diode():
    return fit_formula(DIODE, {"v": VOLTS}, AMPS)


def test_constants_and_errors_are_scipys(diode):
    values, covariance = curve_fit(current, VOLTS, AMPS, [-21, 2, 0.04], xtol=1e-13, ftol=1e-13)
    errors = np.sqrt(np.diag(covariance)) * [i0 := np.exp(values[0]), 1, 1]
    assert [*diode.constants.values()] == pytest.approx([i0, *values[1:]], rel=1e-4)
    assert [*diode.standard_errors.values()] == pytest.approx(errors, rel=1e-3)
    assert repr(diode).startswith("i = ") and str(diode.template) == DIODE[4:]


T, STRESS = np.linspace(300, 600, 30), np.linspace(0, 320, 30)
VOLUME = np.random.default_rng(1).uniform(0.3, 3, 30)
LAWS = {  # the inputs, the target, its noise, and the constants
    "stress = E*(strain - (stress/K)**n)": (
        {"strain": STRESS / 69_000 + (STRESS / 450) ** 12},
        STRESS,
        0.3,
        {"E": 69_000, "K": 450, "n": 12},
    ),
    # These have a further, unstable solution: no moment, and a volume between gas and liquid.
    "M = Ms*tanh(M/Ms*Tc/T)": (
        {"T": T},
        55 * roots(lambda m, t: m - np.tanh(m * 631 / t), 1e-3, 2, T),
        0.1,
        {"Ms": 55, "Tc": 631},
    ),
    "V = 0.08314*T/(P + a/V**2) + b": (
        {"T": T - 30, "P": 0.08314 * (T - 30) / (VOLUME - 0.0427) - 3.64 / VOLUME**2},
        VOLUME,
        1e-4,
        {"a": 3.64, "b": 0.0427},
    ),
}


@pytest.mark.parametrize("equation", LAWS)
def test_no_starting_values_are_needed(equation, tmp_path):
    X, y, size, truth = LAWS[equation]
    model = fit_formula(equation, X, y + noise(size))
    assert model.constants == pytest.approx(truth, rel=0.03)
    rows = np.column_stack([X[name] for name in model.formula.names])
    rows = np.vstack([rows, 3 * rows[-1], np.full(len(X), np.nan)])
    expected = model.formula(rows)
    np.testing.assert_allclose(exported.in_numpy(model.formula, rows), expected, 1e-9, 1e-12)
    np.testing.assert_allclose(
        exported.in_c([model.formula], rows, tmp_path)[0], expected, 1e-9, 1e-12
    )


def test_a_saved_equation_answers_questions(diode, tmp_path):
    diode.save(tmp_path / "diode.json")
    again = pickle.loads(pickle.dumps(load(tmp_path / "diode.json")))
    i0, r, vt = again.constants.values()
    np.testing.assert_allclose(again.predict({"v": VOLTS}), current(VOLTS, np.log(i0), r, vt), 1e-9)
    assert again.invert([0.1]).value[0] == pytest.approx(vt * np.log1p(0.1 / i0) + 0.1 * r)
    low, high = again.confidence_intervals().loc["r", ["low", "high"]]
    reach = 2.052 * again.standard_errors["r"]  # Student's t, as the profile is nearly a parabola
    assert [r - low, high - r] == pytest.approx([reach, reach], rel=0.05)
    assert again.checks.passed.all()
    equation = again.formula.sympy()
    assert equation.lhs == sympy.Symbol("i") and equation.lhs in equation.rhs.free_symbols
    with pytest.raises(InputError, match="cannot solve an implicit equation"):
        again.export("excel")


@pytest.mark.parametrize("damage", [{"brackets": []}, {"brackets": [[0.0]]}, {"equals": ["+"]}])
def test_a_damaged_equation_is_refused(diode, damage, tmp_path):
    diode.save(path := tmp_path / "diode.json")
    document = json.loads(path.read_text())
    document["content"]["front"][0]["nodes"][0] |= damage
    path.write_text(json.dumps(document))
    with pytest.raises(InputError):
        load(path)


def test_groups_units_and_a_table_that_holds_the_target():
    amps = np.r_[AMPS, current(VOLTS, np.log(1e-9), 5, 0.04) + noise(5e-4)[::-1]]
    table = pd.DataFrame({"v": np.tile(VOLTS, 2), "lot": np.repeat(["a", "b"], 30), "i": amps})
    units = {"v": "V", "i": "A"}
    model = fit_formula(DIODE.replace("r*", "r[lot]*"), table, table.i, units=units)
    assert model.level_constants.value.tolist() == pytest.approx([2, 5], rel=0.05)
    assert model.constant_units == {"i0": "A", "vt": "V", "r": "V/A"}
    exec(model.export("numpy"), scope := {})
    np.testing.assert_allclose(scope["formula"](table.v, table.lot), model.predict(table), 1e-9)


def test_on_the_command_line(diode, tmp_path):
    pd.DataFrame({"i (A)": AMPS, "v": VOLTS}).to_csv(path := tmp_path / "iv.csv", index=False)
    outputs = "--save", tmp_path / "iv.json", "--report", tmp_path / "iv.html", "--json"
    found = paratope("fit", path, "--formula", DIODE, *outputs).json
    assert found["constants"] == pytest.approx(diode.constants, rel=1e-4)
    assert paratope("predict", tmp_path / "iv.json", path, "--interval", 0.9).status == 0


@pytest.mark.parametrize("sign", [1, -1])
def test_the_branch_is_that_of_the_measurements(sign):
    y = sign * np.linspace(0.2, 3, 30)
    X = {"x": y**2 / 2}
    assert fit_formula("y = y**2 + y - a*x", X, y).predict(X) == pytest.approx(y)
    y[3] *= -1
    with pytest.warns(RuntimeWarning, match="in 1 row another lies nearer"):
        fit_formula("y = y**2 + y - a*x", X, y)


def test_a_pole_is_no_solution(tmp_path):
    x, rows = np.linspace(1, 2, 12), np.array([[-1.5], [0.0]])
    formula = fit_formula("y = y + a/y - x", {"x": x}, 3 / x).formula
    in_c = exported.in_c([formula], rows, tmp_path)[0]
    for values in (formula(rows), exported.in_numpy(formula, rows), in_c):
        assert values == pytest.approx([-2, np.nan], nan_ok=True)


def test_what_cannot_be_solved_is_refused():
    with pytest.raises(InputError, match="must stand alone before ="):
        fit_formula("log(i) = a*v - i", {"v": VOLTS}, AMPS)
    with pytest.raises(InputError, match="Shapes cannot be proved"):
        fit_formula(DIODE, {"v": VOLTS}, AMPS, increasing=["v"])
    with pytest.raises(InputError, match="typed in full"):
        SymbolicRegressor(template="i = f(v - 2*i)").fit({"v": VOLTS}, AMPS)
