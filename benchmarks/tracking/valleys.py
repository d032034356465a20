"""Live systems: rotated, badly scaled valleys in the unit cube that move at every evaluation."""

import itertools
from typing import NamedTuple

import numpy as np

from paratope.tracking.landscapes.landscape import mirror, random_rotation

EVALUATIONS = 4000
CONDITION = 100
SHAPES = ("bowl", "funnel", "bent")
MOTIONS = ("cycle", "walk", "jump")
DIMENSIONS = (2, 5, 10)
NOISES = (0.0, 0.005, 0.05)


class Case(NamedTuple):
    shape: str
    motion: str
    dimensions: int
    noise: float
    walk: float = 0.002  # A step's standard deviation.


CASES = [Case(*case) for case in itertools.product(SHAPES, MOTIONS, DIMENSIONS, NOISES)]


class Valley:
    """One case. Its loss is 0 at the optimum and about 1 at the worst point of the cube."""

    def __init__(self, case: Case, seed: int) -> None:
        number = CASES.index(case) if case in CASES else 1  # In the odd ones, readings fail.
        random = np.random.default_rng([seed, number])
        size, self.shape = case.dimensions, case.shape
        self.axes = random_rotation(size, random)
        self.weights = CONDITION ** np.linspace(-1, 0, size)
        self.path = _path(case.motion, case.walk, size, random)
        self.start = random.uniform(0.1, 0.9, size)
        self.range = 1.0
        self.range = float(self.loss(random.random((2000, size)), 0).max())
        self.errors = case.noise * random.standard_normal(EVALUATIONS)
        self.errors[random.random(EVALUATIONS) < 0.1 * (number % 2)] = np.nan

    def loss(self, x: np.ndarray, time: int | np.ndarray) -> np.ndarray:
        """The true loss of a point, or of each row. A reading adds `errors[time]` to it."""
        y = (x - self.path[time]) @ self.axes
        if self.shape == "bent":
            y[..., -1] += y[..., 0] ** 2
        squares = (y * y) @ self.weights
        if self.shape == "funnel":  # Round at the bottom, and straight at the sides.
            squares = np.sqrt(squares + 0.01) - 0.1
        return squares / self.range


def _path(motion: str, walk: float, size: int, random: np.random.Generator) -> np.ndarray:
    home = random.uniform(0.2, 0.8, size)
    if motion == "cycle":
        turns = np.arange(EVALUATIONS)[:, None] / random.uniform(1000, 3000, size)
        return home + 0.15 * np.sin(2 * np.pi * (turns + random.random(size)))
    if motion == "walk":
        steps = walk * random.standard_normal((EVALUATIONS, size))
    else:
        steps = np.zeros((EVALUATIONS, size))
        steps[random.integers(500, EVALUATIONS - 200, 4)] = 0.15 * random.standard_normal((4, size))
    return mirror(home + steps.cumsum(axis=0), 0.1, 0.9)
