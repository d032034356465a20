import json

import numpy as np
import pandas as pd
import pytest
import sympy
from commands import paratope
from exported import in_c, in_spreadsheet

from paratope import InputError, SymbolicRegressor, fit_formula, load

RANDOM = np.random.default_rng(0)
SIZES = {"Aa": 2.0, "AA": 3.5, 'b "2"': 5.0, "é*/": 8.0}
X = pd.DataFrame({"lot": np.repeat([*SIZES], 15), "t": RANDOM.uniform(0, 4, 60)})
Y = (X.lot.map(SIZES) * np.exp(-0.73 * X.t) + 0.02 * RANDOM.normal(size=60)).rename("c")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("groups") / "model.json"
    SymbolicRegressor(effort=0.05, random_state=0).fit(X, Y).save(path)
    return path


def test_text_is_a_category_and_only_the_right_constant_varies(saved):
    model = load(saved)
    assert str(model.template_) == "amplitude[lot]*exp(-rate*t)"
    table = model.level_constants_
    assert (abs(table.value - table.level.map(SIZES)) < 4 * table.standard_error).all()
    low, high = model.predict_interval(X)
    assert np.median(high - low) / 2 == pytest.approx(1.645 * 0.02, rel=0.3)
    np.testing.assert_array_equal(model.predict(X.to_numpy()), model.predict(X))
    assert set(model.suggest(2).lot) <= set(SIZES)


def test_a_category_that_makes_no_difference_is_left_out():
    y = 2 * X.t + 0.1 * RANDOM.normal(size=60)
    assert SymbolicRegressor(effort=0.02, random_state=0).fit(X, y).formula_.variables == ["t"]


def test_few_points_of_each_level_give_a_growth_curve_in_its_usual_form():
    ages, tops = np.tile(np.linspace(100, 1600, 8), 5), np.repeat([150, 220, 160, 230, 190], 8)
    y = tops / (1 + np.exp((720 - ages) / 270)) + np.random.default_rng(0).normal(0, 4, 40)
    table = {"tree": np.repeat([*"abcde"], 8), "age": ages}
    model = SymbolicRegressor(effort=0.02, random_state=0).fit(table, y)
    assert str(model.template_) == "capacity[tree]/(1 + exp(-rate*(age - midpoint)))"
    assert model.constants_ == pytest.approx({"midpoint": 720, "rate": 1 / 270}, rel=0.08)


def test_whole_powers_beside_a_level_constant_are_written_as_a_quotient():
    rng, amounts = np.random.default_rng(0), np.repeat([1, 2, 3, 5], 20)
    T, V = rng.uniform(1, 5, (2, 80))
    table = {"T": T, "V": V, "gas": np.repeat([*"abcd"], 20)}
    y = amounts * T / V * rng.normal(1, 0.01, 80)
    model = SymbolicRegressor(effort=0.02, random_state=0).fit(table, y)
    assert str(model.template_).endswith("[gas]*T/V")


def test_levels_that_are_lost_in_the_noise_do_not_make_a_constant_vary():
    random = np.random.default_rng(2)
    rates, x = np.repeat([1.2, 1.4, 1.5, 1.9, 2.5, 5.5], 20), random.uniform(1, 5, 120)
    y = 1 / (np.exp(rates * x) - 1) + random.normal(0, 5e-4, 120)
    model = SymbolicRegressor(effort=0.02, categorical="run", random_state=0)
    model.fit({"run": np.repeat(range(6), 20), "x": x}, y)
    assert str(model.template_) == "factor/(exp(x/thermal[run]) - 1)"


def test_an_unseen_level_has_no_value_until_a_few_rows_give_it_one(saved, tmp_path):
    model, new = load(saved), pd.DataFrame({"lot": "new", "t": [0.5, 1.0, 3.0]})
    before = model.predict(X)
    with pytest.warns(RuntimeWarning, match="no value"):
        assert np.isnan(model.predict(new)).all()
    truth = 6.3 * np.exp(-0.73 * new.t)
    model.add_levels(new[:2], truth[:2]).save(tmp_path / "more.json")
    model = load(tmp_path / "more.json")
    np.testing.assert_allclose(model.predict(new), truth, rtol=0.02)
    np.testing.assert_array_equal(model.predict(X), before)
    assert 0.01 < model.level_constants_.standard_error.iloc[-1] < 0.06


