import numpy as np
import pandas as pd
import pytest
from commands import paratope
from scipy.special import expit
from sklearn.utils.estimator_checks import parametrize_with_checks

from paratope import InputError, SymbolicClassifier, load

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.uniform(0.5, 4, (600, 2)), columns=["a", "b"])
CHANCES = expit(X.a * X.b - 4).to_numpy()
LABELS = np.where(RANDOM.random(600) < CHANCES, "yes", "no")
KINDS = np.where(RANDOM.random(600) < expit(6 * X.a - 18), "big", LABELS)


def quick(**options):
    return SymbolicClassifier(**{"effort": 0.03, "random_state": 0} | options)


@parametrize_with_checks([quick(effort=0.0005, max_size=11)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_probabilities_are_the_true_ones():
    model = quick(increasing="a").fit(X, LABELS)
    chances = model.predict_proba(X)
    assert model.classes_.tolist() == ["no", "yes"]
    assert np.abs(chances[:, 1] - CHANCES).mean() < 0.04
    np.testing.assert_allclose(expit(model.formula_(X)), chances[:, 1])
    low, high = model.predict_interval(X)
    assert ((low > 0) & (low <= chances) & (chances <= high) & (high < 1)).all()


def test_three_classes_through_a_file_and_an_export(tmp_path):
    big, yes = expit(6 * X.a - 18).to_numpy(), expit(2 * X.b - 4.5).to_numpy()
    truth = np.column_stack([big, (1 - big) * (1 - yes), (1 - big) * yes])
    drawn = (np.random.default_rng(1).random((600, 1)) > truth.cumsum(axis=1)).sum(axis=1)
    quick().fit(X, np.array(["big", "no", "yes"])[drawn]).save(tmp_path / "model.json")
    model = load(tmp_path / "model.json")
    assert np.abs(model.predict_proba(X) - truth).mean() < 0.03
    assert len(model.formula_) == 2
    for text, chances in zip(model.export("numpy"), model.predict_proba(X).T, strict=True):
        exec(text, scope := {})
        used = scope["formula"].__code__.co_varnames[: scope["formula"].__code__.co_argcount]
        np.testing.assert_allclose(scope["formula"](*map(X.get, used)), chances, atol=1e-12)
    with pytest.raises(InputError, match="two classes"):
        quick(increasing="a").fit(X, KINDS)


def test_a_product_is_not_taken_for_a_plane():
    big = expit(6 * X.a - 18).to_numpy()
    truth = np.column_stack([big, (1 - big) * (1 - CHANCES), (1 - big) * CHANCES])
    model = quick().fit(X, KINDS)
    assert str(model.template_["yes"]) == "c1*a*b - c2"
    assert np.abs(model.predict_proba(X) - truth).mean() < 0.03


@pytest.mark.filterwarnings("error")
def test_a_later_class_has_a_formula_for_the_rows_of_earlier_ones():
    odds = np.where(X.a < 3, 4 * np.log(np.abs(3.02 - X.a)), 0)
    chance = np.random.default_rng(2).random(600) < expit(odds)
    kinds = np.where(X.a > 3, "big", np.where(chance, "yes", "no"))
    model = quick(effort=0.01).fit(X, kinds)
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert model.score(X, kinds) > 0.85


def test_three_classes_with_a_category_through_exports_and_new_levels():
    random, lots = np.random.default_rng(3), np.resize([*"pqr"], 600)
    is_yes = random.random(600) < np.resize([0.1, 0.5, 0.9], 600)
    kinds, table = (
        np.where(KINDS == "big", "big", np.where(is_yes, "yes", "no")),
        X.assign(lot=lots),
    )
    model = quick(effort=0.005).fit(table, kinds)
    for text, chances in zip(model.export("numpy"), model.predict_proba(table).T, strict=True):
        exec(text, scope := {})
        used = scope["formula"].__code__.co_varnames[: scope["formula"].__code__.co_argcount]
        np.testing.assert_allclose(scope["formula"](*map(table.get, used)), chances, atol=1e-12)

    new = table[lots == "r"].assign(lot="s")
    model.add_levels(new, kinds[lots == "r"])
    known = model.predict_proba(new.assign(lot="r"))
    np.testing.assert_allclose(model.predict_proba(new), known, atol=0.03)


def test_classes_that_part_cleanly_keep_finite_constants():
    model = quick(effort=0.005).fit(X, X.a > 2)
    assert model.score(X, X.a > 2) > 0.99
    assert np.isfinite([*model.standard_errors_.values()]).all()


@pytest.mark.parametrize("target", [LABELS, KINDS, 1 * (LABELS == "yes")])
def test_the_command_classifies_text_and_two_values(target, tmp_path):
    data, model, page = (tmp_path / name for name in ("data.csv", "model.json", "page.html"))
    X.assign(kind=target).to_csv(data, index=False)
    more = "--effort", 0.005, "--holdout", 0.2, "--save", model, "--report", page
    assert "log-odds(kind = " in paratope("fit", data, "--target", "kind", *more).out
    header, *rows = (line.split(",") for line in paratope("predict", model, data).out.splitlines())
    assert header == ["prediction", *(f"P(kind = {each})" for each in np.unique(target))]
    assert np.mean(np.array(rows)[:, 0] == target.astype(str)) > 0.7
    np.testing.assert_allclose(np.array(rows)[:, 1:].astype(float).sum(axis=1), 1)
