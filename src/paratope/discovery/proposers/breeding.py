"""rs-IGP, the chief proposer: islands of antibodies, which live on while their inputs stay."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from paratope.data.observations import Observations
from paratope.discovery.budget import Budget
from paratope.discovery.links import POWER_LINKS
from paratope.discovery.proposers.base import guesses_for
from paratope.discovery.proposers.baselines import regressions_for
from paratope.discovery.tables import WorkingTable, weights_differ
from paratope.formula import expression as tree
from paratope.formula.expression import Expression
from paratope.formula.holes import closed, holes
from paratope.formula.parameters import as_numbers
from paratope.search.islands.archipelago import Archipelago
from paratope.search.published import PublishedSearch

_LEAST_WORK = 1e6
_MOST_KEPT = 3  # sets of islands, which take much memory
_CHAMPIONS, _CHAMPIONS_AT_A_REVIEW = 5, 3


@dataclass
class _Population:
    islands: Archipelago | PublishedSearch
    data: Observations
    max_size: int


class Breeding:
    name = "rs-IGP"

    def __init__(
        self,
        budget: Budget,
        seeds: tuple[int, int],
        executor: Any,
        effort: float,
        count: int,
        memory: list[Expression],
        after_round: Callable[[WorkingTable], bool],
    ) -> None:
        """It proposes about `count` formulas of a table that is not the problem's own. `memory` has
        fillings to start from. `after_round` says whether to go on."""
        self._budget, (self._seed, self.rounds) = budget, seeds
        self._executor, self._effort, self._count = executor, effort, count
        self._memory, self._after_round = memory, after_round
        self._laws: list[Expression] = []
        self._kept: dict[object, _Population] = {}
        self._own: tuple[Archipelago | PublishedSearch, WorkingTable] | None = None
        self.islands: Archipelago | PublishedSearch | None = None  # of the present turn

    def remember(self, laws: Iterable[Expression]) -> None:
        """Fillings with named laws, from which the next turn breeds corrections and new forms."""
        self._laws = [*laws]

    def _arrivals(self, table: WorkingTable) -> list[Expression]:
        bodies = (holes(each)[table.turn.hole] for each in self._laws)
        formulas = (table.formula_of(as_numbers(hole.body)) for hole in bodies if hole.components)
        return [*filter(None, formulas)]

    def propose(self, table: WorkingTable) -> Iterator[Expression]:
        if table.turn.until:
            self._breed(table)
            yield from self._harvest(table)

    def _breed(self, table: WorkingTable) -> None:
        budget, turn = self._budget, table.turn
        self.islands = islands = self._islands_for(table)
        if turn.is_own_table:
            self._own = islands, table
        while True:
            work, evaluations = islands.work, islands.evaluations
            # On the problem's own table, turns that are under way go on through a review.
            most = budget.left if turn.is_own_table else budget.left_until(turn.until)
            islands.advance(max(most, _LEAST_WORK))
            self.rounds += 1
            budget.work += islands.work - work
            budget.evaluations += islands.evaluations - evaluations
            is_over = budget.left_until(turn.until) < _LEAST_WORK or islands.work == work
            if not self._after_round(table) or is_over:
                return

    def _islands_for(self, table: WorkingTable) -> Archipelago | PublishedSearch:
        turn, data, hole = table.turn, table.problem.data, table.hole
        if table.problem.settings.preset == "paper":
            return PublishedSearch(table.problem, self._seed + self.rounds)
        present = None if hole.is_provisional else table.formula_of(hole.body)
        laws = self._arrivals(table)
        kind = turn.hole, turn.link.formula, turn.is_one_level, turn.is_own_table
        kept, max_size, elders = self._kept.get(kind), table.problem.settings.max_size, []
        if kept and kept.max_size != max_size:
            elders = [each for each in kept.islands.formulas() if tree.size(each) <= max_size]
        elif kept and np.array_equal(kept.data.inputs, data.inputs):
            assert isinstance(kept.islands, Archipelago)
            for each in filter(None, [present, *laws]):
                kept.islands.welcome(each)
            if weights_differ(kept.data, data):
                kept.data = data
                kept.islands.reweigh(data)
            return kept.islands
        known = [
            *(table.formula_of(holes(each)[turn.hole].body) for each in self._memory),
            None if turn.is_own_table else present,
        ]
        effort = self._effort if turn.is_own_table else min(self._effort, 0.1)
        founders = [
            *regressions_for(table),
            *guesses_for(table),
            *filter(None, known),
            *laws,
            *elders,
        ]
        seeds = self._seed, self.rounds
        islands = Archipelago(data, table.compiled, seeds, founders, self._executor, effort)
        if kind in self._kept or (len(self._kept) < _MOST_KEPT and turn.link not in POWER_LINKS):
            self._kept[kind] = _Population(islands, data, max_size)
        return islands

    def everything(self) -> list[Expression]:
        """All that is worth judging of the problem's own table, the islands' favourite first."""
        if self._own is None:
            return []
        islands, table = self._own
        return [*map(table.filled, islands.formulas())]

    def _harvest(self, table: WorkingTable) -> Iterator[Expression]:
        """The islands' best formulas so far, their own favourite first."""
        if (islands := self.islands) is None:
            return
        if table.turn.is_own_table:
            found = islands.champions(_CHAMPIONS_AT_A_REVIEW)
        else:
            found = islands.champions(_CHAMPIONS)[: max(self._count // 2, 1)]
            largest = 1.5 * max(map(tree.size, found), default=0) + 6
            others = [f for f in islands.formulas() if f not in found and tree.size(f) <= largest]
            others.sort(key=tree.size)
            count = min(len(others), self._count - len(found))
            found += [others[at] for at in np.linspace(0, len(others) - 1, count).astype(int)]
        for formula in [*found, *self._shapely(table, found)]:
            yield from table.embedded(formula)

    def _shapely(self, table: WorkingTable, found: list[Expression]) -> Iterator[Expression]:
        """The best of the elite that seem to keep to the shapes, if the favourite does not."""
        scorer, islands = table.scorer, self.islands

        def keeps_shapes(formula: Expression) -> bool:
            return scorer.keeps_shapes(closed(table.filled(formula)), proves=False)

        is_wanted = scorer.problem.is_lone_hole and found and not keeps_shapes(found[0])
        if is_wanted and isinstance(islands, Archipelago):
            yield from islice(filter(keeps_shapes, islands.elite()), self._count // 2)

    def release(self) -> None:
        """Free the islands now, and not at some later collection of garbage."""
        self._kept.clear()
        self.islands = self._own = None
