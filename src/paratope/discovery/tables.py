"""The least-squares table of one turn, and the way back from its formulas to the problem's form.

With categories, two kinds of table take turns. One has the rows of a single level, in which every
constant is a plain one. The other has all rows, with the level constants so far as inputs.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from paratope.data.observations import Observations
from paratope.discovery.fillings import has_ties, tidied, untied
from paratope.discovery.finishing import found_keys
from paratope.discovery.linearising import hole_table
from paratope.discovery.links import IDENTITY, POWER_LINKS
from paratope.discovery.turns import ROWS_OF_A_LEVEL, Turn
from paratope.engine.compiled_task import CompiledTask
from paratope.errors import InputError
from paratope.fitting.level_changes import all_varying
from paratope.formula import expression as tree
from paratope.formula.expression import Expression, Hole, Parameter, Variable
from paratope.formula.holes import filled, holes, in_terms_of, sites
from paratope.formula.parameters import level_constants, parameters_in, unused_names
from paratope.formula.template import Template
from paratope.likelihood.base import Likelihood
from paratope.problem.problem import Problem
from paratope.scoring.scorer import Scorer

ROWS_TO_BREED = 4096
MANY_ROWS = 200
_CHANGE = 0.1  # of a row's scale
_MOST_LEVEL_INPUTS = 6
_MOST_VARYING = 6  # constants of a formula that is fitted to each level


@dataclass(frozen=True)
class WorkingTable:
    turn: Turn
    problem: Problem  # of least squares, whose formulas are proposals for the hole
    inputs: tuple[Expression, ...]  # its columns, as formulas of the hole's operands
    context: Expression  # the form, with the best fillings so far
    scorer: Scorer
    level_of: int | None = None  # the category of which it has one level's rows

    @property
    def hole(self) -> Hole:
        return holes(self.context)[self.turn.hole]

    @property
    def suits_laws(self) -> bool:
        """Named laws are fitted to all levels, after some breeding: that may end the search."""
        is_plain = self.turn.link is IDENTITY and not self.scorer.likelihood.is_log_odds
        return is_plain and self.level_of is None and bool(self.turn.until)

    @property
    def is_large(self) -> bool:
        """Whether it is the problem's own, with many rows of several inputs."""
        rows, width = self.problem.data.inputs.shape
        return self.turn.is_own_table and width > 1 and rows > MANY_ROWS

    @property
    def is_early_for_laws(self) -> bool:
        """A large table seldom follows one, and good bred formulas show that cheaply."""
        return self.is_large and self.turn.visit < 2 and self.turn.until < 1

    @cached_property
    def by_operands(self) -> Observations:
        """Its rows that have any weight, with the hole's operands for columns: categories too."""
        data, hole = self.problem.data, self.hole
        levels = self.scorer.data.inputs[: len(data.target), [*hole.categories]]
        inputs = np.hstack([data.inputs[:, : len(hole.quantities)], levels])
        return replace(data, inputs=inputs).take(data.scales > 0)

    @cached_property
    def compiled(self) -> CompiledTask:
        compiled = CompiledTask.of(self.problem)
        # Poles must stay out of the whole domain, once the plain search has failed to see to that.
        if (shapes := self.scorer.problem.shapes) and not self.turn.is_own_table:
            for box, each in zip(compiled.box, self.inputs, strict=True):
                if isinstance(own := tree.with_inputs(each, self.hole.operands), Variable):
                    box["low"] = min(box["low"], shapes.low[own.column])
                    box["high"] = max(box["high"], shapes.high[own.column])
        return compiled

    def formula_of(self, body: Expression | None) -> Expression | None:
        """A body as a formula of the table's columns, if it is one that could be bred."""
        if body is None or self.turn.link is not IDENTITY:
            return None
        formula = in_terms_of(body, self.inputs)
        is_plain = formula is not None and not parameters_in(formula)
        return (
            formula
            if formula and is_plain and self.scorer.limits.allows_operators(formula)
            else None
        )

    def filled(self, formula: Expression) -> Expression:
        """The context, with a formula of the table's columns in the hole."""
        body = tree.with_inputs(tree.with_inputs(self.turn.link.formula, [formula]), self.inputs)
        return filled(self.context, self.turn.hole, body)

    def embedded(self, formula: Expression, tidies: bool = True) -> Iterator[Expression]:
        """The fillings of the form that a formula of the table stands for."""
        if self.turn.is_own_table:
            yield self.filled(formula)
            return
        if self.level_of is not None and len(tree.constants(formula)) > _MOST_VARYING:
            return
        name, formula = self.turn.hole, tree.with_inputs(self.turn.link.formula, [formula])
        if tidies:
            positive = frozenset(np.flatnonzero(self.problem.data.inputs.min(axis=0) >= 0).tolist())
            formula = tidied(formula, positive, self.problem.settings.operators)
        body = tree.with_inputs(formula, self.inputs)
        expression = filled(self.context, name, body)
        if self.level_of is not None:
            template = Template(expression)
            own = [
                key
                for key in found_keys(template)
                if template.owners[key][0] == holes(expression)[name]
            ]
            yield all_varying(expression, own, self.level_of, self.scorer.solver)
            return
        yield filled(expression, name, untied(body)) if level_constants(body) else expression
        if has_ties(body):  # One property of a level may act in two places.
            yield expression


