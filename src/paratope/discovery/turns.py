"""The tables on which formulas are proposed, in their order, and each one's share of the budget."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice, product

import numpy as np

from paratope.discovery.budget import Budget
from paratope.discovery.fillings import form_of
from paratope.discovery.links import IDENTITY, POWER_LINKS, Link, link_within
from paratope.discovery.pool import Pool
from paratope.fitting.fit import Fit
from paratope.formula.expression import UNBOUNDED, Expression, operators, size
from paratope.formula.holes import closed, holes
from paratope.problem.problem import Problem

ROWS_OF_A_LEVEL = 5  # Fewer show no form.
# On the problem's own table, the noise is learned anew after these shares of the budget.
_REVIEWS = (0.06, 0.12, 0.4, 1.0)
_TURNS = 8  # on other tables, at an effort of 1
_TRIAL_SHARE = 0.4  # of a turn, for one that only tries another noise
_BREEDING_SHARE = 0.75  # of the work, where judging the formulas takes much time too
_BORROWING_SHARE = 0.5  # of what is left, for a table that has other outputs' parts as inputs
_SAME_LAW_NATS = 2.0  # A regression may be so much cheaper than the law that it is.
_FEW_ROWS = 64
_LONG_SUM = 4  # components
_LITTLE = 0.01  # of the variance
_HIDDEN_BY_LEVELS = 0.3  # A formula that leaves this share of the variance may have missed them.


@dataclass(frozen=True)
class Turn:
    """What one table is made for."""

    hole: str
    until: float = 0.0  # the share of the budget at which it ends; with 0, nothing is bred
    link: Link = IDENTITY
    is_one_level: bool = False  # whether it has only the rows of one level
    is_own_table: bool = False  # whether it is the problem's own, on which the islands live on
    parts: tuple[Expression, ...] = ()  # further inputs
    visit: int = 0  # how many turns the hole has had
    is_first: bool = True  # of its kind
    is_trial: bool = False  # whether it breeds under another noise, and solves rows for the hole
    learns: bool = True  # whether the likelihood is learned after it


def turns(problem: Problem, pool: Pool, budget: Budget, effort: float) -> Iterator[Turn]:
    """Each is planned when the one before has been judged."""
    names, likelihood = [*holes(problem.form)], pool.likelihood
    if problem.settings.preset == "paper":
        yield Turn(names[0], is_own_table=True, learns=False)
        yield Turn(names[0], 1.0, is_own_table=True)
        return
    is_own = problem.is_lone_hole and likelihood.is_least_squares
    if len(names) == 1:  # Twice where the table follows the fit, as in Fisher scoring.
        links = [IDENTITY] if is_own else _links(problem)
        for visit in (0,) if likelihood.is_least_squares else (0, 2):
            for link in links:
                learns = not likelihood.is_least_squares and link is IDENTITY
                yield Turn(names[0], link=link, is_own_table=is_own, visit=visit, learns=learns)
    done = 0.0
    # Parts of one formula are much alike, and so the largest is first tried without the others.
    for parts in (
        dict.fromkeys([problem.parts[:1], problem.parts]) if problem.parts and is_own else ()
    ):
        done += _BORROWING_SHARE * (1 - done)
        yield Turn(names[0], done, parts=parts, is_first=False, learns=False)
    if is_own:
        start, reviews, earlier = done, 0, None
        for visit, share in enumerate(_REVIEWS):
            if visit and _needs_levels(problem, pool):
                break
            if share == 1 and budget.seconds and _needs_shapes(pool):
                break
            # The noise must have been learned, and the laws tried again under it.
            may_end = share == 1 and reviews > 1
            if may_end and (
                _is_settled(pool) or (not budget.seconds and _has_stood(pool, earlier))
            ):
                return
            earlier = pool.leader
            done, is_trial = start + share * (1 - start), visit == 1
            is_due = visit > 0 or likelihood.alternative(pool.scorer.data) is None
            if done > budget.fraction or share == 1 or (is_due and not reviews):
                reviews += is_due
                yield Turn(
                    names[0],
                    done,
                    is_own_table=True,
                    visit=visit,
                    is_first=not visit,
                    is_trial=is_trial,
                    learns=is_due,
                )
            if not visit and _has_rich_levels(pool):
                yield Turn(names[0], is_one_level=True, learns=False)
        else:
            if not budget.seconds and _is_far_off(pool):
                budget.total *= 2
                yield Turn(names[0], 1.0, is_own_table=True, visit=len(_REVIEWS), is_first=False)
            if budget.seconds or not _needs_shapes(pool):
                return
            budget.total *= 2  # A formula that has them gets as much again.
            done = 0.5
    budget.total *= done + (1 - done) * _BREEDING_SHARE
    yield from _in_rotation(problem, pool, names, effort, done)


def _needs_levels(problem: Problem, pool: Pool) -> bool:
    """A category that no formula needs changes nothing."""
    if not problem.data.categories:
        return False
    if (leader := pool.leader) is None or leader.template.varying:
        return True
    return pool.scorer.unexplained(leader) > _HIDDEN_BY_LEVELS


def _needs_shapes(pool: Pool) -> bool:
    """Nor does a shape that the best formula has anyway."""
    return bool((leader := pool.leader) and leader.score.violations)


def _is_settled(pool: Pool) -> bool:
    """More breeding cannot beat a named law of the one input that leaves only white noise, nor a
    long sum of components."""
    leader, laws = pool.leader, pool.best_laws(1)
    if not (leader and laws and not leader.score.violations and not pool.scorer.data.categories):
        return False
    is_white = pool.likelihood.is_learned and pool.likelihood.dispersion == 1
    is_done = is_white and pool.scorer.data.inputs.shape[1] == 1
    is_ahead = laws[0].score.total < leader.score.total + _SAME_LAW_NATS
    return is_ahead and (is_done or len(laws[0].template.components) > _LONG_SUM)


def _has_stood(pool: Pool, earlier: Fit | None) -> bool:
    """Few rows support only short formulas, and those are found early. So one that leaves only
    noise, and still leads after three times the work, will hardly be overtaken."""
    leader, data = pool.leader, pool.scorer.data
    if not (leader and earlier and len(data.target) <= _FEW_ROWS) or data.categories:
        return False
    is_same = form_of(leader.expression) == form_of(earlier.expression)
    is_short = size(closed(leader.expression)) <= len(data.target) / 2
    is_done = pool.likelihood.dispersion == 1 and pool.scorer.unexplained(leader) < _LITTLE
    return is_same and is_short and is_done and not leader.score.violations


def _is_far_off(pool: Pool) -> bool:
    """Whether the best formula leaves much that cannot be noise."""
    if (leader := pool.leader) is None or pool.scorer.unexplained(leader) < _LITTLE:
        return False
    return pool.likelihood.lack_of_fit(pool.scorer.solver.residuals(leader.expression)) > 0


def _has_rich_levels(pool: Pool) -> bool:
    data = pool.scorer.data
    counts = (
        np.unique(data.inputs[:, at], return_counts=True)[1] for at in data.categories_by_column
    )
    return not pool.likelihood.is_log_odds and any(each.max() >= ROWS_OF_A_LEVEL for each in counts)


def _links(problem: Problem) -> list[Link]:
    """A function that keeps the formula within its range, if it has one; and none."""
    if problem.is_lone_hole and "exp" in problem.settings.operators:
        if problem.shapes and problem.shapes.limits != UNBOUNDED:
            return [link_within(*problem.shapes.limits), IDENTITY]
        if problem.likelihood.is_positive:
            return [link_within(0.0, math.inf), IDENTITY]
    return [IDENTITY]


def _in_rotation(
    problem: Problem, pool: Pool, names: Sequence[str], effort: float, done: float
) -> Iterator[Turn]:
    """The holes take turns, and each goes through the kinds of table."""
    scopes = [True, False] if _has_rich_levels(pool) else [False]
    kinds = [*product(_links(problem), scopes)]
    usual = min(round(_TURNS * math.sqrt(effort)), 200) // len(names)
    visits = max(usual, len(kinds), 2 if len(names) > 1 else 1)
    tries_powers = not problem.is_lone_hole and visits > 2
    if tries_powers:
        allowed = {*problem.settings.operators}
        powers = [(link, False) for link in POWER_LINKS if operators(link.formula) <= allowed]
        kinds, visits = [*(2 * kinds)[:2], *powers, *kinds], visits + 2
    plan = [
        Turn(
            name,
            link=kind[0],
            is_one_level=kind[1],
            parts=problem.parts,
            visit=visit,
            is_first=kinds.index(kind) == visit,
            is_trial=visit == 1,
        )
        for visit, kind in enumerate(islice(cycle(kinds), visits))
        for name in names
    ]
    ends = np.cumsum([_TRIAL_SHARE if each.is_trial and tries_powers else 1.0 for each in plan])
    for number, (turn, end) in enumerate(zip(plan, (ends / ends[-1]).tolist(), strict=True), 1):
        learns = number >= len(names) and (number % 2 == 0 or number == len(plan))
        yield replace(turn, until=1.0 if end == 1 else done + (1 - done) * end, learns=learns)
