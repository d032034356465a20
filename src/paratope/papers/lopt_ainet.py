"""The experiment behind Tables 2 to 5 and Figure 4 of the Lopt-aiNet paper."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from paratope.tracking.landscapes.functions import MovingFunction
from paratope.tracking.published.population import CLONES, Population
from paratope.tracking.strategy import Box, find_preset

PERIOD = 1000  # Evaluations between changes. The paper gives no budget, so this is ours.
TABLE_NUMBERS = {"sphere": 2, "rastrigin": 3, "griewank": 4, "rosenbrock": 5}
PRESETS = {
    "opt-ainet": "opt-aiNet",
    "dopt-ainet": "dopt-aiNet*",
    "paper": "Lopt-aiNet",
    "default": "Paratope's default",
}
# Offline error and its standard deviation, under linear, circular and Gaussian drift.
PUBLISHED = {
    "sphere": {
        "opt-aiNet": ((1.21, 1.13), (1.35, 1.79), (1.26, 1.37)),
        "dopt-aiNet": ((0.02, 0.22), (0.32, 0.18), (0.02, 0.02)),
        "Mopt-aiNet": ((0.03, 0.08), (0.14, 0.09), (0.03, 0.03)),
        "Lopt-aiNet": ((0.02, 0.05), (0.15, 0.07), (0.01, 0.02)),
    },
    "rastrigin": {
        "opt-aiNet": ((3.13, 2.24), (5.12, 2.28), (3.91, 1.74)),
        "dopt-aiNet": ((0.50, 0.17), (0.57, 0.24), (0.22, 0.17)),
        "Mopt-aiNet": ((0.11, 0.08), (0.14, 0.39), (0.17, 0.13)),
        "Lopt-aiNet": ((0.12, 0.07), (0.15, 0.33), (0.19, 0.09)),
    },
    "griewank": {
        "opt-aiNet": ((1.93, 2.01), (1.77, 1.93), (0.96, 1.78)),
        "dopt-aiNet": ((0.13, 1.76), (0.33, 0.17), (7.57, 5.79)),
        "Mopt-aiNet": ((0.03, 0.12), (0.29, 0.12), (0.02, 0.13)),
        "Lopt-aiNet": ((0.03, 0.02), (0.31, 0.07), (0.02, 0.02)),
    },
    "rosenbrock": {
        "opt-aiNet": ((1.53, 1.91), (4.81, 1.25), (1.38, 1.26)),
        "dopt-aiNet": ((0.03, 0.16), (0.38, 0.58), (0.03, 0.16)),
        "Mopt-aiNet": ((0.10, 0.82), (0.27, 0.12), (0.41, 2.13)),
        "Lopt-aiNet": ((0.03, 0.12), (0.32, 0.12), (0.01, 0.02)),
    },
}


@dataclass(frozen=True)
class DriftCase:
    function: str
    drift: str
    preset: str


@dataclass(frozen=True)
class Experiment:
    changes: int
    runs: int
    seed: int  # Of the first run.
    frequency: int | None = None  # The paper's f: iterations between changes, in place of `PERIOD`.

    @property
    def period(self) -> int:
        """Evaluations between changes. Under a frequency, those that Lopt-aiNet spends."""
        if self.frequency is None:
            return PERIOD
        return self.frequency * (Population.SIZE + CLONES) + Population.SIZE  # With step 2.2.2.


@dataclass(frozen=True)
class Measured:
    """Each is runs × changes."""

    offline: np.ndarray  # Equation 5, before its mean over the changes.
    before_change: np.ndarray
    evaluations: np.ndarray


def measure(cell: DriftCase, experiment: Experiment) -> Measured:
    """Every preset meets the same landscapes, and is not told when they change."""
    seeds = range(experiment.seed, experiment.seed + experiment.runs)
    runs = np.array([_run(cell, experiment, seed) for seed in seeds])
    return Measured(*np.moveaxis(runs, -1, 0))


def score(errors: np.ndarray) -> tuple[float, float]:
    """Mean and standard deviation over the second half of every run.

    The paper's figures are too small to include the first convergence.
    """
    settled = errors[:, errors.shape[1] // 2 :]
    return float(settled.mean()), float(settled.std())


def _run(cell: DriftCase, experiment: Experiment, seed: int) -> list[tuple[float, float, int]]:
    """The fields of `Measured`, for each change."""
    changes, period = experiment.changes, experiment.period
    moving = MovingFunction(cell.function, cell.drift, period=period, periods=changes, seed=seed)
    strategy = find_preset(cell.preset)
    if experiment.frequency is None or not issubclass(strategy, Population):
        moving.follow(changes, preset=cell.preset, seed=seed)
        return list(
            zip(moving.offline_errors, moving.final_errors, [period] * changes, strict=True)
        )
    network, rows = strategy.begin(_box(moving), np.random.default_rng(seed)), []
    for _ in range(changes):
        losses = np.concatenate(list(_iterate(network, moving, experiment.frequency)))
        errors = np.minimum.accumulate(losses)  # Every function's least value is 0.
        rows.append((errors.mean(), errors[-1], len(errors)))
        moving.change()
    return rows


def _iterate(network: Population, moving: MovingFunction, iterations: int) -> Iterator[np.ndarray]:
    """The losses of each batch. A `Tracker` would not say where an iteration ends."""
    while iterations:
        points = network.batch.points.clip(network.box.low, network.box.high)
        losses = np.array([moving.value(point) for point in points])
        network.advance(points, losses)
        iterations -= network.iteration_begins
        yield losses


def _box(moving: MovingFunction) -> Box:
    (low, high), (start_low, start_high) = np.array(moving.bounds).T, np.array(moving.start).T
    never = np.zeros(moving.dimensions, dtype=bool)
    reach = np.full(moving.dimensions, np.inf)
    return Box(low, high, start_low, start_high, integer=never, log=never, reach=reach)
