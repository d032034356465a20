"""From the sample on which formulas were compared to all rows and all levels."""

import math
from collections.abc import Sequence
from dataclasses import replace

from paratope.data.observations import Observations
from paratope.discovery.finishing import Finisher
from paratope.fitting.fit import Fit
from paratope.fitting.samples import extended, with_every_level
from paratope.formula.expression import Expression, evaluate
from paratope.formula.holes import closed
from paratope.formula.template import Template
from paratope.scoring.scorer import Scorer

ROWS_TO_CHOOSE = 16384  # Only a few formulas are fitted to the rows beyond these.


def on_all_rows(
    ranked: list[Fit], finer: Sequence[Expression], sampled: Scorer, data: Observations
) -> list[Fit]:
    """With their errors there, and the best one's constants. The scores stay the sample's, and a
    `finer` formula's lies as far from the best one's as it does on all rows."""
    likelihood = sampled.likelihood
    whole = Scorer(sampled.limits, data, likelihood)
    some = Scorer(sampled.limits, with_every_level(data, ROWS_TO_CHOOSE), likelihood)
    moved: list[Fit] = []
    for fit in ranked:
        formula = fit.expression
        if fit.template.varying:
            formula = _refitted(extended(formula, some.data, likelihood), some)
        if not moved and (len(some.data.target) < len(data.target) or not fit.template.varying):
            formula = _refitted(formula, whole)
        error = likelihood.error(data, evaluate(formula, data.inputs))
        if math.isfinite(error) and (
            formula is fit.expression or whole.keeps_shapes(closed(formula))
        ):
            moved.append(replace(fit, template=Template(formula), error=error))
    if finer and moved and (best := whole.as_it_stands(moved[0].expression)):
        shift = moved[0].score.total - best.score.total
        for formula in filter(None, map(whole.solver.minimise, finer)):
            if whole.solver.misfit(formula) <= best.score.total:
                found = whole.as_it_stands(Finisher(whole).finished(formula) or formula)
                if found and not found.score.violations:
                    score = found.score._replace(residuals=found.score.residuals + shift)
                    moved.append(replace(found, score=score, proposer="rs-IGP"))
    return moved


def _refitted(formula: Expression, scorer: Scorer) -> Expression:
    refitted, finisher = scorer.solver.minimise(formula) or formula, Finisher(scorer)
    if Template(formula).varying:  # Each small change would be a long fit.
        return finisher.rounded(refitted)
    return finisher.finished(refitted) or formula
