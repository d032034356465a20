"""One pipeline: knowledge that says nothing changes nothing, and settings compose."""

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import solve_ivp

from paratope import (
    InputError,
    SymbolicClassifier,
    SymbolicRegressor,
    fit_dynamics,
    fit_formula,
    load,
)
from paratope.report import dynamics_page
from paratope.report.formula_page import write_report

RANDOM = np.random.default_rng(0)
X = pd.DataFrame({"t": RANDOM.uniform(0.2, 12, 60)})
GROUPED = X.assign(lot=np.repeat(["a", "b", "c"], 20))
NOISE = RANDOM.normal(size=60)
QUICK = {"effort": 0.02, "random_state": 0}
LAWS = {
    "rise and decay": 9 * (np.exp(-0.25 * X.t) - np.exp(-1.3 * X.t)) + 0.08 * NOISE,
    "in no catalogue": 2 + X.t * np.sin(X.t) / 3 + 0.05 * NOISE,
}


@pytest.mark.parametrize("law", LAWS)
def test_knowledge_that_says_nothing_changes_nothing(law):
    plain = SymbolicRegressor(**QUICK).fit(X, LAWS[law])
    assert plain.model_.chosen_fit.rmse < 0.1
    for settings, table in [
        ({"template": "f(t)"}, X),
        ({"output_range": (-1000, None)}, X),
        ({}, GROUPED),
    ]:
        model = SymbolicRegressor(**settings, **QUICK).fit(table, LAWS[law])
        assert str(model.formula_) == str(plain.formula_)


def test_each_formula_says_who_proposed_it(tmp_path):
    for law, proposer in zip(LAWS.values(), ("catalogue", "rs-IGP"), strict=True):
        SymbolicRegressor(**QUICK).fit(X, law).save(tmp_path / "model.json")
        fit = load(tmp_path / "model.json").model_.chosen_fit
        assert fit.proposer == proposer
        assert fit.score.total == pytest.approx(sum(fit.score))


RISE = 6 * X.t / (2 + X.t)
SETTINGS = {
    "bounds": {"bounds": {"a": (0, 5.5)}},
    "shapes": {"increasing": ["t"], "domain": {"t": (0, 40)}},
    "loss": {"loss": "huber"},
    "quantile": {"loss": "quantile", "quantile": 0.8},
    "error bars": {"sigma": np.full(60, 0.1)},
    "groups": {},
    "input errors": {"sigma": 0.1, "input_sigma": {"t": 0.01}},
    "tolerance": {"tolerance": 0.3},
}
OF_TABLES = ("shapes", "input errors", "tolerance")
TEMPLATES = {"search": None, "template": "a*t/(2 + t) + f(t)", "classes": "a*t/(2 + t) + f(t)"}


def fitted(kind, setting, checkpoint):
    table, options = GROUPED if setting == "groups" else X, dict(SETTINGS[setting])
    y = RISE * (GROUPED.lot.map({"a": 1, "b": 1.3, "c": 2}) if setting == "groups" else 1)
    y = y + 0.1 * NOISE
    if kind == "typed":
        categorical = ["lot"] if setting == "groups" else None
        return fit_formula("a*t/(b + t)", table, y, categorical=categorical, **options), table, y
    sigma = {name: options.pop(name) for name in ("sigma", "input_sigma") if name in options}
    if kind == "classes":
        template, y = TEMPLATES[kind] if setting == "bounds" else None, y + NOISE > y.median()
        model = SymbolicClassifier(template=template, **options, **QUICK)
    else:
        model = SymbolicRegressor(template=TEMPLATES[kind], **options, **QUICK)
    return model.fit(table, y, checkpoint=checkpoint, **sigma), table, y


# A class has its own loss and no error bars, and a plain search has no named constant to bound.
CELLS = [
    (kind, setting)
    for kind in ("search", "template", "typed", "classes")
    for setting in SETTINGS
    if (kind != "classes" or setting in ("bounds", "shapes", "groups"))
    and (kind, setting) != ("search", "bounds")
]


