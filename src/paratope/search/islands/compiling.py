"""The search's first run on a machine, in which two processes share the compiling."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import numpy as np

from paratope.compilation import Linked, compiling_in_background
from paratope.data.observations import Observations
from paratope.engine.compiled_task import CompiledTask
from paratope.kernel import Record, aligned
from paratope.problem.problem import Problem
from paratope.problem.settings import Preset, Settings
from paratope.search.breeding.enumeration import fill
from paratope.search.breeding.library import TILE_WIDTH, Libraries, LibraryMemory, follow_recipes
from paratope.search.breeding.operators import breed
from paratope.search.islands.fronts import NOBODY
from paratope.search.islands.island import evolve, new_island
from paratope.search.islands.views import ViewSampler, Weighing
from paratope.search.islands.workspaces import SharedTask, Workspace
from paratope.search.mechanisms import MECHANISMS
from paratope.search.screening import Sample


def trivial_problem(preset: Preset = "default") -> Problem:
    data = Observations(np.arange(8.0)[:, None], np.arange(8.0))
    return Problem(data, Settings(effort=1e-9, loss="squared", preset=preset))


def is_first_run(preset: Preset) -> bool:
    return preset == "default" and not (evolve.is_compiled and breed.is_compiled)


def breeding_in_background(preset: Preset) -> AbstractContextManager[None]:
    """Meanwhile this process can compile the rest."""
    kernels = [breed, follow_recipes] if preset == "default" else []
    return compiling_in_background(kernels, compile_breeding)


@cache
def breeding() -> Linked:
    """The kernel `breed`, for `evolve` to call."""
    return breed.linked(*_breeding_example(*_trivial_island()))


def compile_breeding() -> None:
    breeding()
    *_, sample, (library, _) = _trivial_island()
    definitions = CompiledTask.of(trivial_problem()).definitions
    fill(library, sample.few, sample.rules, sample.columns, definitions, 0)


def compile_evolution() -> None:
    """With empty libraries nothing is bred, and so no other kernel is needed."""
    setting = _trivial_island()
    evolve(*setting, aligned(NOBODY), 0, Linked(0, _breeding_example(*setting)))


def _breeding_example(
    island: Record, scratch: Record, sample: Sample, libraries: Libraries
) -> tuple[Any, ...]:
    parent, mates, stream = island["common"][0], island["elite"], island["stream"]
    return scratch["breeder"], parent, 0, mates, sample, libraries, 0.0, stream


def _trivial_island() -> tuple[Record, Record, Sample, Libraries]:
    problem, rng = trivial_problem(), np.random.default_rng(0)
    inputs, task = problem.data.inputs, CompiledTask.of(problem)
    view = ViewSampler(inputs, Weighing.of(problem.data, 0), task, MECHANISMS, rng).homes()[0]
    sample = SharedTask(inputs, task, MECHANISMS).sample(view)
    library = LibraryMemory(TILE_WIDTH).empty_library(TILE_WIDTH, view.few)
    return new_island(0)[0], Workspace(task).scratch, sample, (library, library)
