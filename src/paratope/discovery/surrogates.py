"""Under a tolerance, the shortest formula that keeps within it is chosen, whatever its score."""

from dataclasses import replace

from paratope.data.observations import Observations
from paratope.discovery.front import size_of
from paratope.fitting.fit import UNPROVED, Fit
from paratope.fitting.minimax import minimax, rounded_within_tolerance
from paratope.fitting.samples import relevelled
from paratope.formula.template import Template
from paratope.likelihood.summaries import root_mean_square
from paratope.scoring.scorer import Scorer

_CLOSEST = 3  # formulas that are refitted, even if none can keep within the tolerance


def with_least_worst_errors(fits: list[Fit], scorer: Scorer, data: Observations) -> list[Fit]:
    """Those that could be the shortest within the tolerance are refitted to their worst rows."""
    solver, tolerance = replace(scorer.solver, data=data), scorer.likelihood.tolerance
    sound = sorted(filter(_is_sound, fits), key=size_of) or fits
    closest, refitted = sorted(sound, key=lambda fit: fit.error)[:_CLOSEST], dict[Fit, Fit]()
    for fit in sound:
        if any(f.error <= tolerance and size_of(f) < size_of(fit) for f in refitted.values()):
            break
        if fit in closest or root_mean_square(solver.residuals(fit.expression)) <= tolerance:
            formula = rounded_within_tolerance(minimax(fit.expression, solver), solver)
            checked = scorer.as_it_stands(relevelled(formula, scorer.data.categories_by_column))
            refitted[fit] = fit
            if checked and _is_sound(checked):
                error = scorer.likelihood.error(data, Template(formula).evaluate(data.inputs))
                refitted[fit] = replace(fit, template=Template(formula), error=error)
    return [refitted.get(fit, fit) for fit in sound]


def shortest_size(fits: list[Fit], scorer: Scorer) -> int:
    """Of the formulas within the tolerance, if there are any. No longer one is worth breeding."""
    fits, tolerance = (
        with_least_worst_errors(fits, scorer, scorer.data),
        scorer.likelihood.tolerance,
    )
    sizes = (size_of(fit) for fit in fits if fit.error <= tolerance)
    return min(sizes, default=scorer.problem.settings.max_size)


def _is_sound(fit: Fit) -> bool:
    """A surrogate is used between the rows, and so must have no pole or spike there."""
    return not fit.score.violations and fit.score.total < UNPROVED / 2