def weights_differ(a: Observations, b: Observations) -> bool:
    """Whether two tables of the same rows differ by enough to be worth fitting again."""
    if a.target.shape != b.target.shape or not np.allclose(a.target, b.target, 1e-12, 0):
        return True
    return not np.allclose(a.scales, b.scales, rtol=_CHANGE, atol=0)


def table_for(
    turn: Turn,
    scorer: Scorer,
    likelihood: Likelihood,
    context: Expression,
    guide: Expression,
    solves: bool,
    random: np.random.Generator,
    max_size: int,
) -> WorkingTable | None:
    """Linearised at the `guide`, under this likelihood. None if it cannot be searched."""
    data, places = scorer.data.first(ROWS_TO_BREED), sites(guide)[turn.hole]
    site, hole = places[turn.visit % len(places)], holes(context)[turn.hole]
    if turn.link in POWER_LINKS and not tree.evaluate(site, data.inputs).min() > 0:
        turn = replace(turn, link=IDENTITY)
    is_trial = turn.is_trial and likelihood != scorer.likelihood
    working = likelihood.weighed(data, None if is_trial else tree.evaluate(guide, data.inputs))
    target, scales = hole_table(guide, site, turn.link, working, solves)
    rows, level_of = _one_level(turn, data, hole, target, scales, random)
    inputs: list[Expression] = [*map(Variable, range(len(hole.quantities)))]
    inputs += filter(None, (in_terms_of(part, hole.quantities) for part in turn.parts))
    if level_of is None and not turn.is_own_table:
        inputs += _level_inputs(hole, data, target, scales)
    if not (inputs and scales[rows].any()):
        return None
    arguments = np.column_stack([tree.evaluate(each, data.inputs[rows]) for each in site.operands])
    columns = np.column_stack([tree.evaluate(each, arguments) for each in inputs])
    table = Observations(columns, target[rows]).with_scales(scales[rows])
    whole, dimensions = scorer.problem, scorer.limits.units.get(turn.hole)
    if len(inputs) > len(hole.quantities) or turn.link is not IDENTITY:
        dimensions = None  # A further input may have any unit, which the islands cannot be told.
    wanted = [*map(Variable, whole.required)] if whole.is_lone_hole else []
    required = tuple(at for at, each in enumerate(hole.quantities) if each in wanted)
    settings = replace(whole.settings.by_least_squares(), max_size=max_size)
    try:
        problem = Problem(table, settings, dimensions, required=required)
    except InputError:  # The table is beyond the range of numbers that the search takes.
        return None
    return WorkingTable(turn, problem, tuple(inputs), context, scorer, level_of)


def _one_level(
    turn: Turn,
    data: Observations,
    hole: Hole,
    target: np.ndarray,
    scales: np.ndarray,
    random: np.random.Generator,
) -> tuple[Any, int | None]:
    """The rows of a level that has many and varies much, and its category's column; or all rows."""
    categories = data.categories_by_column
    indices = {at: categories[at].places(data.inputs[:, at]) for at in hole.categories}
    usable = [at for at in indices if np.bincount(indices[at]).max() >= ROWS_OF_A_LEVEL]
    if not (turn.is_one_level and usable):
        return slice(None), None
    used = [each.column for each in level_constants(hole.filling) if each.column in usable]
    column = int(random.choice(usable + 2 * used))
    index, weights = indices[column], (scales / scales.max()) ** 2
    counts, target = np.bincount(index), target / (np.abs(target).max() or 1.0)
    means = np.bincount(index, weights * target) / (np.bincount(index, weights) + 1e-300)
    signals = np.bincount(index, weights * (target - means[index]) ** 2) + 1e-300
    signals[counts < max(0.7 * counts.max(), ROWS_OF_A_LEVEL)] = 0.0
    drawn = random.choice(len(signals), p=signals / signals.sum())
    rows = index == (signals.argmax() if turn.is_first else drawn)
    for other in sorted(indices.keys() & {*used} - {column}):  # They would pass for noise.
        both = rows & (indices[other] == np.bincount(indices[other][rows]).argmax())
        rows = both if both.sum() >= 2 * ROWS_OF_A_LEVEL else rows
    return rows, column


def _level_inputs(
    hole: Hole, data: Observations, target: np.ndarray, scales: np.ndarray
) -> list[Parameter]:
    """The hole's level constants, and for other categories each level's mean of the target."""
    found = [] if hole.is_provisional else level_constants(hole.body)
    weights, names = (scales / scales.max()) ** 2, unused_names(parameters_in(hole.body))
    for place, column in enumerate(hole.categories, len(hole.quantities)):
        if all(each.column != place for each in found):
            category = data.categories_by_column[column]
            index, count = category.places(data.inputs[:, column]), len(category.levels)
            mean, least = np.average(target, weights=weights), 1e-3 * weights.min() + 1e-300
            sums, masses = (np.bincount(index, each, count) for each in (weights * target, weights))
            means = (sums + least * mean) / (masses + least)
            found.append(Parameter(next(names)).by_level(place, category).with_values(means))
    return [each for each in found[:_MOST_LEVEL_INPUTS] if np.ptp(each.values) > 0]
