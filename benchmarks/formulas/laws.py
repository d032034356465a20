"""One tool's try at one law."""

import time
from unittest import mock

import numpy as np

from benchmarks.formulas.scoring import recovered, symbolically_equal
from paratope.data.observations import Observations
from paratope.discovery.first_fillings import first_filling
from paratope.discovery.loop import search
from paratope.discovery.pool import Pool, Proposal
from paratope.formula.expression import Constant, rewritten
from paratope.formula.formula import Formula
from paratope.formula.holes import filled, holes
from paratope.formula.parse import parse
from paratope.problem.problem import Problem
from paratope.problem.settings import Settings
from paratope.scoring.limits import Limits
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
    "periodogram": {"periodogram": False},
    "parts": {"parts": 0.0},
    "relations": {"relations": 0.0},
    "angles": {"angles": 0.0},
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
    if run.noise and not is_recovered and run.tool == "paratope":
        result["lead"] = lead_of_law(law, task, outcome.choice)
    if run.suite == "feynman":  # A formula that is not even numerically right is not simplified.
        result["srbench"] = is_recovered and symbolically_equal(found, truth)
    return result


def lead_of_law(law, problem, choice) -> float:
    """The nats by which the law itself scores better. Above 0 the search has failed, and below 0
    the rows cannot show the law."""
    text = str(law.expression()).replace("Abs", "abs")
    formula, form = rewritten(parse(text, law.names), _loosened), first_filling(problem)
    with np.errstate(all="ignore"):
        pool = Pool(Limits(problem), problem.data, choice.likelihood, lambda: False)
        fit = pool.finish(Proposal(filled(form, *holes(form), formula), "guess"))
    return float(choice.chosen.score.total - fit.score.total) if fit else 0.0


def _loosened(node):
    if isinstance(node, Constant):
        return Constant(node.value, fitted=bool(6 * node.value % 1))
    return None
