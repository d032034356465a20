"""What a search gains from many workers: two figures that are measured, and one that is replayed.

python -m benchmarks.fitting.cluster centre replay

`centre` runs a search on Dask. The client and the scheduler share this process, so its time is all
the work that cannot be spread. `replay` times each turn and each step between turns in one thread,
and deals those times to so many workers, keeping the order in which reports are heard.
"""

import argparse
import heapq
import time
from types import SimpleNamespace
from unittest import mock

import numpy as np

from paratope import SymbolicRegressor
from paratope.search.islands.archipelago import Archipelago

RANDOM = np.random.default_rng(1)
X = RANDOM.uniform(-2, 2, (2000, 5))
Y = np.sin(3 * X[:, 0] * X[:, 1]) + X[:, 2] * np.exp(np.cos(5 * X[:, 3]))
Y += RANDOM.normal(0, 0.1, len(Y))


def search(effort: float, executor=None) -> SymbolicRegressor:
    return SymbolicRegressor(effort=effort, random_state=0).fit(X, Y, executor=executor)


def centre(effort: float, seconds: float) -> None:
    """A search of this effort, stopped after so long. Its first, short turns are left out."""
    from distributed import Client, LocalCluster

    place = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    status = {"scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **place, **status) as cluster,
        Client(cluster) as client,
    ):
        marks, hear, heard = [], Archipelago._hear, [0]

        def clocks() -> np.ndarray:
            workers = sum(client.run(time.process_time).values())
            return np.array([time.monotonic(), time.process_time(), workers, heard[0]])

        def watched(islands, number, report):
            hear(islands, number, report)
            heard[0] += 1
            if not marks and report.work >= 0.9 * islands._longest_turn:
                marks.append(clocks())
            if marks and time.monotonic() > marks[0][0] + seconds:
                marks.append(clocks())
                raise KeyboardInterrupt

        search(0.01, client)
        before = clocks()
        time.sleep(5)  # Dask's heartbeats and monitors cost the same with or without a search.
        idle = clocks() - before
        with mock.patch.object(Archipelago, "_hear", watched):
            search(effort, client)
    busy = marks[1] - marks[0]
    _, central, workers, turns = busy - idle * busy[0] / idle[0]
    print(
        f"effort {effort:g}, {turns:.0f} turns: each takes a worker {1e3 * workers / turns:.0f} ms"
    )
    print(
        f"and the centre {1e3 * central / turns:.1f} ms, so it could feed {workers / central:.0f}"
    )


class Recorder:
    """An executor that runs each turn when its report is wanted, and notes what happened when."""

    def __init__(self) -> None:
        self.events, self.durations, self._clock = [], [], time.process_time()

    def note(self, kind: str, number: int) -> None:
        self.events.append((time.process_time() - self._clock, kind, number))
        self._clock = time.process_time()

    def submit(self, function, *arguments):
        number = len(self.durations)
        self.durations.append(0.0)
        self.note("given", number)

        def result():
            self.note("heard", number)
            answer = function(*arguments)
            self.durations[number] = time.process_time() - self._clock
            self._clock = time.process_time()
            return answer

        return SimpleNamespace(result=result)

    def seconds_on(self, workers: int) -> float:
        now, free, ends = 0.0, [0.0] * workers, {}
        for central, kind, number in self.events:
            now += central
            if kind == "given":
                ends[number] = max(now, heapq.heappop(free)) + self.durations[number]
                heapq.heappush(free, ends[number])
            elif kind == "heard":
                now = max(now, ends[number])
        return now


def replay(effort: float) -> None:
    search(0.01)
    search(effort, recorder := Recorder())
    recorder.note("finished", 0)
    alone = sum(recorder.durations) + sum(central for central, *_ in recorder.events)
    print(f"effort {effort:g}: {alone:.0f} s on one thread, in {len(recorder.durations)} turns")
    for workers in (2, 4, 8, 16, 32):
        print(f"  {workers} workers: {alone / recorder.seconds_on(workers):.1f} times as fast")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=["centre", "replay"])
    parser.add_argument("--effort", type=float, help="500 for centre and 10 for replay")
    parser.add_argument("--seconds", type=float, default=30.0)
    options = parser.parse_args()
    if "centre" in options.parts:
        centre(options.effort or 500.0, options.seconds)
    if "replay" in options.parts:
        replay(options.effort or 10.0)


if __name__ == "__main__":
    main()
