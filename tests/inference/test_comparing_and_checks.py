"""Comparisons and checks, against statsmodels and enumeration."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.formula.api import glm, ols
from statsmodels.stats.diagnostic import het_breuschpagan
from statsmodels.tools.eval_measures import aicc

from paratope import InputError, compare, fit_formula

RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame({"x": np.tile(np.arange(1.0, 11), 3), "lot": np.repeat([*"ABC"], 10)})
NOISE = RANDOM.normal(0, 0.5, 30)
ROWS["y"] = np.repeat([1, 2, 3], 10) + 0.7 * ROWS.x + NOISE
ROWS["curved"] = 0.1 * ROWS.x**2 + NOISE
ROWS["counts"] = RANDOM.poisson(np.exp(1 + 0.2 * ROWS.x))


def fitted(formula, target="y", **more):
    return fit_formula(formula, ROWS, ROWS[target], **more)


def test_nested_models_have_the_f_test_and_aicc_of_statsmodels():
    # Spelled so that nothing but their curves shows the nesting.
    texts = {"one": "a + b*x", "parallel": "k*(x - x0[lot])", "free": "a[lot] + b[lot]*x"}
    table = compare({name: fitted(text) for name, text in texts.items()})
    references = [ols(f"y ~ {terms}", ROWS).fit() for terms in ("x", "lot + x", "lot*x")]
    assert table.constants.tolist() == [2, 4, 6]
    assert table.against.tolist()[1:] == ["one", "parallel"]
    for at in (1, 2):
        expected = references[at].compare_f_test(references[at - 1])[:2]
        assert (table.f.iloc[at], table.p.iloc[at]) == pytest.approx(expected, rel=1e-4)
    expected = [aicc(each.llf, 30, len(each.params) + 1) for each in references]
    assert table.aicc.tolist() == pytest.approx(expected)
    assert table.weight.sum() == pytest.approx(1)
    assert table.weight["parallel"] > 0.9


def test_the_score_does_not_depend_on_units():
    def weights(factor):
        texts = ("a[lot] + b*x", "a[lot] + b[lot]*x")
        return compare([fit_formula(text, ROWS, factor * ROWS.y) for text in texts]).weight.tolist()

    assert weights(1e6) == pytest.approx(weights(1), rel=1e-2)


def test_models_that_are_not_nested_have_no_test():
    table = compare([fitted("a*exp(k*x)"), fitted("a + b*x + c*x**2")])
    assert table.p.isna().all()


def test_counts_are_compared_by_their_likelihood_ratio():
    texts = ("exp(a + b*x)", "exp(a + b*x + c*x**2)")
    table = compare([fitted(text, "counts", loss="poisson") for text in texts])
    family = sm.families.Poisson()
    small, large = (glm(f"counts ~ {t}", ROWS, family=family).fit() for t in ("x", "x + I(x**2)"))
    assert table.p[1] == pytest.approx(stats.chi2.sf(small.deviance - large.deviance, 1), rel=1e-4)


def test_models_that_learn_their_noise_are_tested_under_that_of_the_larger():
    y = ROWS.x ** np.repeat([2, 2, 2.3], 10) * np.exp(NOISE / 5)
    shared, separate = (fit_formula(f"a*x**{n}", ROWS, y, loss="auto") for n in ("n", "n[lot]"))
    logs = ROWS.assign(y=np.log(y), x=np.log(ROWS.x))
    expected = ols("y ~ x:lot", logs).fit().compare_f_test(ols("y ~ x", logs).fit())[0]
    assert compare([shared, separate]).f[1] == pytest.approx(expected, rel=0.1)


def test_what_does_not_compare_is_refused():
    line = fitted("a + b*x", "counts")
    for models, message in [
        ([line], "two or more"),
        ([line, "a*x"], "Only fitted"),
        ([line, fitted("a*x")], "different targets"),
        ([line, fit_formula("a*x", ROWS[:9], ROWS.counts[:9])], "30 and 9"),
        ([line, fitted("a*x", "counts", loss="poisson")], "different losses"),
    ]:
        with pytest.raises(InputError, match=message):
            compare(models)


def test_each_constant_is_tested_for_a_difference_between_groups():
    table = fitted("a[lot] + b[lot]*x").compare_groups()
    full = ols("y ~ lot*x", ROWS).fit()
    for name, terms in {"a": "x:lot", "b": "lot + x", "all of these": "x"}.items():
        expected = full.compare_f_test(ols(f"y ~ {terms}", ROWS).fit())
        assert [*table.loc[name, ["f", "p", "extra_freedom"]]] == pytest.approx(expected, rel=1e-4)
    # A constant that the model shares is tested too.
    assert fitted("a[lot] + b*x").compare_groups("b").p["b"] == pytest.approx(table.p["b"])
    with pytest.raises(InputError, match="no groups"):
        fitted("a + b*x").compare_groups()


@pytest.mark.parametrize("weights", [None, RANDOM.uniform(0.5, 2, 30)])
def test_lack_of_fit_is_the_f_test_against_the_replicates_means(weights):
    check = fitted("a + b*x", "curved", sample_weight=weights).checks.loc["lack of fit"]
    means, line = (
        sm.WLS.from_formula(
            f"curved ~ {terms}", ROWS, weights=1 if weights is None else weights
        ).fit()
        for terms in ("C(x)", "x")
    )
    assert (check.statistic, check.p) == pytest.approx(means.compare_f_test(line)[:2])
    assert not check.passed


def test_a_sound_fit_passes_and_an_exact_one_takes_no_checks():
    sound = fitted("a*x**2 + b", "curved")
    assert sound.checks.passed.tolist() == [True, True, True]
    assert sound.outliers.empty
    exact = fit_formula("a*x", ROWS, ROWS.x / 3)
    assert exact.checks.empty
    assert exact.outliers.empty


def test_the_runs_test_is_exact():
    x = np.arange(14.0)
    model = fit_formula("a + b*x", x, np.sin(x / 2))
    is_above = np.sin(x / 2) > model.predict(x)
    runs = 1 + np.count_nonzero(np.diff(is_above))
    every = (np.isin(x, above) for above in combinations(x, is_above.sum()))
    p = np.mean([1 + np.count_nonzero(np.diff(each)) <= runs for each in every])
    assert [*model.checks.loc["pattern"]][:2] == pytest.approx([runs, p])


def test_small_counts_and_classes_are_no_pattern():
    x, random = np.linspace(0, 10, 200), np.random.default_rng(0)
    counts = random.poisson(30 * np.exp(-x))
    assert fit_formula("a*exp(-k*x)", x, counts, loss="poisson").checks.passed["pattern"]
    assert fit_formula(
        "a + b*x", x, random.logistic(size=200) < x - 4, loss="logistic"
    ).checks.empty


def test_a_drift_shows_in_the_order_of_the_rows():
    x = np.random.default_rng(1).uniform(1, 9, 40)
    check = fit_formula("a*x + b", x, x + np.linspace(0, 1, 40)).checks.loc["pattern"]
    assert not check.passed
    assert "in the order of the rows" in check.finding


def test_noise_that_grows_fails_koenkers_test_but_makes_no_outliers():
    x = np.geomspace(1, 1000, 60)
    y = x * np.random.default_rng(2).normal(1, 0.1, 60)
    model, reference = fit_formula("a + b*x", x, y), sm.OLS(y, sm.add_constant(x)).fit()
    expected = het_breuschpagan(reference.resid, reference.model.exog)[:2]
    assert [*model.checks.loc["even noise"]][:3] == pytest.approx([*expected, False])
    assert model.outliers.empty
    assert fit_formula("a + b*x", x, y, loss="auto").checks.passed.all()


def test_error_bars_that_are_too_small_fail():
    assert fitted("a[lot] + b*x", sigma=0.5).checks.passed["error bars"]
    assert not fitted("a[lot] + b*x", sigma=0.2).checks.passed["error bars"]


def test_outliers_are_those_of_statsmodels_and_those_that_they_hide():
    y = ROWS.y + np.select([ROWS.index == 7, ROWS.index == 21], [40, -4])
    found = fit_formula("a[lot] + b*x", ROWS, y).outliers
    expected = ols("y ~ lot + x", ROWS.assign(y=y)).fit().outlier_test().loc[7]
    assert found.index.tolist() == [7, 21]
    assert [*found.loc[7, ["studentized", "p"]]] == pytest.approx([*expected.iloc[[0, 2]]])
    # A row of weight 0 is left out, and the others keep their numbers.
    again = fit_formula("a[lot] + b*x", ROWS, y, sample_weight=1.0 * (ROWS.index != 7))
    assert again.outliers.index.tolist() == [21]
