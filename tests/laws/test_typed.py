"""Laws that a formula calls by name."""

import json

import exported
import numpy as np
import pandas as pd
import pytest
from commands import paratope
from scipy.optimize import curve_fit
from scipy.special import voigt_profile

from paratope import InputError, SymbolicRegressor, fit_formula, load

RANDOM = np.random.default_rng(0)
DOSE = np.tile([0, 0.1, 0.3, 1, 3, 10, 30, 100], 6)
DRUG = np.repeat(["A", "B"], 24)
ASSAY = pd.DataFrame({"dose": DOSE, "drug": DRUG})


def hill(dose, bottom, top, ec50, slope):
    return bottom + (top - bottom) * dose**slope / (ec50**slope + dose**slope)


EFFECT = hill(DOSE, 5, 95, np.where(DRUG == "A", 2, 8), 1.3) + RANDOM.normal(0, 2, 48)


def test_a_law_gives_scipys_constants_and_errors():
    model = fit_formula("hill(dose)", ASSAY, EFFECT)
    values, covariance = curve_fit(hill, DOSE, EFFECT, [5, 95, 4, 1.3])
    assert model.law == "hill"
    assert [*model.constants] == ["bottom", "top", "slope", "ec50"]
    for at, name in enumerate(["bottom", "top", "ec50", "slope"]):
        assert model.constants[name] == pytest.approx(values[at], rel=1e-4)
        assert model.standard_errors[name] == pytest.approx(covariance[at, at] ** 0.5, rel=1e-3)


def test_a_falling_curve_has_its_top_above_its_bottom():
    constants = fit_formula("hill(dose, bottom=0)", ASSAY, 95 - EFFECT).constants
    assert constants.keys() == {"top", "ec50", "slope"}
    assert constants["top"] == pytest.approx(90, abs=4)
    assert constants["slope"] < 0


@pytest.mark.parametrize("effect", [EFFECT, 100 - EFFECT])
def test_the_export_has_a_value_at_no_dose(effect):
    model, rows = fit_formula("hill(dose)", {"dose": DOSE}, effect), DOSE[:3, None]
    np.testing.assert_allclose(exported.in_excel(model.formula, rows), model.predict(rows))


def test_a_constant_may_be_fixed_vary_by_level_or_be_a_formula():
    model = fit_formula("hill(dose, ec50=ec50[drug], top=bottom + span)", ASSAY, EFFECT)
    assert model.constants["span"] == pytest.approx(90, abs=3)
    assert model.level_constants.value.tolist() == pytest.approx([2, 8], rel=0.15)
    table = model.components
    assert table.drug.tolist() == ["A", "B"]
    assert table.ec50.tolist() == model.level_constants.value.tolist()
    assert table.top[0] == pytest.approx(model.constants["bottom"] + model.constants["span"])
    ec90 = model.derive("ec90[B]")
    assert (ec90.value, ec90.error) == pytest.approx((table.ec90[1], table.ec90_error[1]))


def test_repeated_laws_number_their_constants_from_left_to_right():
    x = RANDOM.permutation(np.linspace(400, 500, 600))
    peaks = [(30, 422, 0.8, 0.5), (90, 455, 1.5, 0.4), (8, 481, 0.6, 0.9)]
    y = 0.01 * x + sum(area * voigt_profile(x - at, *widths) for area, at, *widths in peaks)
    model = fit_formula(
        "line(x) + voigt(x) + voigt(x) + voigt(x)", x, y + RANDOM.normal(0, 0.02, 600)
    )
    assert model.law == "line + 3 voigt"
    assert model.constants["centre2"] == pytest.approx(455, abs=0.01)
    table = model.components[["area", "centre", "sigma", "hwhm"]]
    np.testing.assert_allclose(table, peaks, rtol=0.1)
    assert model.derive("fwhm2").value == model.components.fwhm[1]


def test_one_law_may_refer_to_anothers_constants():
    x = np.linspace(0, 30, 300)
    y = 9 * np.exp(-((x - 8) ** 2) / 2) + 4.5 * np.exp(-((x - 12.1) ** 2) / 2)
    doublet = "gaussian(x) + gaussian(x, height=height1/2, centre=centre1 + 4.1, sigma=sigma1)"
    expected = {"height1": 9, "centre1": 8, "sigma1": 1}
    assert fit_formula(doublet, x, y).constants == pytest.approx(expected)


def test_a_peak_stays_where_the_start_puts_it():
    x = np.linspace(0, 30, 300)
    y = 9 * np.exp(-((x - 8) ** 2)) + 2 * np.exp(-((x - 20) ** 2))
    model = fit_formula("gaussian(x)", x, y, start={"centre": 19.5})
    assert model.constants["centre"] == pytest.approx(20)