@pytest.mark.filterwarnings("ignore:.*has reached its bound")
@pytest.mark.parametrize(("kind", "setting"), CELLS)
def test_settings_compose(kind, setting, tmp_path):
    model, table, y = fitted(kind, setting, path := tmp_path / "model.json")
    if kind == "typed":
        model.save(path)
    again = load(path)
    core = again if kind == "typed" else again.model_
    core = core.models[0] if kind == "classes" else core
    predict = "predict_proba" if kind == "classes" else "predict"
    np.testing.assert_array_equal(getattr(again, predict)(table), getattr(model, predict)(table))
    predicted = core.predict(table)
    assert np.corrcoef(predicted, y)[0, 1] > (0.3 if kind == "classes" else 0.98)

    exec(core.export("numpy"), scope := {})
    exported = scope["formula"](*(table[name] for name in core.formula.variables))
    np.testing.assert_allclose(exported, predicted, rtol=1e-12)
    write_report(tmp_path / "report.html", again, table, y)
    assert "Noise:" in (tmp_path / "report.html").read_text(encoding="utf-8")

    if setting == "bounds":
        assert 0 <= core.constants["a"] <= 5.5
    if setting == "shapes":
        assert (np.diff(core.predict({"t": np.linspace(0, 40, 400)})) >= 0).all()
    if setting == "quantile":
        assert np.mean(y <= predicted + 1e-3) == pytest.approx(0.8, abs=0.07)
    if setting == "tolerance":
        assert core.chosen_fit.error == pytest.approx(np.abs(y - predicted).max())
        assert core.chosen_fit.error <= 0.3
    if setting in ("error bars", "input errors"):
        assert core.reduced_chi_squared == pytest.approx(1, abs=0.4)
    if setting == "groups" and kind != "classes":
        assert set(core.level_constants.level) == {"a", "b", "c"}


RATES = {"typed dynamics": {"equations": "x' = a - b*x"}, "searched dynamics": {"order": 1}}


@pytest.mark.filterwarnings("ignore:A bound holds", "ignore:The solution strays")
@pytest.mark.parametrize("kind", RATES)
@pytest.mark.parametrize("setting", [name for name in SETTINGS if name not in OF_TABLES])
def test_settings_compose_for_differential_equations(kind, setting, tmp_path):
    """The rise is that of dx/dt = 6 - 0.5 x, or with another constant than 6 in each group."""
    table, options = GROUPED.sort_values("t"), RATES[kind] | SETTINGS[setting]
    inflow = 6 * (table.lot.map({"a": 1, "b": 1.3, "c": 2}) if setting == "groups" else 1)
    table = table.assign(x=2 * inflow * (1 - np.exp(-0.5 * table.t)) + 0.1 * NOISE)
    if setting == "groups":
        options |= {"runs": "lot", "per_run": True}
    if (kind, setting) == ("searched dynamics", "bounds"):
        options |= {"template": "x' = a - x*f(x)", "operators": ["+", "*"]}
    system = fit_dynamics(table, checkpoint=tmp_path / "system.json", **options, **QUICK)
    again = load(tmp_path / "system.json")
    assert again.fit.score == system.fit.score
    assert (again.fit.proposer == "user") == (kind == "typed dynamics")
    if setting == "groups":
        (own,) = [value for value in again.constants.values() if isinstance(value, dict)]
        assert own == pytest.approx({"a": 6, "b": 7.8, "c": 12}, rel=0.03)
        table, again = table[table.lot == "c"], again.for_run("c")
    predicted = again.simulate(None, table.t).x.to_numpy()
    assert np.corrcoef(predicted, table.x)[0, 1] > 0.98

    exec(again.export("scipy"), scope := {})
    times = table.t.to_numpy()
    exported = solve_ivp(scope["rhs"], times[[0, -1]], predicted[:1], t_eval=times, rtol=1e-8).y[0]
    np.testing.assert_allclose(exported, predicted, rtol=1e-4)
    dynamics_page.write_report(tmp_path / "report.html", system)
    assert "Trajectories" in (tmp_path / "report.html").read_text(encoding="utf-8")

    if setting == "bounds":
        assert 0 <= again.constants["a"] <= 5.5
    if setting == "quantile":
        assert np.mean(table.x <= predicted + 1e-3) == pytest.approx(0.8, abs=0.07)
    if setting == "error bars":
        assert again.record.scatters[0].chi == pytest.approx(1, abs=0.2)


def test_what_makes_no_sense_is_refused():
    series = {"t": X.t, "x": RISE}
    with pytest.raises(InputError, match="logistic loss is for classes"):
        fit_dynamics({"t": X.t, "x": RISE / 6}, loss="logistic")
    with pytest.raises(InputError, match="poisson loss takes no error bars"):
        fit_dynamics(series, loss="poisson", sigma=0.1)
    with pytest.raises(InputError, match="Bounds are for the constants of a template"):
        SymbolicRegressor(bounds={"a": (0, 1)}).fit(X, RISE)
    with pytest.raises(InputError, match="cannot be proved to be decreasing in 't'"):
        fit_formula("a*t/(b + t)", X, RISE, decreasing=["t"])


def test_a_formula_keeps_its_proposer_when_its_search_goes_on():
    model = SymbolicRegressor(warm_start=True, **QUICK).fit(X, LAWS["rise and decay"])
    assert model.fit(X, LAWS["rise and decay"]).model_.chosen_fit.proposer == "catalogue"


@pytest.mark.parametrize("seed", range(4))
def test_no_standard_curve_passes_for_a_plain_product(seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.uniform(1, 5, (300, 4)), columns=[*"qvBp"])
    law = 1.7 * table.q * table.v * table.B / table.p
    model = SymbolicRegressor(**QUICK).fit(table, law + random.normal(0, 2, 300))
    assert model.formula_.size == 9
