"""Who takes the islands' turns: this thread, a pool, or a Dask cluster."""

import pickle
import time
from collections import deque
from concurrent.futures import CancelledError
from typing import Any

from paratope.search.islands.turn import IslandTurn, Report, take_turn
from paratope.search.islands.workspaces import SharedTask

_ATTEMPTS = 5  # at one turn, each of which a lost worker may spoil
_ROLL_CALL = 2.0  # seconds between asking a cluster who its workers are


class Scheduler:
    """Turns start as soon as a worker is free, and report in the order in which they were given."""

    def __init__(self, shared: SharedTask, executor: Any) -> None:
        self._executor, self._is_cluster = executor, hasattr(executor, "scatter")
        self._shared = shared
        self._sent = self._send()
        self._pending: deque[tuple[IslandTurn, Any]] = deque()

    def __len__(self) -> int:
        return len(self._pending)

    @property
    def promised_work(self) -> int:
        return sum(turn.budget for turn, _ in self._pending)

    def give(self, turn: IslandTurn) -> None:
        self._pending.append((turn, self._submit(turn)))

    def next_report(self) -> tuple[IslandTurn, Report]:
        report = self._report()
        return self._pending.popleft()[0], report

    def _report(self) -> Report:
        if self._executor is None:
            return take_turn(self._shared, self._pending[0][0])
        if not self._is_cluster:
            return self._pending[0][1].result()
        for _ in range(_ATTEMPTS - 1):
            try:
                return pickle.loads(self._pending[0][1].result())
            except CancelledError:
                # Dask's memory manager drops spare copies of the rows, so one worker may take
                # the last with it. A turn depends only on its input, and can be taken again.
                self._sent = self._send()
                self._pending = deque((turn, self._submit(turn)) for turn, _ in self._pending)
        return pickle.loads(self._pending[0][1].result())

    def _send(self) -> Any:
        self._roll_call_due = 0.0
        if not self._is_cluster:
            return self._shared
        while True:
            if not self._executor.nthreads():
                # A task waits for a worker, and makes an adaptive cluster ask for one.
                self._executor.submit(int, pure=False).result()
            try:
                return self._executor.scatter(self._shared, broadcast=True, hash=False)
            except TimeoutError:
                if self._executor.nthreads():  # Otherwise the last one has only just left.
                    raise

    def _submit(self, turn: IslandTurn) -> Any:
        if not self._is_cluster:
            return self._executor and self._executor.submit(take_turn, self._sent, turn)
        if time.monotonic() >= self._roll_call_due:
            threads = sorted(self._executor.nthreads().items())
            self._workers = [worker for worker, count in threads for _ in range(count)]
            self._roll_call_due = time.monotonic() + _ROLL_CALL
        # An island goes back to the worker that has built its library, unless another is idle.
        workers = [self._workers[turn.place % len(self._workers)]] if self._workers else None
        where = {"workers": workers, "allow_other_workers": bool(workers)}
        return self._executor.submit(
            _take_pickled, self._sent, pickle.dumps(turn), pure=False, **where
        )


def _take_pickled(shared: SharedTask, turn: bytes) -> bytes:
    """Dask's scheduler would take apart and rebuild anything but bytes."""
    return pickle.dumps(take_turn(shared, pickle.loads(turn)))
