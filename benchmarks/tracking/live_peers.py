"""Three ways to keep a live system tuned, each run over a grid of its settings.

Each returns its trials and its beliefs about the optimum, as (evaluation, setting, variable).
"""

import itertools

import numpy as np

from benchmarks.tracking.valleys import EVALUATIONS, Valley

DITHERS = np.geomspace(0.003, 0.4, 9)
GAINS = np.geomspace(3e-4, 3, 13)
# For pycma: the floor on its step size, and its population as a multiple of the usual one.
FLOORS = ((0.001, 1), (0.004, 1), (0.015, 1), (0.05, 1), (0.05, 3), (0.15, 1), (0.15, 3))
LONGEST_STEP = 0.1  # Keeps a high gain from throwing the point across the cube.

Floors = tuple[tuple[float, int], ...]
Run = tuple[np.ndarray, np.ndarray]


def spsa(valley: Valley, random: np.random.Generator) -> Run:
    """Simultaneous perturbation, with constant gains so that it never stops following."""
    dither, gain = _grid(DITHERS, GAINS)
    centre = np.tile(valley.start, (len(gain), 1))
    trials, beliefs = np.empty((2, EVALUATIONS, *centre.shape))
    for time in range(0, EVALUATIONS, 2):
        signs = random.choice([-1.0, 1.0], valley.start.size)
        beliefs[time : time + 2] = centre
        trials[time : time + 2] = np.clip([centre + dither * signs, centre - dither * signs], 0, 1)
        ahead, behind = (_read(valley, trials, t) for t in (time, time + 1))
        centre = _descend(centre, gain * (ahead - behind) / (2 * dither) * signs)
    return trials, beliefs


def extremum_seeking(
    valley: Valley,
    random: np.random.Generator,
    dithers: np.ndarray = DITHERS,
    gains: np.ndarray = GAINS,
) -> Run:
    """A sine of its own frequency on each variable, a washout filter and an integrator."""
    dither, gain, washout = _grid(dithers, gains, (0.03, 0.3))
    size = valley.start.size
    frequencies = np.pi * (0.5 + 0.45 * (np.arange(size) + 0.5) / size)  # None is a sum of two.
    phases = random.uniform(0, 2 * np.pi, size)
    centre = np.tile(valley.start, (len(gain), 1))
    level = np.full_like(gain, valley.loss(valley.start, 0))
    trials, beliefs = np.empty((2, EVALUATIONS, *centre.shape))
    for time in range(EVALUATIONS):
        wave = np.sin(frequencies * time + phases)
        beliefs[time], trials[time] = centre, np.clip(centre + dither * wave, 0, 1)
        swing = np.nan_to_num(_read(valley, trials, time) - level)
        level += washout * swing
        centre = _descend(centre, gain * swing / dither * wave)
    return trials, beliefs


def pycma(valley: Valley, random: np.random.Generator, floors: Floors = FLOORS) -> Run:
    """CMA-ES with a floor on its step size, so that it never stops following."""
    import cma

    size = valley.start.size
    trials, beliefs = np.empty((2, EVALUATIONS, len(floors), size))
    for column, (floor, factor) in enumerate(floors):
        options = {"minstd": floor, "popsize_factor": factor, "maxstd": 0.5, "verbose": -9}
        options["seed"] = int(random.integers(1, 2**31))
        strategy = cma.CMAEvolutionStrategy(valley.start, max(0.1, 1.2 * floor), options)
        for first in range(0, EVALUATIONS, strategy.popsize):
            asked = strategy.ask()
            times = np.arange(first, min(first + len(asked), EVALUATIONS))
            points = np.clip(asked, 0, 1)[: len(times)]
            trials[times, column], beliefs[times, column] = points, np.clip(strategy.mean, 0, 1)
            if len(times) == len(asked):
                readings = valley.loss(points, times) + valley.errors[times]
                readings += ((asked - points) ** 2).sum(axis=1)  # A penalty holds it in the cube.
                failed = np.nanmedian(readings) if np.isfinite(readings).any() else 0.0
                strategy.tell(asked, np.nan_to_num(readings, nan=failed).tolist())
    return trials, beliefs


PEERS = {"pycma": pycma, "extremum seeking": extremum_seeking, "SPSA": spsa}


def _grid(*choices: tuple[float, ...] | np.ndarray) -> np.ndarray:
    return np.array(list(itertools.product(*choices))).T[..., None]


def _read(valley: Valley, trials: np.ndarray, time: int) -> np.ndarray:
    return valley.loss(trials[time], time)[:, None] + valley.errors[time]


def _descend(centre: np.ndarray, step: np.ndarray) -> np.ndarray:
    return np.clip(centre - np.clip(np.nan_to_num(step), -LONGEST_STEP, LONGEST_STEP), 0, 1)
