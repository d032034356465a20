"""The cost of one ask and tell in 5 dimensions, beside pycma's, and over a long run."""

import argparse
import json
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cma
import numpy as np

from benchmarks.tracking.common import FIRST_SEED, print_row, save
from benchmarks.tracking.reactor import paratope
from paratope import Tracker
from paratope.tracking.landscapes.peaks import GeneralizedMovingPeaks, MovingPeaks
from paratope.tracking.landscapes.reactor import NOMINAL_LOAD, WilliamsOtto

Function = Callable[[np.ndarray], float]


def microseconds(work: Callable[[], object], evaluations: int) -> float:
    before = time.process_time()
    work()
    return (time.process_time() - before) / evaluations * 1e6


def ask_and_tell(tracker: Tracker, function: Function, evaluations: int) -> None:
    for _ in range(evaluations):
        trial = tracker.ask()
        tracker.tell(trial, function(trial.x))


def pycma_cost() -> float:
    """With no bounds, which would cost it more."""
    strategy = cma.CMAEvolutionStrategy([1.0] * 5, 1.0, {"verbose": -9, "seed": 1, "minstd": 1e-3})

    def work() -> None:
        for _ in range(500):
            points = strategy.ask()
            strategy.tell(points, [point @ point for point in points])

    return microseconds(work, 500 * strategy.popsize)


def tenths(tracker: Tracker, function: Function, evaluations: int) -> list[tuple[float, ...]]:
    """For each tenth of a run: the cost, less the function's own; pycma's; and the state's kB."""
    tracker.run(function, 2000)  # Compilation is not counted.
    rows, count = [], evaluations // 10
    for _ in range(10):
        total = microseconds(lambda: ask_and_tell(tracker, function, count), count)
        x = tracker.best.x
        own = microseconds(lambda x=x: [function(x) for _ in range(500)], 500)
        rows.append((total - own, pycma_cost(), len(json.dumps(tracker.to_data())) / 1000))
    return rows


def thinking_costs() -> dict[str, float]:
    """Of a step of the Gaussian processes: in the first 100 noisy trials, and on the reactor."""
    random, costs = np.random.default_rng(0), {}
    for _ in range(2):  # The first pass compiles.
        tracker = Tracker([(-5, 5)] * 6, seed=0)
        work = partial(tracker.run, lambda x: x @ x + random.normal(), 100)
        costs["The first 100 noisy trials, 6-D"] = microseconds(work, 100)
        loads, plant = np.full(600, NOMINAL_LOAD), WilliamsOtto(0)
        own = microseconds(
            lambda plant=plant: [plant.measure(plant.start) for _ in range(100)], 100
        )
        costs["Two measured constraints"] = microseconds(partial(paratope, loads, 0), 600) - own
    return costs


def saving_cost(noise: float) -> tuple[float, float]:
    """The milliseconds and megabytes of one save, with 200 variables."""
    tracker, random = Tracker([(-5, 5)] * 200, seed=0), np.random.default_rng(0)
    tracker.run(lambda x: x @ x + noise * random.normal(), 1500)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "tracker.json"
        tracker.save(path)
        return microseconds(partial(tracker.save, path), 1000), path.stat().st_size / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--evaluations", type=int, default=1_000_000)
    evaluations = parser.parse_args().evaluations
    random = np.random.default_rng(0)
    smooth, rugged = MovingPeaks(seed=FIRST_SEED), GeneralizedMovingPeaks(seed=FIRST_SEED)
    problems = {
        "A fixed bowl": ([(-5, 5)] * 5, False, lambda x: x @ x),
        "Moving Peaks": (smooth.bounds, True, smooth),
        "Generalized Moving Peaks": (rugged.bounds, True, rugged),
        "A noisy bowl": ([(-5, 5)] * 5, False, lambda x: x @ x + random.normal()),
    }
    columns = ["µs, first tenth", "µs, last tenth", "Share of pycma's", "kB, first", "kB, last"]
    print_row(["Function", *columns], header=True)
    results = {}
    for name, (bounds, maximize, function) in problems.items():
        rows = results[name] = tenths(
            Tracker(bounds, maximize=maximize, seed=0), function, evaluations
        )
        ours, peer, size = np.array(rows).T
        print_row([name, ours[0], ours[-1], ours.sum() / peer.sum(), size[0], size[-1]])
    print(f"\npycma: {peer.mean():.0f} µs")
    for name, cost in thinking_costs().items():
        print(f"{name}: {cost:.0f} µs")
    for noise in (0.0, 1.0):
        print(
            "Saving 200 variables at noise {}: {:.0f} ms, {:.1f} MB".format(
                noise, *saving_cost(noise)
            )
        )
    save("cost", results)


if __name__ == "__main__":
    main()
