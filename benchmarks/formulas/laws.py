"""One tool's try at one law."""

import time
from unittest import mock

import numpy as np

from benchmarks.formulas.scoring import recovered, symbolically_equal
from paratope.data.observations import Observations
from paratope.discovery.loop import search
from paratope.formula.formula import Formula
from paratope.problem.problem import Problem
from paratope.problem.settings import Settings
from paratope.search.mechanisms import MECHANISMS

ABLATIONS = {
    "nothing": {},
    "evolution": {"evolves": False, "elite_share": 0.0, "donations": 0, "parts": 0.0},
    "editing": {"edits": False},
    "pairs": {"pairing": 0.0},
    "donations": {"donations": 0},
    "elite": {"elite_share": 0.0},
    "automaton": {"learning_rate": 0.0},
    "explorers": {"explores": False},
    "robust": {"robust": 0.0},
    "inversion": {"inversion": 0.0},
    "pursuit": {"pursuit": 0.0},
    "suspects": {"suspects": 1},
    "addends": {"addends": False},
    "periodogram": {"periodogram": False},
    "patches": {"patches": 0.0},
    "parts": {"parts": 0.0},
    "subproblems": {"subproblems": 0.0},
    "relations": {"relations": 0.0},
    "angles": {"angles": False},
}


def attempt(law, run) -> dict:
    inputs, target, fresh_inputs, fresh_target = law.rows(run.seed, run.noise)
    solver_seed = run.seed + 1000
    if run.tool == "operon":
        from benchmarks.formulas import operon

        start = time.monotonic()
        model = operon.fit(inputs, target, run.seconds, solver_seed, exact=not run.noise)
        took, found = time.monotonic() - start, operon.expression(model, law.symbols())
    else:
        settings = Settings(effort=run.effort) if run.effort else Settings(max_time=run.seconds)
        task = Problem(
            Observations(inputs, target), settings, law.dimensions if run.units else None
        )
        mechanisms = MECHANISMS._replace(**ABLATIONS[run.without])
        with mock.patch("paratope.search.islands.archipelago.MECHANISMS", mechanisms):
            outcome = search(task, seed=solver_seed)
        formula = Formula(outcome.choice.chosen.expression, tuple(law.names))
        took, found = outcome.seconds, formula.sympy()
    sigma = run.noise * np.sqrt(np.mean(target**2))
    truth = law.expression()
    is_recovered = recovered(found, truth, law.symbols(), fresh_inputs, fresh_target, sigma)
    result = {"recovered": is_recovered, "took": took, "formula": str(found)}
    if run.suite == "feynman":  # A formula that is not even numerically right is not simplified.
        result["srbench"] = is_recovered and symbolically_equal(found, truth)
    return result
