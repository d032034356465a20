"""The linear formula in all columns, with its coefficients shrunk as far as the rows suggest.

Where many columns each matter a little, as in much of biology and economics, no few of them
predict as well as all do.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from paratope.data.observations import Observations
from paratope.discovery.finishing import Finisher
from paratope.fitting.fit import Fit
from paratope.formula.expression import Constant, Expression, Variable, call, evaluate
from paratope.formula.holes import holes
from paratope.scoring.priors import RIDGE_NATS
from paratope.scoring.scorer import Scorer

_PENALTIES = np.geomspace(1e-2, 1e3, 26)
_NO_SHRINKAGE = 0.9  # With this share of its freedom left, it is the plain linear formula.


class Ridge(NamedTuple):
    expression: Expression
    nats: float  # what its constants add to the misfit, in the marginal likelihood


def ridge_fit(scorer: Scorer) -> Fit | None:
    """Scored by its own prior. No solver may move its constants, and so it stands as it is."""
    data, likelihood, (hole,) = scorer.data, scorer.likelihood, holes(scorer.problem.form).values()
    if not hole.quantities:
        return None
    inputs = np.column_stack([evaluate(each, data.inputs) for each in hole.quantities])
    found = ridge(replace(data, inputs=inputs))
    if found and likelihood.is_reweighted:
        working = likelihood.working(data, evaluate(found.expression, inputs))
        found = ridge(replace(working, inputs=inputs))
    if found is None:
        return None
    finisher = Finisher(scorer)
    formula = finisher.rounded(finisher.tidy(replace(hole, body=found.expression)))
    if (fit := scorer.as_it_stands(formula)) is None:
        return None
    score = fit.score
    if scorer.problem.dimensions is None:
        residuals = scorer.solver.misfit(formula)
        score = score._replace(residuals=residuals, constants=found.nats, form=RIDGE_NATS)
    return replace(fit, score=score, proposer="ridge")


def ridge(table: Observations) -> Ridge | None:
    """The coefficients of the standardised columns share one Gaussian prior (MacKay 1992)."""
    weights, rows = table.scales**2 / np.mean(table.scales**2), len(table.target)
    means, mean = weights @ table.inputs / rows, float(weights @ table.target / rows)
    deviations = np.sqrt(weights @ (table.inputs - means) ** 2 / rows)
    used = np.flatnonzero(np.ptp(table.inputs, axis=0) > 0)
    design = (table.inputs - means)[:, used] / deviations[used] * np.sqrt(weights)[:, None]
    target = (table.target - mean) * np.sqrt(weights)
    if len(used) < 2 or not (target.any() and np.isfinite(design).all()):
        return None
    left, singular, right = np.linalg.svd(design, full_matrices=False)
    along, kept = left.T @ target, singular**2 / (singular**2 + _PENALTIES[:, None])
    penalised = np.maximum(target @ target - kept @ along**2, 1e-12 * target @ target)
    volume = np.log1p(singular**2 / _PENALTIES[:, None]).sum(axis=1) / 2
    best = int(np.argmin((rows - 1) / 2 * np.log(penalised) + volume))
    if kept[best].sum() > _NO_SHRINKAGE * len(used):
        return None
    standard = right.T @ (singular / (singular**2 + _PENALTIES[best]) * along)
    residuals, slopes = target - design @ standard, standard / deviations[used]
    formula: Expression = Constant(mean - float(slopes @ means[used]))
    for column, slope in zip(used.tolist(), slopes.tolist(), strict=True):
        formula = call("+", formula, call("*", Constant(slope), Variable(column)))
    noise = math.sqrt(penalised[best] / rows)
    level = math.log(math.hypot(1.0, mean * math.sqrt(rows) / noise))
    shrinkage = rows / 2 * math.log(max(penalised[best] / max(residuals @ residuals, 1e-300), 1.0))
    return Ridge(formula, float(volume[best]) + shrinkage + level)
