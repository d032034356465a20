"""The search's first run on a machine, of which compiling `evolve` takes most."""

from contextlib import AbstractContextManager, nullcontext

import numpy as np

from paratope.data.observations import Observations
from paratope.engine.compiled_task import CompiledTask
from paratope.kernel import aligned
from paratope.problem.problem import Problem
from paratope.problem.settings import Preset, Settings
from paratope.search.breeding.library import LibraryMemory
from paratope.search.islands.fronts import NOBODY
from paratope.search.islands.island import evolve, new_island
from paratope.search.islands.views import LIBRARY_ROOM, ViewSampler, Weighing
from paratope.search.islands.workspaces import SharedTask, Workspace
from paratope.search.mechanisms import MECHANISMS


def trivial_problem(preset: Preset = "default") -> Problem:
    data = Observations(np.arange(8.0)[:, None], np.arange(8.0))
    return Problem(data, Settings(effort=1e-9, loss="squared", preset=preset))


def is_first_run(preset: Preset) -> bool:
    return preset == "default" and not evolve.is_compiled


def compiling_in_background(preset: Preset) -> AbstractContextManager[None]:
    """Meanwhile this process can compile the smaller kernels."""
    return evolve.compiling_in_background(compile_evolve) if preset == "default" else nullcontext()


def compile_evolve() -> None:
    """With empty libraries, so that no other kernel is needed."""
    problem, rng = trivial_problem(), np.random.default_rng(0)
    inputs, task = problem.data.inputs, CompiledTask.of(problem)
    view = ViewSampler(inputs, Weighing.of(problem.data, 0), task, MECHANISMS, rng).homes()[0]
    sample = SharedTask(inputs, task, MECHANISMS).sample(view)
    library = LibraryMemory(LIBRARY_ROOM).empty_library(view.capacity, view.few)
    scratch, arrivals = Workspace(task).scratch, aligned(NOBODY)
    evolve(new_island(0)[0], scratch, sample, (library, library), arrivals, 0)
