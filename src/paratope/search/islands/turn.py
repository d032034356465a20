"""One island's turn of work.

It depends only on what it is handed, so one core, threads and a cluster all give one answer. All
that can be done for one island is done here, so that the centre has little to do.
"""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from paratope.formula.expression import with_inputs
from paratope.formula.signs import without_idle_abs
from paratope.kernel import aligned
from paratope.search.islands.compiling import breeding
from paratope.search.islands.fronts import NOBODY, Fronts, Niches, joined, leaders
from paratope.search.islands.island import (
    PackedIsland,
    evolve,
    new_island,
    packed,
    unpacked,
)
from paratope.search.islands.solutions import backsolved
from paratope.search.islands.views import IslandView, ViewSampler, Weighing
from paratope.search.islands.workspaces import SharedTask

_PATIENCE, _LIFESPAN = 5, 16  # of an explorer, in turns
_WORK_FOR_A_FRAGMENT = 500  # on each block, to build a library


@dataclass(frozen=True)
class Island:
    view: IslandView
    founders: np.ndarray = field(default_factory=lambda: NOBODY)  # who arrive in its first turn
    is_home: bool = False
    populations: PackedIsland | None = None
    best: float = math.inf
    idle: int = 0  # turns since `best` fell
    age: int = 0


class IslandTurn(NamedTuple):
    place: int
    island: Island | Fronts  # Given the fronts, it founds an explorer.
    arrivals: np.ndarray
    weighing: Weighing
    budget: int
    seed: int
    backsolving: int = 0  # the work for that, beside its budget


class Report(NamedTuple):
    view: IslandView
    niches: Niches
    news: np.ndarray  # its new leaders, in the table's own inputs
    successor: Island | None  # None where an explorer has stalled
    work: int
    evaluations: int


def take_turn(shared: SharedTask, turn: IslandTurn) -> Report:
    rng = np.random.default_rng(turn.seed)
    views = ViewSampler(shared.inputs, turn.weighing, shared.task, shared.mechanisms, rng)
    island = (
        Island(*views.explorer(turn.island)) if isinstance(turn.island, Fronts) else turn.island
    )
    view, before, work = island.view, island.populations, turn.budget
    if before is None:
        work += _WORK_FOR_A_FRAGMENT * view.capacity * view.few
    state = new_island(turn.seed) if before is None else unpacked(before)
    solutions = NOBODY
    if before and turn.backsolving:
        front = leaders(before.niches.antibodies)
        solutions, spent = backsolved(front, turn.weighing.target, turn.backsolving, shared, rng)
        work += spent
    arrivals = aligned(joined(island.founders, turn.arrivals, solutions))
    with shared.workspace(turn.place) as workspace:
        sample, libraries = workspace.prepare(view, shared)
        evolve(state[0], workspace.scratch, sample, libraries, arrivals, turn.budget, breeding())
        evaluations = int(workspace.scratch["screener"]["evaluations"])
    after = packed(state)
    front = leaders(after.niches.antibodies)
    known = (before.niches.antibodies if before else NOBODY)["error"]
    news = _exported(front[~np.isin(front["error"], known)], view, shared)
    island = replace(island, founders=NOBODY, populations=after)
    successor = island if island.is_home else _successor(island, front)
    return Report(view, after.niches, news, successor, work, evaluations)


def _exported(front: np.ndarray, view: IslandView, shared: SharedTask) -> np.ndarray:
    if view.inputs == shared.every_input and not view.is_robust:
        return front
    formulas = [with_inputs(shared.task.decode(each), view.inputs) for each in front]
    if view.is_robust:
        formulas = [without_idle_abs(each, shared.inputs) for each in formulas]
    return shared.task.encode_all(formulas)


def _successor(explorer: Island, front: np.ndarray) -> Island | None:
    """Itself a turn older, unless it has stalled."""
    if not len(front):
        return None
    pressure = 0.15 if explorer.view.few == 1 else 0.0075  # On many rows, small gains are real.
    score = float((np.log(front["error"]) / pressure + front["cost"]).min())
    explorer = replace(explorer, idle=explorer.idle + 1, age=explorer.age + 1)
    if score < explorer.best - 2.0:
        explorer = replace(explorer, best=score, idle=0)
    return None if explorer.idle >= _PATIENCE or explorer.age > _LIFESPAN else explorer
