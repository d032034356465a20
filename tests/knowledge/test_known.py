"""Templates, shapes, losses and several outputs, alone and together."""

import numpy as np
import pandas as pd
import pytest
from commands import paratope

from paratope import InputError, SymbolicRegressor, load

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.uniform(1, 5, (150, 3)), columns=["T", "V", "z"])
T, V, Z = X.to_numpy().T
NOISE, LOT = RANDOM.normal(size=150), np.arange(150) % 3


def quick(**options):
    return SymbolicRegressor(**{"effort": 0.04, "random_state": 0} | options)


def test_the_known_part_comes_back_unchanged(tmp_path):
    y = 8.314 * T / V * (1 + (0.3 - 0.7 / T) / V)
    quick(template="R*T/V*(1 + f(T)/V)").fit(X, y).save(tmp_path / "model.json")
    model = load(tmp_path / "model.json")
    assert str(model.template_).startswith("R*T/V*(1 + ")
    assert model.constants_["R"] == pytest.approx(8.314)
    np.testing.assert_allclose(model.holes_["f"](X), 0.3 - 0.7 / T, atol=1e-9)
    model.set_params(warm_start=True, effort=1e-4).fit(X, y)
    assert model.model_.run.stopped_by == "exact fit"


@pytest.mark.parametrize(
    ("template", "y"),
    [
        ("f(T) + g(V, z)", np.log(T) + V / Z),
        ("exp(f(T))", np.exp(3 - 7.5 / T)),
        ("f(T)*f(V)", (1 + T**2) * (1 + V**2)),
        ("z*f(T/V)", Z * np.sin(T / V)),
    ],
)
def test_holes_are_filled_exactly(template, y):
    np.testing.assert_allclose(quick(template=template).fit(X, y).predict(X), y, rtol=1e-8)


def test_a_hole_near_the_edge_of_the_known_part():
    y = np.arcsin(np.sin(T) * V / 5.01) + 0.03 * NOISE
    model = quick(template="arcsin(V*f(T))").fit(X, y)
    np.testing.assert_allclose(model.holes_["f"](X), np.sin(T) / 5.01, atol=0.005)


def test_a_start_that_suits_a_sample_of_the_rows_is_moved_to_suit_all():
    x = np.r_[0.0, np.random.default_rng(1).uniform(2, 5, 3000)]
    model = quick(effort=0.005, template="sqrt(x + f(x))").fit({"x": x}, np.sqrt(0.2 * x))
    np.testing.assert_allclose(model.holes_["f"](x[:, None]), -0.8 * x, atol=1e-6)


def test_a_standard_curve_of_a_product_fills_a_noisy_hole():
    y = V / (np.exp(0.3 * T / Z) - 1)
    model = quick(effort=0.01, template="V*f(T, z)").fit(X, y * (1 + 0.01 * NOISE))
    assert str(model.template_) == "V*(1/(exp(c1*T/z) - 1))"
    assert model.constants_["c1"] == pytest.approx(0.3, rel=0.01)


def test_a_law_in_a_template_loses_nothing_by_its_exact_numbers():
    """As a bred formula, it would lose to a power of v/c."""
    rng = np.random.default_rng(1)
    m, v, c = rng.uniform([1, 1, 3], [5, 2, 10], (600, 3)).T
    y = m / np.sqrt(1 - (v / c) ** 2) + rng.normal(0, 0.2, 600)
    model = SymbolicRegressor(template="m*f(v, c)", effort=0.1, random_state=0)
    assert str(model.fit({"m": m, "v": v, "c": c}, y).holes_["f"]) == "1/sqrt(1 - v**2/c**2)"


def test_a_template_keeps_to_units():
    y, units = T / V * (1 + 0.3 * Z / V), {"T": "K", "V": "m^3", "z": "m^3", "y": "K/m^3"}
    model = quick(template="T/V*(1 + f(z)/V)").fit(X, y + 0.01 * NOISE, units=units)
    assert (str(model.template_), model.constant_units_) == ("T/V*(1 + slope*z/V)", {"slope": "1"})
    with pytest.raises(InputError, match="does not agree with the units"):
        quick(template="T + V*f(z)").fit(X, y, units=units)


def test_a_guess_is_one_of_the_unknown_function():
    wave = "sin(7*T + cos(3*T**2))"
    y = 2.5 * V * np.sin(7 * T + np.cos(3 * T**2))
    model = quick(effort=1e-4, template="V*f(T)", guesses=f"a*{wave}").fit(X, y)
    np.testing.assert_allclose(model.predict(X), y, atol=1e-8)


def test_shapes_hold_for_the_whole_front_beyond_the_data():
    y = T * (10 - T) + 0.3 * NOISE
    model = quick(increasing="T", output_range=(0, None), domain={"T": (0, 50)}).fit(X[["T"]], y)
    assert model.score(X, y) > 0.98
    for row in range(len(model.front_)):
        values = model.select(row).formula_(np.linspace(0, 50, 20_000)[:, None])
        assert values.min() >= 0
        assert np.diff(values).min() >= -1e-12


