"""Who takes the islands' turns: this thread, a pool, or a Dask cluster."""

from typing import Any

import numpy as np

from paratope.search.islands.turn import SharedTask, Turn, take_turn


class Scheduler:
    def __init__(self, shared: SharedTask, executor: Any) -> None:
        self._executor, self._is_cluster = executor, hasattr(executor, "scatter")
        self._shared = (
            executor.scatter(shared, broadcast=True, hash=False) if self._is_cluster else shared
        )

    def take(self, turns: list[Turn]) -> list[tuple[np.ndarray, int]]:
        if self._executor is None:
            return [take_turn(self._shared, turn) for turn in turns]
        options: list[dict[str, Any]] = [{} for _ in turns]
        if self._is_cluster and (workers := sorted(self._executor.nthreads())):
            # An island goes back to the worker that has built its library, while that one lives.
            options = [
                {
                    "workers": [workers[turn.place % len(workers)]],
                    "allow_other_workers": True,
                    "pure": False,
                }
                for turn in turns
            ]
        futures = [
            self._executor.submit(take_turn, self._shared, turn, **more)
            for turn, more in zip(turns, options, strict=True)
        ]
        return [future.result() for future in futures]
