"""More functions, the user's own, and bounds on constants, from the table to the saved file."""

import numpy as np
import pandas as pd
import pytest
from commands import paratope
from scipy import optimize, special

from paratope import InputError, SymbolicRegressor, fit_formula, load
from paratope.compilation import on_compiling
from paratope.discovery.loop import compile_kernels
from paratope.problem.settings import DEFAULT_OPERATORS

X = pd.DataFrame(np.random.default_rng(0).uniform(-3, 3, (200, 2)), columns=["a", "b"])
NOISE = np.random.default_rng(1).normal(0, 0.02, 200)
GATE = {"gate(z)": "1/(1 + exp(-z))"}


@pytest.mark.parametrize(
    ("operator", "law"),
    [
        ("max", 2.5 * np.maximum(X.a, 0.7) + X.b),
        ("min", np.minimum(X.a, X.b**2)),
        ("erf", 1.5 * special.erf(0.8 * X.a) * X.b),
        ("sign", np.sign(X.a) * X.b**2),
        ("step", 2.5 * (X.a >= 1.2) + X.b),
        ("lgamma", special.gammaln(X.a + 4) + X.b),
        ("atan2", np.arctan2(X.a, X.b)),
        ("where", np.where(X.a > 0.5, X.b**2, 1.5 * X.b)),
    ],
)
def test_a_function_on_request_is_found(operator, law):
    model = SymbolicRegressor(operators=["+", "-", "*", "/", "**", operator], random_state=0)
    assert f"{operator}(" in str(model.fit(X, law).formula_)
    assert model.formula_.size <= 14
    np.testing.assert_allclose(model.predict(X), law, atol=1e-8)


def test_a_users_function_is_searched_saved_and_resumed_without_compiling(tmp_path):
    compile_kernels()
    y = 3.5 * special.expit(2 * X.a - X.b)
    model = SymbolicRegressor(operators=["+", "*", "gate"], functions=GATE, random_state=0)
    with on_compiling(lambda: pytest.fail("It compiled.")):
        assert str(model.fit(X, y).formula_) == "3.5*gate(2*a - b)"
    model.save(tmp_path / "m.json")
    again = load(tmp_path / "m.json")
    np.testing.assert_allclose(again.predict(X), y)
    assert str(again.set_params(warm_start=True).fit(X, y).formula_) == "3.5*gate(2*a - b)"
    again.set_params(functions=None, operators=DEFAULT_OPERATORS)
    np.testing.assert_allclose(again.fit(X, y).predict(X), y)


def test_a_function_that_the_search_cannot_run_is_refused():
    with pytest.raises(InputError, match="not 'ring'"):
        SymbolicRegressor(functions={"ring(r)": "j0(r)**2"}).fit(X, X.a)
    with pytest.raises(InputError, match="at most 3 parameters"):
        SymbolicRegressor(functions={"f(p, q, r, s)": "p*q + r*s"}).fit(X, X.a)


def test_typed_jumps_and_bessel_functions_find_their_optimum():
    fit = fit_formula("h*step(a - t0) + k", X, 2 * (X.a >= 1.2) + 0.5 + NOISE)
    assert X.a[X.a < 1.2].max() < fit.constants["t0"] <= X.a[X.a >= 1.2].min()
    assert fit.constants["h"] == pytest.approx(2, abs=0.02)
    fit = fit_formula("h*j0(k*a)", X, 1.5 * special.j0(2.2 * X.a))
    assert np.abs([*fit.constants.values()]) == pytest.approx([1.5, 2.2])


def test_bounds_agree_with_scipy_and_say_when_one_is_reached(tmp_path):
    y = 2 * np.exp(0.5 * X.a) - 0.3 + NOISE
    with pytest.warns(UserWarning, match="'c' has reached its bound, 0,"):
        fit = fit_formula("h*exp(k*a) + c", X, y, bounds={"c": (0, None), "k": (0, 2)})
    expected = optimize.curve_fit(lambda a, h, k: h * np.exp(k * a), X.a, y)[0]
    assert [*fit.constants.values()] == pytest.approx([*expected, 0], rel=1e-6, abs=0)
    fit.save(tmp_path / "m.json")
    assert load(tmp_path / "m.json").at_bounds == ["c"]
    inside = fit_formula("h*exp(k*a) + c", X, y, bounds={"c": (-1, 1)})
    assert inside.constants == pytest.approx(fit_formula("h*exp(k*a) + c", X, y).constants)
    assert inside.at_bounds == []


def test_bounds_pick_one_of_several_optima():
    y = np.sin(2 * X.a + 0.5)
    fit = fit_formula("sin(w*a + p)", X, y, bounds={"w": (-3, -1), "p": (0, 6)})
    assert fit.constants == pytest.approx({"w": -2, "p": np.pi - 0.5})


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"bounds": {"q": (0, 1)}}, "none of the formula's constants"),
        ({"bounds": {"k": (2, 1)}}, "start below its end"),
        ({"bounds": {"k": 3}}, "two numbers or None"),
        ({"bounds": {"k": (0, 1)}, "start": {"k": 2}}, "outside its bounds"),
    ],
)
def test_bad_bounds_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        fit_formula("k*a", X, X.a, **options)


def test_on_the_command_line(tmp_path):
    table = X.assign(y=3.5 * special.expit(2 * X.a)).to_csv(index=False).encode()
    own, saved = ("--function", "gate(z) = 1/(1 + exp(-z))"), tmp_path / "m.json"
    typed = "--formula", "h*gate(k*a)", "--bound", "h=:3", "--save", saved
    done = paratope("fit", "-", *own, *typed, "--json", stdin=table)
    assert (done.json["template"], done.json["constants"]["h"]) == ("h*gate(k*a)", 3)
    assert done.json["at_bounds"] == ["h"]
    assert "exp(" in paratope("export", saved, "--to", "c").out
    found = paratope("fit", "-", *own, "--operators", "*,gate", "--json", stdin=table)
    assert found.json["formula"] == "3.5*gate(2*a)"