def test_rows_that_contradict_a_shape_are_pointed_out():
    with pytest.warns(UserWarning, match="No formula that keeps to the shapes fits"):
        quick(effort=0.01, decreasing="T").fit(X[["T"]], 2 * T + 0.1 * NOISE)
    with pytest.raises(InputError, match="No formula was found that can be proved"):
        quick(effort=0.002, template="T + f(V)", decreasing="T").fit(X, T + V)


def test_counts_with_groups_a_template_and_shapes():
    means = np.array([5, 12, 30])[LOT] * V * np.exp(-0.5 * T)
    table = X.assign(lot=pd.Categorical(LOT))
    model = quick(loss="poisson", template="V*f(T)", decreasing="T").fit(
        table, RANDOM.poisson(means)
    )
    assert model.level_constants_.constant.nunique() == 1
    assert np.median(abs(model.predict(table) / means - 1)) < 0.08
    low, high = model.predict_interval(table)
    assert (low >= 0).all()
    assert not (high % 1).any()


def test_a_quantile_lies_above_its_share_of_the_rows(tmp_path):
    y = 2 * T + 0.3 * T * NOISE
    quick(loss="quantile", quantile=0.9).fit(X[["T"]], y).save(tmp_path / "model.json")
    model = load(tmp_path / "model.json")
    assert model.quantile == 0.9
    assert np.mean(y <= model.predict(X)) == pytest.approx(0.9, abs=0.03)


def test_an_output_borrows_a_part_that_it_would_not_find_alone(tmp_path):
    part = np.exp(-T / V) / (1 + Z)
    outputs = pd.DataFrame({"a": part, "b": np.sin(9 * part) * V})
    quick(effort=0.2).fit(X, outputs).save(tmp_path / "model.json")
    model = load(tmp_path / "model.json")
    np.testing.assert_allclose(model.predict(X), outputs, atol=1e-9)
    assert [low.shape for low in model.predict_interval(X)] == [(150, 2)] * 2
    assert len(model.formula_) == 2


def test_several_outputs_on_the_command_line(tmp_path):
    data, model, page = (tmp_path / name for name in ("data.csv", "model.json", "page.html"))
    X.assign(a=T * V, b=T / Z).to_csv(data, index=False)
    fit = "fit", data, "--target", "a,b", "--effort", 0.02, "--checkpoint", model, "--json"
    for more in (("--report", page), ("--resume",)):
        assert [each["formula"] for each in paratope(*fit, *more).json["outputs"]] == ["T*V", "T/z"]
    assert paratope("predict", model, data).out.startswith(f"a,b\n{T[0] * V[0]:.8f}"[:10])
    assert "def formula_2(T, z)" in paratope("export", model, "--to", "numpy").out
    assert "The front for b" in page.read_text()


def test_a_template_and_shapes_on_the_command_line(tmp_path):
    X.assign(y=V * T**2).to_csv(data := tmp_path / "data.csv", index=False)
    known = "--template", "V*f(T)", "--increasing", "T", "--output-range", "0:"
    done = paratope("fit", data, *known, "--domain", "T=0:90", "--effort", 0.02)
    assert "where f = T**2" in done.out
    assert "Proved: increasing in 'T' and at least 0, for 'T' from 0 to 90." in done.out
    assert paratope("fit", data, "--formula", "a*T", "--decreasing", "T").status == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"template": "a*f(temperature)"}, "no column 'temperature'"),
        ({"template": "a*T"}, "no unknown function"),
        ({"template": "f(g(T))"}, "within another"),
        ({"template": "lot*f(T)", "categorical": "lot"}, "is a category"),
        ({"template": "V*f(T)", "required": "z"}, "not in the template"),
        ({"template": "V*f(T)", "guesses": "T*z"}, "only that function's arguments"),
        ({"template": "log(-V)*f(T)"}, "no value"),
        ({"increasing": "T", "decreasing": "T"}, "both"),
        ({"increasing": "lot", "categorical": "lot"}, "no order"),
        ({"domain": {"T": (0, None)}}, "finite"),
        ({"output_range": (50, 60)}, "Every row lies outside"),
        ({"loss": "poisson"}, "cannot be negative"),
        ({"loss": "logistic"}, "0 to 1"),
        ({"loss": "abs(y - q)"}, "in nothing else"),
        ({"loss": "y - p"}, "least where"),
        ({"quantile": 0.9}, "is for the loss"),
        ({"loss": "quantile", "quantile": 90}, "between 0 and 1"),
        ({"categorical": "batch"}, "no column 'batch'"),
        ({"categorical": "lot", "preset": "paper"}, "paper"),
    ],
)
def test_a_contradiction_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        quick(**options).fit(X.assign(lot=LOT), NOISE)


def test_a_template_needs_a_row_for_each_unknown():
    with pytest.raises(InputError, match="3 constants and functions"):
        quick(template="a*T + b*f(V)").fit(X[:2], NOISE[:2])
