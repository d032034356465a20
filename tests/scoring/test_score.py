"""The parts of the score that chooses a formula."""

import numpy as np
import pytest
from random_trees import random_tree
from scipy import integrate, stats
from sklearn.linear_model import BayesianRidge

from paratope.data.observations import Observations
from paratope.discovery.proposers.ridge import ridge
from paratope.fitting.fit import UNPROVED
from paratope.formula.expression import constants, evaluate
from paratope.formula.holes import filled
from paratope.formula.parse import parse
from paratope.likelihood.base import Likelihood
from paratope.likelihood.learned import Learned
from paratope.likelihood.mixture import mixed_interval
from paratope.likelihood.robust import Absolute
from paratope.problem.problem import Problem
from paratope.scoring.coincidences import coincidences
from paratope.scoring.limits import Limits
from paratope.scoring.proof import is_finite_throughout
from paratope.scoring.regressions import as_regression
from paratope.scoring.scorer import Scorer

NAMES = ["m", "v", "c"]
INPUTS = np.random.default_rng(0).uniform([1, 1, 3], [5, 2, 10], (300, 3))
NOISE = np.random.default_rng(1).normal(0, 0.1, 300)


def nats(text, target, inputs=INPUTS):
    task = Problem(Observations(inputs, target))
    scorer = Scorer(Limits(task), task.data, Likelihood())
    return scorer.as_it_stands(filled(task.form, "f", parse(text, NAMES))).score.total


def test_a_large_offset_makes_no_term_cheaper():
    def price_of_a_term(offset):
        target = offset + NOISE
        return nats(f"0.001*m + {offset}", target) - nats(f"{offset + 0.003}", target)

    assert price_of_a_term(1e6) == pytest.approx(price_of_a_term(7.0), abs=0.05)


@pytest.mark.parametrize(
    ("wild", "tame", "least"),
    [
        ("1e-9/(c - 5.1)**2", "1e-9/(c + 5.1)**2", UNPROVED / 2),  # a pole
        ("1e-38*exp(m*v*c)", "1e-38*exp(m*v/c)", 20),  # an explosion in a corner
        ("1e-9*sin(c**5)", "1e-9*sin(c**0.5)", 250),  # a wave that turns between the rows
    ],
)
def test_what_a_formula_does_between_the_rows_counts_against_it(wild, tame, least):
    target = INPUTS[:, 0] + NOISE
    assert nats(f"m + {wild}", target) - nats(f"m + {tame}", target) > least


def test_a_gap_is_allowed_only_where_the_rows_explain_it():
    slower = INPUTS[INPUTS[:, 0] < 0.5 * INPUTS[:, 2]]  # The ranges overlap, but m < c/2.
    law, pole = "v/sqrt(1 - 4*m**2/c**2)", "m + 1/(c - 5.1)"
    for text, inputs in ((law, slower), (pole, INPUTS)):
        target = evaluate(parse(text, NAMES), inputs) + NOISE[: len(inputs)]
        assert not is_finite_throughout(parse(text, NAMES), inputs.min(axis=0), inputs.max(axis=0))
        assert nats(text, target, inputs) < 1e3
    edge = float((INPUTS[:, 2] - INPUTS[:, 0]).min()) - 0.001  # It merely clears the last row.
    assert nats(f"m + 0.01*sqrt(c - m - {edge})", INPUTS[:, 0] + NOISE) > UNPROVED / 2


def test_a_proof_holds_on_a_dense_sample_and_goes_beyond_one_box():
    rng, low, high = np.random.default_rng(3), np.array([0.5, -1, -3]), np.array([3, 2, -1])
    points, proved = rng.uniform(low, high, (5000, 3)), 0
    for _ in range(200):
        if is_finite_throughout(tree := random_tree(rng, 8, 3), low, high):
            assert np.isfinite(evaluate(tree, points)).all(), tree
            proved += 1
    assert 50 < proved < 170
    assert is_finite_throughout(parse("1/(v*v - v + 0.3)", NAMES), low, high)
    assert not is_finite_throughout(parse("1/(v*v - v + 0.25)", NAMES), low, high)