def test_a_constant_gives_way_to_a_column_the_target_and_the_users_constants():
    t = np.arange(1.0, 9)
    X, y = {"t": t, "Amplitude": t % 3}, pd.Series(5 * np.exp(-0.3 * t) + 2 * (t % 3), name="rate")
    model = fit_formula("exponential_decay(t) + b*Amplitude", X, y)
    assert model.constants == pytest.approx({"amplitude1": 5, "rate1": 0.3, "b": 2})
    assert model.law is None
    assert model.components.half_life[0] == pytest.approx(np.log(2) / 0.3)


def test_a_function_or_a_column_wins_over_a_law():
    x = np.arange(1.0, 9)
    model = fit_formula("a*hill(x)", x, 3 * x**2, functions={"hill(z)": "z**2"})
    assert (model.constants, model.law) == (pytest.approx({"a": 3}), None)
    with pytest.raises(InputError, match="no function"):
        fit_formula("line(x) + line", {"x": x, "line": x % 2}, x)


def test_a_law_of_ones_own_is_typed_and_saved(tmp_path):
    x, laws = np.arange(1.0, 12), ["bend(x) = a*x/(b + x**2)"]
    model = fit_formula("bend(x) + constant(x)", x, 1 + 6 * x / (9 + x**2), laws=laws)
    model.save(tmp_path / "model.json")
    assert load(tmp_path / "model.json").law == "bend + constant"
    assert model.constants == pytest.approx({"a": 6, "b": 9, "baseline": 1})


def test_a_template_may_call_a_law():
    t, size = np.tile(np.arange(12.0), 5), np.repeat(np.arange(1.0, 6), 12)
    search = SymbolicRegressor(
        template="exponential_decay(t) + f(size)", effort=0.01, random_state=0
    )
    model = search.fit({"t": t, "size": size}, 4 * np.exp(-0.4 * t) + size**2)
    assert model.constants_["rate"] == pytest.approx(0.4)
    assert str(model.holes_["f"]) == "size**2"


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("hill(dose, 3)", r"takes 1 input\. To set a constant, name it: hill\(x, bottom=1\)"),
        ("hill(dose, ic50=3)", "no constant 'ic50'. It has 'bottom'"),
        ("hill(dose, top=1, top=2)", "set each constant of hill once"),
        ("gausian(dose)", "Did you mean 'gaussian'"),
        ("exp(dose, rate=1)", "Cannot read"),
    ],
)
def test_a_slip_is_named(formula, message):
    with pytest.raises(InputError, match=message):
        fit_formula(formula, ASSAY, EFFECT)


@pytest.mark.parametrize(
    ("laws", "message"),
    [
        (["hil"], "Did you mean 'hill'"),
        (["mine = a*x"], "with its parameters"),
        (["mine(x, z) = a*x"], "does not use its input 'z'"),
        (["mine(x) = 2*x"], "needs constants"),
        (["exp(x) = a*x"], "is taken"),
    ],
)
def test_a_bad_choice_of_laws_is_refused(laws, message):
    with pytest.raises(InputError, match=message):
        SymbolicRegressor(laws=laws).fit(ASSAY, EFFECT)


@pytest.mark.parametrize(
    "damage",
    [
        lambda model: model["laws"].clear(),
        lambda model: model["laws"][0].update(formula="top*x + stray"),
        lambda model: model["laws"][0]["constants"].update(top="?"),
        lambda model: model["front"][0]["components"][0]["constants"].pop(),
    ],
)
def test_a_file_with_a_damaged_law_is_refused(damage, tmp_path):
    path = tmp_path / "model.json"
    fit_formula("hill(dose)", ASSAY, EFFECT).save(path)
    document = json.loads(path.read_text())
    damage(document["content"])
    path.write_text(json.dumps(document))
    with pytest.raises(InputError, match="law"):
        load(path)


def test_the_command_line_lists_explains_and_fits_laws(tmp_path):
    assert len(paratope("laws", "--json").json["laws"]) > 150
    assert "carreau(x)" in paratope("laws", "Rheology").out
    assert "the dose halfway between them" in paratope("laws", "hill").out
    assert paratope("laws", "nothing like it").status == 2
    ASSAY.assign(effect=EFFECT).to_csv(path := tmp_path / "assay.csv", index=False)
    found = paratope(
        "fit", path, "--formula", "effect = hill(dose, ec50=ec50[drug])", "--json"
    ).json
    assert (found["law"], len(found["components"])) == ("hill", 2)
    found = paratope("fit", path, "--formula", "hill(dose, bottom=5)", "--json").json
    assert found["constants"].keys() == {"top", "ec50", "slope"}
    compared = paratope("compare", path, "--formula", "hill(dose)", "--by", "drug", "--json").json
    assert {each["constant"] for each in compared["tests"] if each["p"] < 0.001} == {
        "ec50",
        "all of these",
    }
