"""One island's turn of work.

It depends only on what it is handed, so one core, threads and a cluster all give one answer.
"""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from paratope.engine.blocks import mean_blocks
from paratope.engine.compiled_task import CompiledTask
from paratope.engine.machine import BLOCK, define
from paratope.formula.expression import evaluate
from paratope.kernel import aligned, records
from paratope.search.breeding.enumeration import fill
from paratope.search.breeding.library import MAX_FEW, Libraries, LibraryMemory
from paratope.search.islands.island import SCRATCH, evolve
from paratope.search.islands.views import LIBRARY_ROOM, IslandView
from paratope.search.mechanisms import Mechanisms
from paratope.search.screening import Sample

_DONATIONS = 256


class Turn(NamedTuple):
    place: int
    view: IslandView
    island: np.ndarray  # one record
    arrivals: np.ndarray
    budget: int


class _Workspace:
    """One island's working memory, and what is built there for the present view."""

    def __init__(self, task: CompiledTask) -> None:
        self.scratch = records(1, SCRATCH)[0]
        define(self.scratch, task.definitions)
        self._enumerated = LibraryMemory(LIBRARY_ROOM)
        self._donations = LibraryMemory(_DONATIONS * MAX_FEW // BLOCK)
        self._seed = self._weighing = -1

    def prepare(self, view: IslandView, shared: "SharedTask") -> tuple[Sample, Libraries]:
        if (self._seed, self._weighing) != (view.seed, view.weighing):
            self._sample, self._weighing = shared.sample(view), view.weighing
        sample = self._sample
        if self._seed != view.seed:
            self._library = library = self._enumerated.empty_library(view.capacity, view.few)
            fill(
                library,
                sample.few,
                sample.rules,
                sample.columns,
                shared.task.definitions,
                view.seed,
            )
            self._seed = view.seed
        return sample, (self._library, self._donations.empty_library(_DONATIONS, view.few))


class SharedTask:
    """What all islands share. A cluster's workers each get it once, and keep their workspaces."""

    def __init__(self, inputs: np.ndarray, task: CompiledTask, mechanisms: Mechanisms) -> None:
        self._inputs, self.task, self._mechanisms = inputs, task, mechanisms
        self.workspaces: dict[int, _Workspace] = defaultdict(lambda: _Workspace(task))

    def __reduce__(self) -> tuple[Any, ...]:
        return SharedTask, (self._inputs, self.task, self._mechanisms)

    def sample(self, view: IslandView) -> Sample:
        inputs = np.column_stack([evaluate(each, self._inputs[view.rows]) for each in view.inputs])
        blocks, columns = mean_blocks(inputs, view.target, view.scales), aligned(view.box)
        if len(view.beyond):  # A patch: poles elsewhere are no concern.
            columns["low"], columns["high"] = inputs.min(axis=0), inputs.max(axis=0)
        rules = self.task.rules_for(len(inputs), len(columns), view.max_cost, view.is_tame)
        mechanisms = self._mechanisms._replace(pairing=self._mechanisms.pairing * view.seeks_pairs)
        return Sample(blocks[: view.few], blocks, columns, rules, mechanisms)


def take_turn(shared: SharedTask, turn: Turn) -> tuple[np.ndarray, int]:
    """The island afterward, and how many antibodies it fitted."""
    workspace, island = shared.workspaces[turn.place], aligned(turn.island)
    sample, libraries = workspace.prepare(turn.view, shared)
    evolve(island[0], workspace.scratch, sample, libraries, aligned(turn.arrivals), turn.budget)
    return island, int(workspace.scratch["screener"]["evaluations"])