@pytest.mark.parametrize(
    ("text", "count"),
    [("1.5*m*v**2", 0), ("m*v", 1), ("1.5*(m + v)", 1), ("1.5*exp(-m)", 1), ("1.5*log(m) + 2", 1),
     ("1.5/(1 + 0.3*m)", 0), ("1.5/(1 + m)", 1)],
)  # fmt: skip
def test_coincidences(text, count):
    dimensions, formula = [1.0, 2**0.5, 3**0.5, 5**0.5], parse(text, NAMES)
    found, loosened = coincidences(formula, dimensions)
    assert found == count == len(constants(loosened)) - len(constants(formula))
    np.testing.assert_allclose(evaluate(loosened, INPUTS), evaluate(formula, INPUTS))


@pytest.mark.parametrize(
    ("text", "columns"),
    [("2.1*m - v + 3.3", 2), ("2.1*m**0.7/v", 2), ("2.1*sqrt(c)*exp(0.3*m - v/2.5)", 3),
     ("2.1*m*v + 1.0", 0), ("2.1*m + 1.1*m**2", 0), ("exp(m*v)", 0)],
)  # fmt: skip
def test_regressions_are_known_by_their_form(text, columns):
    found = as_regression(parse(text, NAMES))
    assert (len(found.slopes) if found else 0) == columns


def test_ridge_agrees_with_scikit_learns_bayesian_one():
    rng = np.random.default_rng(4)
    inputs = stats.zscore(rng.normal(size=(40, 12)) + rng.normal(size=(40, 1)))
    target = inputs @ rng.normal(0.3, 0.2, 12) + rng.normal(0, 1.5, 40)
    ours = evaluate(ridge(Observations(inputs, target)).expression, inputs)
    np.testing.assert_allclose(ours, BayesianRidge().fit(inputs, target).predict(inputs), atol=0.15)


def test_likelihoods_are_scipys():
    heavy = np.random.default_rng(5).standard_t(4, 300)
    scale = stats.t.fit(heavy, fdf=4, floc=0)[2]
    expected = -stats.t.logpdf(heavy, 4, scale=scale).sum()
    assert Learned(has_heavy_tails=True).nats(heavy, 0.0) == pytest.approx(expected, abs=0.01)
    spread = np.sqrt(np.mean(NOISE**2))
    assert Likelihood().nats(NOISE, 0.0) == pytest.approx(
        -stats.norm.logpdf(NOISE, scale=spread).sum()
    )
    mean, noise = INPUTS[:, 2], Learned(crossover=1e-9)
    data = Observations(INPUTS, mean * np.exp(3 * NOISE - 0.045))
    ours = noise.nats(noise.residuals(data, mean), 0.0) + noise.scaling_nats(data)
    exact = -stats.lognorm.logpdf(data.target, 0.3, scale=mean * np.exp(-0.045)).sum()
    assert ours == pytest.approx(exact, abs=3.5)
    assert Absolute().error(data, mean) == pytest.approx(np.abs(data.target - mean).mean())


def test_a_mixed_interval_holds_its_share_of_the_mixture():
    weights, means, spreads = (
        np.array([0.6, 0.39, 0.01]),
        np.array([0, 3, 1e6]),
        np.array([1, 2, 9]),
    )
    reach = stats.norm.ppf(0.95) * spreads
    parts = (each[:, None] for each in (means, means - reach, means + reach))
    (low,), (high,) = mixed_interval(weights, *parts, 0.9)

    def density(x):
        return weights @ stats.norm.pdf(x, means, spreads)

    assert integrate.quad(density, -30, low)[0] == pytest.approx(0.05, abs=1e-4)
    assert integrate.quad(density, low, high)[0] == pytest.approx(0.9, abs=1e-4)
