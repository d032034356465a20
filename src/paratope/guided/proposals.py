"""Formulas for a hole, from the plain search on one table after another.

With categories, two kinds of table take turns. One has the rows of a single level, in which every
constant is a plain one. The other has all rows, with the level constants so far as inputs.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from paratope.choice.baselines import baselines
from paratope.choice.fitting import CompiledFitter
from paratope.data.observations import Observations
from paratope.engine.compiled_task import CompiledTask, most_constants
from paratope.errors import InputError
from paratope.formula import expression as tree
from paratope.formula.expression import Expression, Variable
from paratope.formula.holes import sites
from paratope.formula.levels import LevelConstant, labels_in, level_constants, without_levels
from paratope.formula.tidying import tidy
from paratope.guided.curve_scan import fitted_curves
from paratope.guided.fillings import filled, in_terms_of, is_bred, untied
from paratope.guided.hole_tables import IDENTITY, POWER_LINKS, at_one_height, hole_table
from paratope.guided.scoring import GuidedScorer, GuidedTask
from paratope.guided.standard_curves import as_curve
from paratope.guided.turns import ROWS_OF_A_LEVEL, Turn
from paratope.guided.varying import all_varying
from paratope.search.breeder import Breeder
from paratope.stats.deviance import Logistic
from paratope.stats.noise import Noise
from paratope.task.task import Task

_MOST_LEVEL_INPUTS = 6
_MOST_VARYING = 6  # constants of a formula that is fitted to each level
_MOST_TERMS = 12
_MOST_CATEGORIES = 3
_MOST_BREEDERS = 2
_CHAMPIONS = 5


class Proposer:
    def __init__(self, job: GuidedTask, seed: int, executor: Any) -> None:
        self._job, self._random = job, np.random.default_rng(seed)
        self._seed, self._executor = seed, executor
        self._breeders: dict[Any, Breeder] = {}
        self.evaluations = 0

    def release(self) -> None:
        """Free the islands now, and not at some later collection of garbage."""
        self._breeders.clear()

    def _breeder(self, turn: Turn) -> Breeder:
        """Islands take much memory, and so only a few sets of them are kept for later turns."""
        kind = turn.hole, turn.link.formula, turn.is_one_level
        breeder = self._breeders.get(kind) or Breeder(self._seed + turn.visit, self._executor)
        if len(self._breeders) < _MOST_BREEDERS and turn.link not in POWER_LINKS:
            self._breeders[kind] = breeder
        return breeder

    def proposals(
        self,
        turn: Turn,
        scorer: GuidedScorer,
        guide: Expression,
        context: Expression,
        noise: Noise,
        solves: bool,
        work: float,
        count: int,
        goes_on: Callable[[float], bool],
    ) -> Iterator[Expression]:
        """About `count` fillings of the `context`, from a table that is linearised at the `guide`.

        With no `work`, they are those that need no search.
        """
        data, places = scorer.data, sites(guide)[turn.hole]
        site, filling = places[turn.visit % len(places)], sites(context)[turn.hole][0].operands[0]
        if turn.link in POWER_LINKS and not tree.evaluate(site, data.inputs).min() > 0:
            turn = replace(turn, link=IDENTITY)
        working = noise.weighed(data, tree.evaluate(guide, data.inputs))
        target, scales = hole_table(guide, site, turn.link, working, solves)
        rows, column = slice(None), -1
        if turn.is_one_level:
            rows, column = self._one_level(turn, scorer, context, target, scales)
        further = self._parts(site)
        if column < 0:
            further += self._level_inputs(turn.hole, context, data, target, scales)
        inputs = [*site.operands[1:], *further]
        if not (inputs and scales[rows].any()):
            return
        columns = np.column_stack([tree.evaluate(each, data.inputs[rows]) for each in inputs])
        table = Observations(columns, target[rows]).with_scales(scales[rows])
        try:
            task = self._task(turn, table, inputs, has_further=bool(further))
        except InputError:  # The table is beyond the range of numbers that the search takes.
            return
        compiled, known = self._compiled(task, inputs), list[Expression]()
        if turn.link is IDENTITY:
            present = in_terms_of(filling, inputs)
            known = [present] if present and self._can_breed(present) else []
            guesses = [*filter(None, (in_terms_of(g, inputs) for g in self._job.hole_guesses))]
            known += guesses
            for guess in guesses if turn.is_first else ():
                proposal = filled(context, turn.hole, guess, further)
                yield from self._embedded(turn.hole, proposal, column, scorer)
            if work and turn.is_first and not isinstance(noise, Logistic):
                found = self._curves(turn.hole, table, compiled, context, column, scorer)
                yield from islice(found, count if column < 0 else count // 2)
        positive = frozenset(np.flatnonzero(columns.min(axis=0) >= 0).tolist())
        for formula in self._bred(turn, task, compiled, inputs, known, work, count, goes_on):
            if column >= 0 and len(tree.constants(formula)) > _MOST_VARYING:
                continue
            body = tree.with_inputs(turn.link.formula, [formula])
            body = tidy(body, positive, self._job.task.settings.operators)
            proposal = filled(context, turn.hole, body, further)
            yield from self._embedded(turn.hole, proposal, column, scorer)

    def _curves(
        self,
        hole: str,
        table: Observations,
        compiled: CompiledTask,
        context: Expression,
        column: int,
        scorer: GuidedScorer,
    ) -> Iterator[Expression]:
        """The standard ones, best first. On all rows, each may differ by level in its height."""
        site = sites(context)[hole][0]
        categories = self._job.categories_of(hole)[: _MOST_CATEGORIES * (column < 0)]
        for each in categories:
            typical = tree.evaluate(without_levels(site), scorer.data.inputs)
            table = at_one_height(table, scorer.fitter.levels[each].of_row, typical)
        width, fitter = len(site.operands) - 1, CompiledFitter(compiled)
        curves = fitted_curves(table, width, fitter, snaps=column < 0 and not categories)
        for curve in filter(self._can_breed, curves):
            proposal = filled(context, hole, curve)
            if column >= 0:
                yield from self._embedded(hole, proposal, column, scorer)
            elif found := as_curve(sites(proposal)[hole][0].operands[0]):
                yield proposal
                for each in categories:
                    yield all_varying(proposal, each, [found.constants["a"].name], scorer.fitter)

    def _can_breed(self, formula: Expression) -> bool:
        is_stand_in = any(label.startswith("~") for label in labels_in(formula))
        allowed = {*self._job.task.settings.searched, "+", "-", "negative"}
        return not is_stand_in and tree.operators(formula) <= allowed

    def _embedded(
        self, hole: str, expression: Expression, column: int, scorer: GuidedScorer
    ) -> Iterator[Expression]:
        filling = sites(expression)[hole][0].operands[0]
        if column >= 0:
            own = [*filter(is_bred, labels_in(filling))]
            yield all_varying(expression, column, own, scorer.fitter)
            return
        uses = sum(
            1 for node in tree.nodes(filling) if tree.size(node) == 2 and level_constants(node)
        )
        yield untied(expression, hole) if uses else expression
        if uses > len(level_constants(filling)):  # One property of a level may act in two places.
            yield expression

    def _bred(
        self,
        turn: Turn,
        task: Task,
        compiled: CompiledTask,
        inputs: Sequence[Expression],
        known: list[Expression],
        work: float,
        count: int,
        goes_on: Callable[[float], bool],
    ) -> list[Expression]:
        table, settings = task.data, task.settings
        most = min((settings.max_size - 1) // 4, most_constants(len(table.target)) - 1, _MOST_TERMS)
        standing = [*filter(self._can_breed, baselines(table, most))]
        if not work:
            return standing
        breeder = self._breeder(turn)
        work *= min(1.0, max(len(table.target), 20) / 40)
        before = breeder.evaluations
        islands = breeder.breed(task, compiled, [*standing, *known], work, goes_on)
        self.evaluations += breeder.evaluations - before
        champions = islands.champions(_CHAMPIONS)[: max(count // 2, 1)]
        largest = 1.5 * max(map(tree.size, champions), default=0) + 6
        others = [f for f in islands.formulas() if f not in champions and tree.size(f) <= largest]
        chosen = np.linspace(0, len(others) - 1, min(len(others), count - len(champions))).astype(
            int
        )
        others.sort(key=tree.size)
        return [
            *champions,
            *(others[at] for at in chosen),
            *self._shapely(islands, turn, inputs, count),
        ]

    def _shapely(
        self, islands: Any, turn: Turn, inputs: Sequence[Expression], count: int
    ) -> list[Expression]:
        """The best of the whole elite that seem to keep to the shapes, as the champions may not."""
        shapes, found = self._job.shapes, list[Expression]()
        for formula in islands.elite() if shapes and not self._job.has_template else ():
            whole = tree.with_inputs(tree.with_inputs(turn.link.formula, [formula]), inputs)
            if shapes and shapes.seem_to_hold(without_levels(whole)):
                found.append(formula)
            if len(found) >= count // 2:
                break
        return found

    def _task(
        self, turn: Turn, table: Observations, inputs: Sequence[Expression], has_further: bool
    ) -> Task:
        whole, dimensions = self._job.task, self._job.dimensions.get(turn.hole)
        settings = replace(whole.settings, loss="squared", quantile=None)
        # A level constant may have any unit, which the plain search cannot be told.
        dimensions = None if has_further or turn.link is not IDENTITY else dimensions
        if self._job.has_template:
            return Task(table, settings, dimensions)
        required = tuple(
            at for at, each in enumerate(inputs) if each in [*map(Variable, whole.required)]
        )
        return Task(table, settings, dimensions, required=required)

    def _compiled(self, task: Task, inputs: Sequence[Expression]) -> CompiledTask:
        compiled = CompiledTask.of(task)
        if shapes := self._job.shapes:  # Poles must stay out of the whole domain.
            for box, each in zip(compiled.box, inputs, strict=False):
                if isinstance(each, Variable):
                    box["low"] = min(box["low"], shapes.low[each.column])
                    box["high"] = max(box["high"], shapes.high[each.column])
        return compiled

    def _parts(self, site: tree.Call) -> list[Expression]:
        """Those of other outputs that are formulas of this hole's arguments."""
        own = {each.column for each in site.operands[1:] if isinstance(each, Variable)}
        return [part for part in self._job.parts if tree.columns(part) <= own]

    def _one_level(
        self,
        turn: Turn,
        scorer: GuidedScorer,
        context: Expression,
        target: np.ndarray,
        scales: np.ndarray,
    ) -> tuple[Any, int]:
        """The rows of a level that has many and varies much, and its category's column."""
        levels = scorer.fitter.levels
        counts = {at: np.bincount(levels[at].of_row) for at in self._job.categories_of(turn.hole)}
        usable = [at for at in counts if counts[at].max() >= ROWS_OF_A_LEVEL]
        if not usable:
            return slice(None), -1
        used = [each.column for each in level_constants(context) if each.column in usable]
        column = int(self._random.choice(usable + 2 * used))
        index, weights = levels[column].of_row, (scales / scales.max()) ** 2
        target = target / (np.abs(target).max() or 1.0)  # so that no square overflows
        means = np.bincount(index, weights * target) / (np.bincount(index, weights) + 1e-300)
        signals = np.bincount(index, weights * (target - means[index]) ** 2) + 1e-300
        signals *= counts[column] >= max(0.7 * counts[column].max(), ROWS_OF_A_LEVEL)
        drawn = self._random.choice(len(signals), p=signals / signals.sum())
        rows = index == (signals.argmax() if turn.is_first else drawn)
        for other in set(used) - {column}:  # Other categories would pass for noise.
            within = levels[other].of_row
            both = rows & (within == np.bincount(within[rows]).argmax())
            rows = both if both.sum() >= 2 * ROWS_OF_A_LEVEL else rows
        return rows, column

    def _level_inputs(
        self,
        hole: str,
        context: Expression,
        data: Observations,
        target: np.ndarray,
        scales: np.ndarray,
    ) -> list[Expression]:
        """The hole's level constants, and for other categories each level's mean of the target."""
        filling = sites(context)[hole][0].operands[0]
        constants = [each for each in level_constants(filling) if is_bred(each.label)]
        weights = (scales / scales.max()) ** 2
        for column in self._job.categories_of(hole):
            category = data.categories_by_column[column]
            if all(each.column != column for each in constants):
                places, count = category.places(data.inputs[:, column]), len(category.levels)
                mean, least = np.average(target, weights=weights), 1e-3 * weights.min() + 1e-300
                sums, masses = (
                    np.bincount(places, each, count) for each in (weights * target, weights)
                )
                means = (sums + least * mean) / (masses + least)
                constants.append(LevelConstant(f"#{hole}:{column}", column, category, means))
        return [each.node for each in constants[:_MOST_LEVEL_INPUTS] if np.ptp(each.values) > 0]
