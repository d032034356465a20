"""The islands alone, for a caller that has its own working tables and judges formulas itself."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from paratope.data.observations import Observations
from paratope.engine.compiled_task import CompiledTask
from paratope.formula.expression import Expression
from paratope.search.islands.archipelago import Archipelago
from paratope.task.task import Task

_CHANGE = 0.1  # A smaller change in the rows' scales is not worth starting again for.


class Breeder:
    """It goes on from its last table for as long as the inputs stay the same."""

    def __init__(self, seed: int, executor: Any) -> None:
        self._seed, self._executor, self._starts = seed, executor, 0
        self._table: Observations | None = None
        self.evaluations = 0

    def breed(
        self,
        task: Task,
        compiled: CompiledTask,
        guesses: Sequence[Expression],
        work: float,
        goes_on: Callable[[float], bool],
    ) -> Archipelago:
        """After each round, `goes_on` is told the share of the work that is done."""
        table, last = task.data, self._table
        if last is None or not np.array_equal(last.inputs, table.inputs):
            self._starts += 1
            seeds = self._seed, self._starts
            self._islands = Archipelago(table, compiled, seeds, guesses, self._executor, 0.1)
            self._table = table
        else:
            if _differ(last, table):
                self._islands.reweigh(table)
                self._table = table
            for guess in guesses:
                self._islands.welcome(guess)
        islands = self._islands
        start, evaluations = islands.work, islands.evaluations
        while True:
            islands.advance(max(work - (islands.work - start), 1e6))
            done = (islands.work - start) / work
            if islands.solved or done > 0.98 or not goes_on(done):
                self.evaluations += islands.evaluations - evaluations
                return islands


def _differ(a: Observations, b: Observations) -> bool:
    is_same = np.allclose(a.target, b.target, rtol=1e-12, atol=0)
    return not (is_same and np.allclose(a.scales, b.scales, rtol=_CHANGE, atol=0))
