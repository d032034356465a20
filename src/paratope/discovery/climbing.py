"""Climbing on the score itself, from the best formulas to those one step away."""

from collections.abc import Iterator, Sequence

import numpy as np

from paratope.discovery.pool import Pool, Proposal
from paratope.discovery.proposers.further_terms import with_further_terms
from paratope.discovery.proposers.neighbours import neighbours
from paratope.discovery.proposers.plain_sums import plain_sums
from paratope.discovery.tables import MANY_ROWS
from paratope.fitting.fit import Fit
from paratope.formula import expression as tree
from paratope.formula.expression import Expression, Variable
from paratope.formula.holes import closed, filled, holes, in_terms_of
from paratope.formula.parameters import as_numbers, level_constants, parameters_in
from paratope.likelihood.summaries import root_mean_square
from paratope.scoring.coincidences import unrelated_dimensions

_CLIMBS, _ROWS_TO_CLIMB = 5, 1000  # On more rows, a few nats seldom change the choice.
_SLOW_CLIMBS = 3
_WORTH_A_STEP = 0.5  # nats
_SAME = 0.01  # of the residuals: a formula that lies so near to the best is that one
_TERMS = 4  # that are tried at each step of growth


def grow(pool: Pool, fit: Fit | None, hole: str) -> None:
    """Add plain terms to a filling, for as long as that shortens its description."""
    scorer = pool.scorer
    while fit and not (fit.is_exact or pool.is_late()):
        if any(each.is_provisional for each in holes(fit.expression).values()):
            return
        if len(holes(fit.expression)[hole].components) > 2:  # A sum has steps of its own.
            return
        longer = with_further_terms(
            fit, hole, scorer.solver, scorer.problem.settings.operators, _TERMS
        )
        found = pool.consider((Proposal(pool.finisher.tidy(e), "further terms") for e in longer), 1)
        fit = found if found and found.score.total < fit.score.total - _WORTH_A_STEP else None


def exchange_terms(pool: Pool) -> None:
    """Of the best formula of a plain table, for plain ones. Few rows would not tell them apart."""
    best, scorer = pool.best, pool.scorer
    if best is None or best.is_exact or len(scorer.data.target) <= MANY_ROWS:
        return
    if scorer.data.categories or pool.likelihood.has_tolerance:
        return
    formula = as_numbers(closed(best.expression))
    data, (name,) = scorer.data, holes(best.expression)
    values = tree.evaluate(formula, data.inputs)
    # Rows that count as outliers may only lack a term, so they get their full weight too.
    tables = [pool.likelihood.weighed(data, values)]
    if pool.likelihood.is_reweighted:
        tables.append(pool.likelihood.weighed(data))
    sums = (
        e for each in tables for e in plain_sums(formula, each, scorer.problem.settings.operators)
    )
    least = _SAME * root_mean_square(data.target - values)
    new = (e for e in sums if root_mean_square(tree.evaluate(e, data.inputs) - values) > least)
    pool.consider((Proposal(filled(best.expression, name, each), "plain sums") for each in new), 2)


def climb(pool: Pool, favourites: Sequence[Proposal], effort: float) -> None:
    """To the neighbours of the best fillings, which the islands' rougher measure may miss."""
    best = pool.best
    # An exact filling of a template may still hold a part that its frame undoes.
    if best is None or (best.is_exact and pool.scorer.problem.is_lone_hole):
        return
    if not pool.is_quick(best.expression):
        for hole in holes(best.expression):
            _climb_from_the_best(pool, hole)
        return
    starts: set[Expression] = set()
    affordable = min(_ROWS_TO_CLIMB // len(pool.scorer.data.target), int(10 * effort))
    for number in range(min(_CLIMBS, 1 + affordable)):
        first = [*map(pool.finish, favourites)] if number == 1 else []
        options = (fit.expression for fit in filter(None, [*first, *pool.ranked()[:3]]))
        if start := next((each for each in options if each not in starts), None):
            starts.add(start)
            pool.consider_all(_neighbours(pool, start, next(iter(holes(start)))))


def _climb_from_the_best(pool: Pool, hole: str) -> None:
    for _ in range(_SLOW_CLIMBS):
        if (best := pool.best) is None or pool.is_late():
            return
        tidy = pool.finisher.tidy
        pool.consider(
            (Proposal(tidy(e), by) for e, by in _neighbours(pool, best.expression, hole)), 2
        )
        if (pool.best or best).score.total > best.score.total - _WORTH_A_STEP:
            return


def _neighbours(pool: Pool, expression: Expression, name: str) -> Iterator[Proposal]:
    """With any level constants as further inputs."""
    scorer, hole = pool.scorer, holes(expression)[name]
    # A law's name is no reason to keep a part that an exact fit can do without.
    if hole.components and pool.best and pool.best.is_exact and not level_constants(hole.body):
        hole = holes(filled(expression, name, as_numbers(hole.body)))[name]
    width, named = len(hole.quantities), [*parameters_in(hole.body).values()]
    inputs: list[Expression] = [*map(Variable, range(width)), *named]
    if hole.components or not width or (formula := in_terms_of(hole.body, inputs)) is None:
        return
    table = np.zeros((len(scorer.data.target), len(inputs)))  # At 0, they get no free power.
    for at, each in enumerate(hole.quantities):
        table[:, at] = tree.evaluate(each, scorer.data.inputs)
    dimensions = unrelated_dimensions(len(inputs) + 1) if named else scorer.limits.dimensions(hole)
    for each in neighbours(formula, table, dimensions):
        yield Proposal(filled(expression, name, tree.with_inputs(each, inputs)), "neighbours")
