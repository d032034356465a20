"""One island's turn of work.

It depends only on what it is handed, so one core, threads and a cluster all give one answer.
"""

from collections import defaultdict
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from paratope.engine.evidence import Evidence
from paratope.engine.machine import BLOCK
from paratope.engine.rules import adapt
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

    def __init__(self) -> None:
        self.scratch = records(1, SCRATCH)[0]
        self._enumerated = LibraryMemory(LIBRARY_ROOM)
        self._donations = LibraryMemory(_DONATIONS * MAX_FEW // BLOCK)
        self._seed = -1

    def prepare(self, view: IslandView, shared: "SharedTask") -> tuple[Sample, Libraries]:
        if self._seed != view.seed:
            self._sample = sample = shared.sample(view)
            self._library = self._enumerated.empty_library(view.capacity, view.few)
            fill(self._library, sample.few, sample.rules, sample.columns, view.seed)
            self._seed = view.seed
        return self._sample, (self._library, self._donations.empty_library(_DONATIONS, view.few))


class SharedTask:
    """The problem. A cluster's workers each get it once, and keep their own workspaces."""

    def __init__(self, evidence: Evidence, rules: np.ndarray, mechanisms: Mechanisms) -> None:
        self._problem = evidence, rules, mechanisms
        self.workspaces: dict[int, _Workspace] = defaultdict(_Workspace)

    def __reduce__(self) -> tuple[Any, ...]:
        return SharedTask, self._problem

    def sample(self, view: IslandView) -> Sample:
        evidence, rules, mechanisms = self._problem
        inputs = evidence.inputs[view.rows]
        seen = replace(
            evidence,
            inputs=np.column_stack([evaluate(each, inputs) for each in view.inputs]),
            target=evidence.target[view.rows],
            scales=evidence.scales[view.rows] * view.emphasis,
        )
        blocks, columns = seen.blocks(), aligned(view.box)
        if len(view.beyond):  # A patch: poles elsewhere are no concern.
            columns["low"], columns["high"] = seen.inputs.min(axis=0), seen.inputs.max(axis=0)
        rules = adapt(aligned(rules)[0], seen.rows, len(columns), view.max_cost)
        mechanisms = mechanisms._replace(pairing=mechanisms.pairing * view.seeks_pairs)
        return Sample(blocks[: view.few], blocks, columns, rules, mechanisms)


def take_turn(shared: SharedTask, turn: Turn) -> tuple[np.ndarray, int]:
    """The island afterward, and how many antibodies it fitted."""
    workspace, island = shared.workspaces[turn.place], aligned(turn.island)
    sample, libraries = workspace.prepare(turn.view, shared)
    evolve(island[0], workspace.scratch, sample, libraries, aligned(turn.arrivals), turn.budget)
    return island, int(workspace.scratch["screener"]["evaluations"])