def test_shapes_are_proved_again_for_a_new_level():
    model = SymbolicRegressor(effort=0.005, decreasing="t", random_state=0).fit(X, Y)
    new = pd.DataFrame({"lot": "new", "t": [0.5, 1.0, 3.0]})
    truth = 6.3 * np.exp(-0.73 * new.t)
    with pytest.raises(InputError, match="cannot be proved to be decreasing in 't'"):
        model.add_levels(new, -truth)
    np.testing.assert_allclose(model.add_levels(new, truth).predict(new), truth, rtol=0.02)


def test_new_levels_for_outputs_of_which_one_has_no_level_constant():
    model = SymbolicRegressor(effort=0.005, random_state=0).fit(X, np.c_[2 * X.t, Y])
    new = pd.DataFrame({"lot": "new", "t": [0.5, 1.0, 3.0]})
    truth = np.c_[2 * new.t, 6.3 * np.exp(-0.73 * new.t)]
    np.testing.assert_allclose(model.add_levels(new, truth).predict(new), truth, rtol=0.02)


def test_a_search_goes_on_with_other_levels(saved):
    model = load(saved).set_params(warm_start=True, effort=0.001)
    model.fit(X.replace({"lot": {"Aa": "zz"}}), Y)
    assert model.level_constants_.set_index("level").value["zz"] == pytest.approx(2, abs=0.05)


def test_exports_take_the_levels_as_the_table_has_them(saved, tmp_path):
    model, scope = load(saved), {}
    exec(model.export("numpy"), scope)
    np.testing.assert_allclose(scope["formula"](X.lot, X.t), model.predict(X), rtol=1e-12)
    assert np.isnan(scope["formula"]("other", 1.0))
    assert r"\left(\text{lot}\right)" in model.export("latex")
    assert 'EXACT(TRIM(A2),{"AA","Aa","b ""2""","é*/","e\u0301*/"})' in model.export("excel")
    assert '"b \\0422\\042"' in model.export("c")

    numbered = X.assign(lot=X.lot.map(SIZES) * 2)
    fit = fit_formula("a[lot]*exp(-k*t)", numbered, Y)
    rows = numbered.to_numpy()[::15]
    np.testing.assert_allclose(in_c([fit.formula], rows, tmp_path)[0], fit.predict(rows))
    np.testing.assert_allclose(in_spreadsheet(fit.export("excel"), rows), fit.predict(rows))
    exec(fit.export("sympy"), scope)
    for expression in (scope["formula"], fit.formula.sympy()):
        values = sympy.lambdify(["lot", "t"], expression)(*rows.T)
        np.testing.assert_allclose(values, fit.predict(rows))


def test_values_that_do_not_match_the_levels_are_damage(saved, tmp_path):
    document = json.loads(saved.read_text())
    document["content"]["inputs"][0]["levels"].pop()
    (tmp_path / "bad.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match="damaged"):
        load(tmp_path / "bad.json")


def test_the_command(tmp_path):
    data, model, page = (tmp_path / name for name in ("data.csv", "model.json", "page.html"))
    X.assign(c=Y).to_csv(data, index=False)
    done = paratope(
        "fit", data, "--effort", 0.03, "--save", model, "--report", page, "--suggest", 1
    )
    assert "'lot' has 4 levels" in done.err
    assert "c1[lot]" in done.out
    assert "Constants that differ by level" in page.read_text()

    data.write_text("t,lot,c\n1,AA,1.7\n1,new,3\n2,new,1.45\n")
    done = paratope("predict", model, data, "--interval", 0.9)
    assert done.out.splitlines()[2] == "nan,nan,nan"
    assert "not in the fit" in done.err
    rows = paratope("fit", data, "--add-levels", model, "--json").json["level_constants"]
    assert (rows[-1]["level"], rows[-1]["value"]) == ("new", pytest.approx(6.2, abs=0.1))


def test_the_command_points_out_a_numbered_category(tmp_path):
    X.assign(lot=np.repeat([1, 2, 3, 4], 15), c=Y).to_csv(data := tmp_path / "d.csv", index=False)
    assert "--categorical lot" in paratope("fit", data, "--effort", 0.001).err
    result = paratope("fit", data, "--formula", "a*exp(-k*t)", "--categorical", "lot", "--json")
    assert result.json["template"] == "a[lot]*exp(-k*t)"
