"""Who takes the islands' turns: this thread, a pool, or a Dask cluster."""

from concurrent.futures import CancelledError
from typing import Any

import numpy as np

from paratope.search.islands.turn import SharedTask, Turn, take_turn

_ATTEMPTS = 5  # at one round, each of which a lost worker may spoil


class Scheduler:
    def __init__(self, shared: SharedTask, executor: Any) -> None:
        self._executor, self._is_cluster = executor, hasattr(executor, "scatter")
        self._shared = shared
        self._sent = self._send()

    def take(self, turns: list[Turn]) -> list[tuple[np.ndarray, int]]:
        if self._executor is None:
            return [take_turn(self._shared, turn) for turn in turns]
        for _ in range(_ATTEMPTS - 1 if self._is_cluster else 0):
            try:
                return self._submit(turns)
            except CancelledError:
                # Dask's memory manager drops spare copies of the rows, so one worker may take
                # the last with it. A turn depends only on its input, and can be taken again.
                self._sent = self._send()
        return self._submit(turns)

    def _send(self) -> Any:
        if not self._is_cluster:
            return self._shared
        return self._executor.scatter(self._shared, broadcast=True, hash=False)

    def _submit(self, turns: list[Turn]) -> list[tuple[np.ndarray, int]]:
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
            self._executor.submit(take_turn, self._sent, turn, **more)
            for turn, more in zip(turns, options, strict=True)
        ]
        return [future.result() for future in futures]
