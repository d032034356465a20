"""The default search: islands that take turns of fixed work, in a ring.

An island's next turn is handed out as soon as its last one has been heard, while the others still
run. Reports are heard in a fixed order, so no turn's input depends on who finished first.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from paratope.data.observations import Observations
from paratope.engine.compiled_task import CompiledTask
from paratope.engine.rules import FLOOR
from paratope.formula.expression import Expression
from paratope.formula.signs import without_idle_abs
from paratope.search.backsolving.attempts import FEWEST_ROWS
from paratope.search.elite import MAX_COST
from paratope.search.islands.fronts import NOBODY, FrontArchive, Fronts, joined
from paratope.search.islands.scheduler import Scheduler
from paratope.search.islands.turn import Island, IslandTurn, Report
from paratope.search.islands.views import LIBRARY_ROOM, ViewSampler, Weighing
from paratope.search.islands.workspaces import SharedTask
from paratope.search.mechanisms import MECHANISMS

GROUP = 8  # islands: some homes, and the explorers that report to them
_MOST_GROUPS = 16
_FIRST_TURN = 1e6  # Turns start short, so that an easy law returns at once.
_USUAL_TURN, _LONGEST_TURN, _SHORTEST_TURN = 1e7, 3e8, 1e4
_PLAINLY_SIMPLE = 20  # An exact formula of this cost needs no explorers to shorten it.
_RUNNERS_UP = 20
# Below this effort the homes' libraries shrink, as filling them would outlast the search.
_FULL_LIBRARY_EFFORT, _LEAST_LIBRARY_SHARE = 0.01, 0.1
_ROBUST_PRESSURE = 0.1


def groups_for(effort: float) -> int:
    """A larger budget goes to more islands and to longer turns alike. Both suit a cluster."""
    return min(max(round(effort**0.6), 1), _MOST_GROUPS)


@dataclass
class _Place:
    island: Island | None  # None until an explorer is founded there
    arrivals: list[np.ndarray] = field(default_factory=list)
    is_busy: bool = False

    @property
    def is_home(self) -> bool:
        return bool(self.island and self.island.is_home)


class Archipelago:
    def __init__(
        self,
        table: Observations,
        task: CompiledTask,
        seeds: tuple[int, int],
        guesses: Sequence[Expression],
        executor: Any,
        effort: float,
    ) -> None:
        """`effort` is about how much work is to come, in all."""
        self._most_places = GROUP * groups_for(effort)
        self._longest_turn = min(_USUAL_TURN * max(effort / groups_for(effort), 1.0), _LONGEST_TURN)
        share = min(max(effort / _FULL_LIBRARY_EFFORT, _LEAST_LIBRARY_SHARE), 1.0)
        self._library_room = round(share * LIBRARY_ROOM)
        self._task, self._rng, self._inputs = task, np.random.default_rng(seeds), table.inputs
        self._scheduler = Scheduler(SharedTask(table.inputs, task, MECHANISMS), executor)
        self.evaluations = self.work = 0
        self._turn, self._robustness = _FIRST_TURN, 0.0
        self._exact_cost, self._exact_since = MAX_COST, 0
        # Of the islands that see the whole table, of the tame ones among those, and of robust homes
        self._whole, self._tame, self._robust = FrontArchive(), FrontArchive(), FrontArchive()
        self._weighing = Weighing.of(table, 0)
        self._places: list[_Place] = []
        self._add_homes(task.encode_all(guesses))

    def reweigh(self, table: Observations) -> None:
        """Go on under another working table. The homes start again from the elite."""
        self._weighing = Weighing.of(table, self._weighing.number + 1)
        self._exact_cost, self._exact_since = MAX_COST, self.work

    def welcome(self, formula: Expression) -> None:
        for place in self._places[:GROUP]:
            if place.is_home:
                place.arrivals.append(self._task.encode_all([formula]))

    @property
    def solved(self) -> bool:
        """An exact fit ends the search once it has stopped shrinking. A long one may be an
        approximation, or a clumsy spelling, and so must stand for longer."""
        return self.work - self._exact_since >= 1e6 * math.exp(self._exact_cost / 6.5)

    def advance(self, most: float = math.inf) -> None:
        """Once around the ring. No more than `most` work is promised, that under way included."""
        scheduler = self._scheduler
        self._grow()
        self._robustness = self._views().need_of_robustness(self._fronts())
        for number, budget in self._budgets(most, is_busy=False).items():
            self._give(number, budget)
        self._turn = min(2 * self._turn, self._longest_turn)
        budgets, was_solved = self._budgets(most, is_busy=True), self.solved
        for _ in range(len(scheduler)):
            turn, report = scheduler.next_report()
            self._hear(turn.place, report)
            if self.solved and not was_solved:
                return
            if turn.place in budgets:
                self._give(turn.place, min(budgets[turn.place], int(self._turn)))
        if not len(scheduler):  # The budget is spent, and the last news has yet to reach a home.
            self._give(0, 0)
            self._hear(0, scheduler.next_report()[1])

    def _budgets(self, most: float, is_busy: bool) -> dict[int, int]:
        budget = min(self._turn, (most - self._scheduler.promised_work) / len(self._places))
        numbers = (n for n, place in enumerate(self._places) if place.is_busy == is_busy)
        return dict.fromkeys(numbers, int(budget)) if budget >= _SHORTEST_TURN else {}

    def _views(self) -> ViewSampler:
        room = self._library_room
        return ViewSampler(self._inputs, self._weighing, self._task, MECHANISMS, self._rng, room)

    def _fronts(self) -> Fronts:
        return Fronts(self._whole.front, self._tame.front, self._robust.front)

    def _add_homes(self, founders: np.ndarray) -> None:
        views = self._views().homes()
        self._places += [_Place(Island(view, founders, is_home=True)) for view in views]

    def _grow(self) -> None:
        """Islands set out a few at a time."""
        if len(self._whole.front) and self._exact_cost > _PLAINLY_SIMPLE and MECHANISMS.explores:
            while len(self._places) < min(self._most_places, 3 * self._turn / _FIRST_TURN):
                if len(self._places) % GROUP:
                    self._places.append(_Place(None))
                else:
                    self._add_homes(NOBODY)

    def _give(self, number: int, budget: int) -> None:
        place = self._places[number]
        island, backsolving = place.island or self._fronts(), 0
        if isinstance(island, Island) and island.is_home:
            island, need = self._reweighed(island), self._robustness
            is_open = self._exact_cost == MAX_COST and len(self._inputs) >= FEWEST_ROWS
            if is_open and budget >= _USUAL_TURN / 2 and not island.view.is_tame:
                backsolving = int(budget * min(3 * need, 1.0))
            if need:  # The homes that suit the residuals less take shorter turns.
                budget = int(budget * (need**0.7 if island.view.is_robust else 1.0 - 0.7 * need**2))
        arrivals, seed = joined(*place.arrivals), int(self._rng.integers(2**62))
        place.arrivals, place.is_busy = [], True
        turn = IslandTurn(number, island, arrivals, self._weighing, budget, seed, backsolving)
        self._scheduler.give(turn)

    def _reweighed(self, home: Island) -> Island:
        if home.view.weighing == self._weighing.number:
            return home
        own = home.populations.niches.antibodies if home.populations else home.founders
        others = (self._robust if home.view.is_robust else self._whole).front
        return Island(self._views().reweighed(home.view), joined(own, others), is_home=True)

    def _hear(self, number: int, report: Report) -> None:
        place, view = self._places[number], report.view
        place.island, place.is_busy = report.successor, False
        self.work += report.work
        self.evaluations += report.evaluations
        # News goes to the homes of its group, and a home's news to its like in the next group too.
        first = number - number % GROUP
        like = number + GROUP if number + GROUP < len(self._places) else number % GROUP
        for other in {*range(first, first + GROUP), like if place.is_home else number} - {number}:
            if other < len(self._places) and self._places[other].is_home:
                self._places[other].arrivals.append(report.news)
        if view.is_whole:
            self._whole.take(report.niches, view.weighing)
            if view.is_tame:
                self._tame.take(report.niches, view.weighing)
        elif view.is_robust and place.is_home:
            self._robust.take(report.niches, view.weighing)
        best = self._whole.front[-1:] if self._whole.weighing == self._weighing.number else NOBODY
        if len(best) and best[0]["error"] <= FLOOR and best[0]["cost"] < self._exact_cost:
            self._exact_cost, self._exact_since = best[0]["cost"], self.work
            self._turn = _FIRST_TURN

    def champions(self, count: int) -> list[Expression]:
        """The `count` best by a quick estimate, as many tame ones, and perhaps a robust one."""
        best = [*map(self._task.decode, joined(self._whole.best(count), self._tame.best(count)))]
        if self._robustness == 1 and len(front := self._robust.front):
            # Its error is of a few rows, on which a long formula gains much by luck.
            leader = front[(np.log(front["error"]) + _ROBUST_PRESSURE * front["cost"]).argmin()]
            best.append(without_idle_abs(self._task.decode(leader), self._inputs))
        return list(dict.fromkeys(best))

    def elite(self) -> Iterator[Expression]:
        """Every niche's formula, the best by a quick estimate first."""
        niches = joined(self._whole.antibodies, self._tame.antibodies)
        return map(self._task.decode, niches[np.unique(niches["nats"], return_index=True)[1]])

    def formulas(self) -> list[Expression]:
        """The champions first, and then the fronts."""
        formulas = self.champions(_RUNNERS_UP)
        for front in (self._whole.front, self._tame.front):
            # Long formulas are slow to finish, and differ little from their neighbours.
            steps = np.floor(np.log(front["cost"]) / 0.06)
            formulas += map(self._task.decode, front[np.diff(steps, append=np.inf) > 0])
        return list(dict.fromkeys(formulas))
