"""A tolerance: the shortest formula within it on every row, at its least worst error."""

import numpy as np
import pandas as pd
import pytest
from commands import paratope
from scipy.optimize import linprog

from paratope import InputError, MisfitWarning, SymbolicRegressor, fit_formula, load

X = np.linspace(0, 1, 200)
QUICK = {"effort": 0.02, "random_state": 0}


def test_the_worst_error_is_that_of_a_linear_programme():
    design, y, ones = np.vander(X, 4), np.exp(2 * X), np.ones((200, 1))
    limits = np.block([[design, -ones], [-design, -ones]])
    least = linprog([0, 0, 0, 0, 1], limits, np.r_[y, -y], bounds=(None, None)).fun
    model = fit_formula("a*x**3 + b*x**2 + c*x + d", X, y, tolerance=0.02)
    worst = np.abs(model.rounded_formula(X[:, None]) - y).max()
    assert least <= worst == model.chosen_fit.error < 1.05 * least
    assert np.abs(np.polyval(np.polyfit(X, y, 3), X) - y).max() > 1.5 * least


def test_a_looser_tolerance_gives_a_shorter_formula(tmp_path):
    y, sizes = 1 / np.log(2 + X + np.sqrt(1 + 9 * X**3)), []
    for share in (0.1, 0.003):
        SymbolicRegressor(tolerance=f"{100 * share}%", **QUICK).fit(X[:, None], y).save(
            tmp_path / "m"
        )
        model = load(tmp_path / "m")
        front, row = model.front_, model.model_.chosen
        worst = [np.abs(model.select(at).predict(X[:, None]) / y - 1).max() for at in front.index]
        assert front.error.tolist() == pytest.approx(worst, abs=1e-12)
        assert worst[row] <= share < min(worst[:row])
        assert model.tolerance == f"{100 * share}%"
        sizes.append(front["size"][row])
    assert sizes[0] < sizes[1]


def test_a_tolerance_that_is_missed_is_said_first(tmp_path):
    y = X + np.random.default_rng(0).normal(0, 0.1, 200)
    with pytest.warns(MisfitWarning, match="beyond the tolerance of 0.01"):
        fit_formula("a*x", X, y, tolerance=0.01)
    pd.DataFrame({"x": X, "y": y}).to_csv(path := tmp_path / "rough.csv", index=False)
    done = paratope("fit", path, "--tolerance", 0.01, "--effort", 0.01)
    assert done.out.startswith("This formula misses a row by") and "worst error" in done.out


@pytest.mark.parametrize(
    ("given", "message"),
    [
        *(
            ({"tolerance": bad}, "positive number")
            for bad in (0, "-1%", "tight", np.nan, [1], True)
        ),
        ({"tolerance": 1, "loss": "huber"}, "takes the place of a loss"),
        ({"tolerance": 1, "sigma": 0.1}, "no weights or error bars"),
        ({"tolerance": "1%"}, "no meaning where 'y' is 0"),
    ],
)
def test_a_bad_tolerance_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        fit_formula("a*x", X, X, **given)
