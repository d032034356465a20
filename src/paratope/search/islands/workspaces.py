"""What a process keeps between turns: the rows, and the libraries of the islands that it runs."""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

from paratope.engine.blocks import mean_blocks
from paratope.engine.compiled_task import CompiledTask
from paratope.engine.machine import BLOCK, WEIGHT, define
from paratope.formula.expression import Variable, evaluate
from paratope.kernel import aligned, records
from paratope.search.breeding.enumeration import fill
from paratope.search.breeding.library import MAX_FEW, Libraries, LibraryMemory
from paratope.search.islands.island import SCRATCH
from paratope.search.islands.views import LIBRARY_ROOM, IslandView
from paratope.search.mechanisms import Mechanisms
from paratope.search.screening import Sample

_DONATIONS = 256
_MOST_IDLE = 12  # workspaces. More islands take longer turns, beside which a library costs little.


class Workspace:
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
            definitions = shared.task.definitions
            fill(library, sample.few, sample.rules, sample.columns, definitions, view.seed)
            self._seed = view.seed
        return sample, (self._library, self._donations.empty_library(_DONATIONS, view.few))


class SharedTask:
    """What all islands share. A cluster's workers each get it once, and keep their workspaces."""

    def __init__(self, inputs: np.ndarray, task: CompiledTask, mechanisms: Mechanisms) -> None:
        self.inputs, self.task, self.mechanisms = inputs, task, mechanisms
        self.every_input = tuple(map(Variable, range(inputs.shape[1])))
        self._idle: dict[int, Workspace] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return SharedTask, (self.inputs, self.task, self.mechanisms)

    @contextlib.contextmanager
    def workspace(self, place: int) -> Iterator[Workspace]:
        """The one that this place last had or, if too many are kept, the one freed last."""
        with self._lock:
            workspace = self._idle.pop(place, None)
            if workspace is None and len(self._idle) >= _MOST_IDLE:
                workspace = self._idle.popitem()[1]
        workspace = workspace or Workspace(self.task)
        yield workspace
        with self._lock:
            self._idle[place] = workspace

    def sample(self, view: IslandView) -> Sample:
        rows = self.inputs[view.rows]
        inputs = np.column_stack([evaluate(each, rows) for each in view.inputs])
        blocks, columns = mean_blocks(inputs, view.target, view.scales), aligned(view.box)
        count, width = inputs.shape
        rules = self.task.rules_for(count, width, view.max_cost, view.is_tame, view.tries_rare)
        rules["is_robust"] = view.is_robust
        mechanisms = self.mechanisms if view.seeks_pairs else self.mechanisms._replace(pairing=0.0)
        scales = blocks[:, WEIGHT] * count**0.5
        return Sample(blocks[: view.few], blocks, scales, columns, rules, mechanisms)
