"""Islands in a ring: one answer, whoever takes the turns and however long each takes."""

import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np

from paratope.data.observations import Observations
from paratope.engine.compiled_task import CompiledTask
from paratope.problem.problem import Problem
from paratope.search.islands.archipelago import GROUP, Archipelago, groups_for

RNG = np.random.default_rng(0)
INPUTS = RNG.uniform(-2, 2, (200, 3))
TABLE = Observations(INPUTS, np.sin(3 * INPUTS[:, 0] * INPUTS[:, 1]) + RNG.normal(0, 0.1, 200))


class Unsteady(ThreadPoolExecutor):
    """Holds up one island, and notes how many turns were still unheard as each was given."""

    def __init__(self):
        super().__init__(40)
        self.places, self.overlaps, self.unheard = set(), [], {}

    def submit(self, function, shared, turn):
        self.places.add(turn.place)
        self.overlaps.append(len(self.unheard))
        self.unheard[turn.seed] = super().submit(self._take, function, shared, turn)
        return SimpleNamespace(result=lambda: self.unheard.pop(turn.seed).result())

    def _take(self, function, shared, turn):
        time.sleep(0.1 if turn.place == 1 else 0.0)
        return function(shared, turn)


def bred(executor):
    islands = Archipelago(TABLE, CompiledTask.of(Problem(TABLE)), (0, 0), [], executor, effort=4.0)
    while islands.work < 2.9e8:
        islands.advance(3e8 - islands.work)
    return islands.formulas(), islands.evaluations


def test_more_islands_than_workspaces_give_one_answer_and_wait_at_no_barrier():
    with Unsteady() as executor:
        assert bred(executor) == bred(None)
    assert len(executor.places) == GROUP * groups_for(4.0) == 16
    assert min(executor.overlaps[1:-1]) > 0  # A barrier would empty the pool in every round.
