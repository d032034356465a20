"""The default search: islands that take turns of fixed work, and meet between rounds."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from paratope.data.observations import Observations
from paratope.engine.antibody import ANTIBODY, MAX_GENES
from paratope.engine.compiled_task import CompiledTask
from paratope.engine.rules import FLOOR
from paratope.formula.expression import Expression, with_inputs
from paratope.kernel import records
from paratope.search.elite import MAX_COST, STYLES
from paratope.search.islands.island import new_island
from paratope.search.islands.scheduler import Scheduler
from paratope.search.islands.turn import SharedTask, Turn
from paratope.search.islands.views import IslandView, ViewSampler
from paratope.search.mechanisms import MECHANISMS

# How many blocks screen a child on each, and whether it does without waves and steep powers.
_HOMES = ((1, False), (4, True))
ISLANDS = len(_HOMES) + MECHANISMS.explorers
_USUAL_TURN = 1.5e7
_PATIENCE, _LIFESPAN = 4, 12  # of an explorer, in rounds
_PLAINLY_SIMPLE = 20  # An exact formula of this cost needs no explorers to shorten it.
_FIRST_TURN = 1e6  # Turns start short, so that an easy law returns at once.
_RUNNERS_UP, _NEAR = 20, 20.0  # So many within so many nats could yet win when finished.


@dataclass
class _Island:
    view: IslandView
    state: np.ndarray
    arrivals: np.ndarray
    best: float = math.inf
    idle: int = 0  # rounds since `best` fell
    age: int = 0

    @property
    def niches(self) -> np.ndarray:
        return self.state[0]["elite"]["niches"]

    def grow_older(self) -> None:
        pressure = 0.15 if self.view.few == 1 else 0.0075  # On many rows, small gains are real.
        score = (np.log(_errors(self.niches)) / pressure + self.niches["cost"]).min()
        self.idle, self.age = self.idle + 1, self.age + 1
        if score < self.best - 2.0:
            self.best, self.idle = score, 0


def _errors(niches: np.ndarray) -> np.ndarray:
    return np.where(niches["length"] > 0, niches["error"], np.inf)


def _leaders(niches: np.ndarray) -> np.ndarray:
    """The antibodies that no cheaper one beats."""
    errors = _errors(niches).reshape(MAX_COST, STYLES)
    best = errors.min(axis=1)
    costs = np.flatnonzero(best < np.minimum.accumulate(np.r_[np.inf, best[:-1]]))
    return niches[costs * STYLES + errors[costs].argmin(axis=1)]


def _best(niches: np.ndarray, count: int) -> np.ndarray:
    nats = np.where(niches["length"] > 0, niches["nats"], np.inf)
    best = np.argsort(nats, kind="stable")[:count]
    return niches[best[nats[best] < nats.min() + _NEAR]]


class Archipelago:
    def __init__(
        self,
        table: Observations,
        task: CompiledTask,
        seeds: tuple[int, int],
        guesses: Sequence[Expression],
        executor: Any,
        seconds: float,
    ) -> None:
        """A search that is to last more `seconds` takes longer turns, which suit a cluster too."""
        self._longest_turn = _USUAL_TURN * min(max(seconds / 20, 1.0), 6.0)
        self._task, self._rng = task, np.random.default_rng(seeds)
        self._scheduler = Scheduler(SharedTask(table.inputs, task, MECHANISMS), executor)
        self.evaluations = self.work = 0
        self._turn: float = _FIRST_TURN
        self._exact_cost, self._exact_since = MAX_COST, 0
        # The best of the islands that see the whole table, and of the tame ones among those.
        self._niches, self._tame_niches = (records(MAX_COST * STYLES, ANTIBODY) for _ in range(2))
        self._views = ViewSampler(table, task, MECHANISMS, self._rng)
        homes = (self._views.home(*home) for home in _HOMES)
        self._islands = [self._new_island(view, self._encoded(guesses)) for view in homes]

    def reweigh(self, table: Observations) -> None:
        """Go on under another working table. The homes start again from the elite."""
        elite = np.concatenate([self._niches, self._tame_niches], dtype=ANTIBODY)
        self._niches["length"] = self._tame_niches["length"] = 0
        self._exact_cost, self._exact_since = MAX_COST, self.work
        self._views = ViewSampler(table, self._task, MECHANISMS, self._rng)
        for home in self._islands[: len(_HOMES)]:
            home.view, home.state = (
                self._views.reweighed(home.view),
                new_island(home.view.seed + self.work),
            )
            home.arrivals = np.concatenate(
                [home.arrivals, elite[elite["length"] > 0]], dtype=ANTIBODY
            )
        for explorer in self._islands[len(_HOMES) :]:
            explorer.view = replace(explorer.view, is_whole=False)

    def welcome(self, formula: Expression) -> None:
        for home in self._islands[: len(_HOMES)]:
            home.arrivals = np.concatenate(
                [home.arrivals, self._encoded([formula])], dtype=ANTIBODY
            )

    def _encoded(self, formulas: Iterable[Expression]) -> np.ndarray:
        antibodies = np.array([self._task.encode(each) for each in formulas], ANTIBODY)
        return antibodies[antibodies["length"] <= MAX_GENES]

    def _new_island(self, view: IslandView, arrivals: np.ndarray) -> _Island:
        self.work += 500 * view.capacity * view.few  # to build its library
        return _Island(view, new_island(view.seed), arrivals)

    def _explorer(self) -> _Island:
        """One that has the same inputs may start from the front."""
        view = self._views.explorer(_leaders(self._niches))
        front = _leaders(self._tame_niches if view.is_tame else self._niches)
        inherits = self._rng.random() < (0.3 if view.few == 1 else 0.6)
        same = view.inputs[: len(self._views.every_input)] == self._views.every_input
        return self._new_island(view, front if inherits and same else front[:0])

    @property
    def solved(self) -> bool:
        """An exact fit ends the search once it has stopped shrinking. A long one may be an
        approximation, or a clumsy spelling, and so must stand for longer."""
        return self.work - self._exact_since >= 1e6 * math.exp(self._exact_cost / 6.5)

    def advance(self, most: float = math.inf) -> None:
        """One round, of at most so much work."""
        # Explorers set out a few at a time.
        if self._niches["length"].any() and self._exact_cost > _PLAINLY_SIMPLE:
            for _ in range(min(3, len(_HOMES) + MECHANISMS.explorers - len(self._islands))):
                self._islands.append(self._explorer())
        budget = int(min(self._turn, most / len(self._islands)))
        turns = [
            Turn(place, island.view, island.state, island.arrivals, budget)
            for place, island in enumerate(self._islands)
        ]
        results = self._scheduler.take(turns)
        self.work += sum(turn.budget for turn in turns)
        self.evaluations += sum(evaluations for _, evaluations in results)
        self._turn = min(2 * self._turn, self._longest_turn)
        self._migrate([state for state, _ in results])
        self._islands[len(_HOMES) :] = map(self._successor, self._islands[len(_HOMES) :])

    def _migrate(self, states: list[np.ndarray]) -> None:
        """Every island's new leaders go to the homes."""
        news = []
        for island, state in zip(self._islands, states, strict=True):
            known = island.niches["error"]
            island.state, island.arrivals = state, island.arrivals[:0]
            front = _leaders(island.niches)
            front = front[~np.isin(front["error"], known)]
            if island.view.inputs != self._views.every_input:
                formulas = map(self._task.decode, front)
                front = self._encoded(with_inputs(each, island.view.inputs) for each in formulas)
            news.append(front)
        for place, home in enumerate(self._islands[: len(_HOMES)]):
            home.arrivals = np.concatenate(news[:place] + news[place + 1 :], dtype=ANTIBODY)
        for island in self._islands:
            if island.view.is_whole:
                for best in (self._niches, self._tame_niches)[: 1 + island.view.is_tame]:
                    better = _errors(island.niches) < 0.9999 * _errors(best)
                    best[better] = island.niches[better]
        front = _leaders(self._niches)
        if len(front) and front[-1]["error"] <= FLOOR and front[-1]["cost"] < self._exact_cost:
            self._exact_cost, self._exact_since = front[-1]["cost"], self.work
            self._turn = _FIRST_TURN

    def _successor(self, explorer: _Island) -> _Island:
        """Itself, or its heir on a larger patch, or a new one once it has stalled."""
        explorer.grow_older()
        error = _errors(explorer.niches).min()
        if explorer.age > 1 and (grown := self._views.grown(explorer.view, error)):
            return self._new_island(grown, _leaders(explorer.niches))
        is_spent = explorer.idle >= _PATIENCE or explorer.age > _LIFESPAN
        return self._explorer() if is_spent and self._niches["length"].any() else explorer

    def champions(self, count: int) -> list[Expression]:
        """So many of the best by a quick estimate, and so many of the best tame ones."""
        best = (_best(niches, count) for niches in (self._niches, self._tame_niches))
        return list(dict.fromkeys(self._task.decode(each) for group in best for each in group))

    def elite(self) -> Iterator[Expression]:
        """Every niche's formula, the best by a quick estimate first."""
        niches = np.concatenate([self._niches, self._tame_niches], dtype=ANTIBODY)
        niches = niches[niches["length"] > 0]
        return map(self._task.decode, niches[np.unique(niches["nats"], return_index=True)[1]])

    def formulas(self) -> list[Expression]:
        """The champions first, and then the fronts."""
        formulas = self.champions(_RUNNERS_UP)
        for front in map(_leaders, (self._niches, self._tame_niches)):
            # Long formulas are slow to finish, and differ little from their neighbours.
            steps = np.floor(np.log(front["cost"]) / 0.06)
            formulas += map(self._task.decode, front[np.diff(steps, append=np.inf) > 0])
        return list(dict.fromkeys(formulas))
