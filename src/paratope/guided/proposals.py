"""Formulas for a hole, from the plain search on one table after another.

With categories, two kinds of table take turns. One has the rows of a single level, in which every
constant is a plain one. The other has all rows, with the level constants so far as inputs.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from paratope.choice.baselines import baselines
from paratope.data.observations import Observations
from paratope.engine.compiled_task import CompiledTask, most_constants
from paratope.errors import InputError
from paratope.formula import expression as tree
from paratope.formula.expression import UNBOUNDED, Expression, Variable
from paratope.formula.holes import sites
from paratope.formula.levels import LevelConstant, labels_in, level_constants, without_levels
from paratope.formula.tidying import tidy
from paratope.guided.fillings import filled, in_terms_of, is_bred, untied
from paratope.guided.hole_tables import IDENTITY, Link, hole_table, link_within
from paratope.guided.scoring import GuidedScorer, GuidedTask
from paratope.guided.varying import all_varying
from paratope.search.breeder import Breeder
from paratope.stats.deviance import Logistic, Poisson
from paratope.stats.noise import Noise
from paratope.task.task import Task

_ROWS_OF_A_LEVEL = 5  # Fewer show no form.
_MOST_LEVEL_INPUTS = 6
_MOST_VARYING = 6  # constants of a formula that is fitted to each level
_MOST_TERMS = 12
_CHAMPIONS = 5


@dataclass(frozen=True)
class Turn:
    """What one table is made for."""

    hole: str
    visit: int  # how many turns the hole has had
    link: Link = IDENTITY
    is_one_level: bool = False


def turns(job: GuidedTask, scorer: GuidedScorer) -> list[tuple[Link, bool]]:
    """The kinds of table that a hole goes through."""
    links, noise = [IDENTITY], scorer.noise
    if not job.has_template and "exp" in job.task.settings.operators:
        if job.shapes and job.shapes.limits != UNBOUNDED:
            links.insert(0, link_within(*job.shapes.limits))
        elif isinstance(noise, Poisson):
            links.insert(0, link_within(0.0, np.inf))
    rows = [np.bincount(each.of_row).max() for each in scorer.fitter.levels.values()]
    is_rich = max(rows, default=0) >= _ROWS_OF_A_LEVEL and not isinstance(noise, Logistic)
    return [(link, is_one) for link in links for is_one in (True, False)[not is_rich :]]


class Proposer:
    def __init__(self, job: GuidedTask, seed: int, executor: Any) -> None:
        self._job, self._random = job, np.random.default_rng(seed)
        self._breeders: dict[Any, Breeder] = defaultdict(lambda: Breeder(seed, executor))

    @property
    def evaluations(self) -> int:
        return sum(breeder.evaluations for breeder in self._breeders.values())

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
        site = places[turn.visit % len(places)]
        working = noise.weighed(data, tree.evaluate(guide, data.inputs))
        target, scales = hole_table(guide, site, turn.link, working, solves)
        rows, column = (
            self._one_level(turn, scorer, context) if turn.is_one_level else (slice(None), -1)
        )
        further = self._parts(site)
        if column < 0:
            further += self._level_inputs(turn.hole, context, data, target, scales)
        inputs = [*site.operands[1:], *further]
        if not (inputs and scales[rows].any()):
            return
        columns = np.column_stack([tree.evaluate(each, data.inputs[rows]) for each in inputs])
        table = Observations(columns, target[rows]).with_scales(scales[rows])
        present = in_terms_of(sites(context)[turn.hole][0].operands[0], inputs)
        known = [present] if present and turn.link is IDENTITY and self._can_breed(present) else []
        positive = frozenset(np.flatnonzero(columns.min(axis=0) >= 0).tolist())
        for formula in self._bred(turn, table, inputs, known, work, count, goes_on):
            if column >= 0 and len(tree.constants(formula)) > _MOST_VARYING:
                continue
            body = tree.with_inputs(turn.link.formula, [formula])
            body = tidy(body, positive, self._job.task.settings.operators)
            yield from self._embedded(
                turn.hole, filled(context, turn.hole, body, further), column, scorer
            )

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
        table: Observations,
        inputs: Sequence[Expression],
        known: list[Expression],
        work: float,
        count: int,
        goes_on: Callable[[float], bool],
    ) -> list[Expression]:
        settings = self._job.task.settings
        most = min((settings.max_size - 1) // 4, most_constants(len(table.target)) - 1, _MOST_TERMS)
        try:
            task = self._task(table, inputs)
        except InputError:  # The table is beyond the range of numbers that the search takes.
            return []
        standing = [*filter(self._can_breed, baselines(table, most))]
        if not work:
            return standing
        compiled = CompiledTask.of(task)
        if shapes := self._job.shapes:  # Poles must stay out of the whole domain.
            for box, each in zip(compiled.box, inputs, strict=False):
                if isinstance(each, Variable):
                    box["low"] = min(box["low"], shapes.low[each.column])
                    box["high"] = max(box["high"], shapes.high[each.column])
        breeder = self._breeders[turn.hole, turn.link.formula, turn.is_one_level]
        work *= min(1.0, max(len(table.target), 20) / 40)
        islands = breeder.breed(task, compiled, [*standing, *known], work, goes_on)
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

    def _task(self, table: Observations, inputs: Sequence[Expression]) -> Task:
        whole = self._job.task
        settings = replace(whole.settings, loss="squared", quantile=None)
        if self._job.has_template:
            return Task(table, settings)
        required = tuple(
            at for at, each in enumerate(inputs) if each in [*map(Variable, whole.required)]
        )
        return Task(table, settings, required=required)

    def _parts(self, site: tree.Call) -> list[Expression]:
        """Those of other outputs that are formulas of this hole's arguments."""
        own = {each.column for each in site.operands[1:] if isinstance(each, Variable)}
        return [part for part in self._job.parts if tree.columns(part) <= own]

    def _one_level(self, turn: Turn, scorer: GuidedScorer, context: Expression) -> tuple[Any, int]:
        """The rows of a level that has many, and its category's column."""
        levels = scorer.fitter.levels
        counts = {at: np.bincount(levels[at].of_row) for at in self._job.categories_of(turn.hole)}
        usable = [at for at in counts if counts[at].max() >= _ROWS_OF_A_LEVEL]
        if not usable:
            return slice(None), -1
        used = [each.column for each in level_constants(context) if each.column in usable]
        column = int(self._random.choice(usable + 2 * used))
        level = self._random.choice(np.flatnonzero(counts[column] >= 0.7 * counts[column].max()))
        rows = levels[column].of_row == level
        for other in set(used) - {column}:  # Other categories would pass for noise.
            within = levels[other].of_row
            both = rows & (within == np.bincount(within[rows]).argmax())
            rows = both if both.sum() >= 2 * _ROWS_OF_A_LEVEL else rows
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
