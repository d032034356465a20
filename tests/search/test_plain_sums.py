"""Sums of plain terms, and the time that a large table spends on laws of one input."""

from itertools import combinations

import numpy as np

from paratope import SymbolicRegressor
from paratope.data.observations import Observations
from paratope.discovery.proposers import sums
from paratope.discovery.proposers.plain_sums import _best_subsets, plain_sums
from paratope.formula.expression import evaluate, operators, terms
from paratope.formula.parse import parse
from paratope.problem.settings import DEFAULT_OPERATORS

RNG = np.random.default_rng(0)
INPUTS, NOISE = RNG.uniform(0.5, 6, (600, 2)), RNG.normal(size=600)


def test_the_beam_finds_the_subset_that_trying_all_finds():
    design = RNG.normal(size=(14, 60)) + RNG.normal(size=60)
    design /= np.linalg.norm(design, axis=1)[:, None]
    target, prices = design[[2, 5, 11]].sum(axis=0) + 0.02 * NOISE[:60], RNG.uniform(3, 8, 14)

    def nats(chosen):
        left = np.linalg.lstsq(design[chosen].T, target)[1][0]
        return 30 * np.log(left) + prices[chosen].sum()

    every = ([*each] for count in range(1, 6) for each in combinations(range(14), count))
    assert _best_subsets(design, target, prices)[0] == min(every, key=nats)


def test_two_plain_terms_stand_for_a_power_law_with_an_offset():
    truth = 2 * INPUTS[:, 0] ** (1 / 3) - 0.3 * INPUTS[:, 0] * np.sin(INPUTS[:, 1])
    table, present = Observations(INPUTS, truth + 0.01 * NOISE), parse("0.1 + x**0.4", ["x", "y"])
    best = next(plain_sums(present, table, DEFAULT_OPERATORS))
    assert len([*terms(best)]) == 2
    assert np.std(evaluate(best, INPUTS) - truth) < 0.002
    assert operators(next(plain_sums(present, table, ("+", "*", "/")))) <= {"+", "*", "/"}


def test_the_spikes_of_a_pole_in_other_inputs_are_not_fitted_as_peaks(monkeypatch):
    climbs = []
    monkeypatch.setattr(sums.SumClimb, "path", lambda *_: climbs.append(1) or [])
    a, b, c, d = np.random.default_rng(1).uniform(-6, 6, (4, 1000))
    target = a + b * d + c**2 / (a * c + 2.7 * b - d**2)
    SymbolicRegressor(effort=0.05, random_state=0).fit(np.c_[a, b, c, d], target)
    assert not climbs
    SymbolicRegressor(effort=0.05, random_state=0).fit(
        np.c_[a, b], np.exp(-((a - 2) ** 2) * 4) + 0.6 * np.exp(-((a + 3) ** 2) * 9) + 0.003 * c
    )
    assert climbs
