"""The four moving functions of the Lopt-aiNet paper (Table 1, and equations 6 to 8)."""

import math

import numpy as np

from paratope.errors import InputError
from paratope.kernel import kernel
from paratope.tracking.landscapes.landscape import Landscape, random_rotation


@kernel
def sphere(z: np.ndarray) -> float:
    total = 0.0
    for value in z:
        total += value * value
    return total


@kernel
def rastrigin(z: np.ndarray) -> float:
    total = 0.0
    for value in z:
        total += value * value + 10 * (1 - math.cos(2 * math.pi * value))
    return total


@kernel
def griewank(z: np.ndarray) -> float:
    product = 1.0
    for index in range(z.size):
        product *= math.cos(z[index] / math.sqrt(index + 1))
    return sphere(z) / 4000 + (1 - product)


@kernel
def rosenbrock(z: np.ndarray) -> float:
    """Rosenbrock's function of z + 1, so that its optimum is at 0 like the others'."""
    total = 0.0
    for index in range(z.size - 1):
        total += 100 * (z[index + 1] + 1 - (z[index] + 1) ** 2) ** 2 + z[index] ** 2
    return total


# Each function, the half-width of its starting range, and where its optimum lies at first.
FUNCTIONS = {
    "sphere": (sphere, 1.28, 0.0),
    "rastrigin": (rastrigin, 5.12, 0.0),
    "griewank": (griewank, 600.0, 0.0),
    "rosenbrock": (rosenbrock, 100.0, 1.0),
}
DRIFTS = ("linear", "circular", "gaussian")
_CYCLE = 25  # Changes in one turn of the circular drift.


class MovingFunction(Landscape):
    """A `Landscape` to be minimised: a classic test function whose optimum drifts.

    Parameters
    ----------
    function : {"sphere", "rastrigin", "griewank", "rosenbrock"}
        The function.
    drift : {"linear", "circular", "gaussian"}
        How its optimum moves.
    dimensions : int, default 30
        The number of variables.
    period : int, default 1000
        The number of calls between changes.
    periods : int, default 1000
        For how many periods the bounds hold the optimum's path. It may then come to rest on them.
    severity : float, default 0.1
        The size of a change: the paper's τ.
    shifted : bool, default False
        Whether the optimum starts at a random place.
    rotated : bool, default False
        Whether the function is turned about its optimum.
    seed : int, optional
        One seed gives one landscape.

    Examples
    --------
    >>> from paratope.tracking.landscapes.functions import MovingFunction
    >>> landscape = MovingFunction("sphere", "linear", dimensions=2, period=200, seed=0)
    >>> tracker = landscape.follow(periods=3, seed=0)
    >>> landscape.best_before_change_error(skip=1) < 0.01
    True
    """

    maximize = False

    def __init__(
        self,
        function: str = "sphere",
        drift: str = "linear",
        *,
        dimensions: int = 30,
        period: int = 1000,
        periods: int = 1000,
        severity: float = 0.1,
        shifted: bool = False,
        rotated: bool = False,
        seed: int | None = None,
    ) -> None:
        super().__init__(dimensions, period, seed)
        function, self.drift, self.severity = function.lower(), drift.lower(), severity
        if function not in FUNCTIONS or self.drift not in DRIFTS:
            raise InputError(f"Choose a function from {list(FUNCTIONS)}, a drift from {DRIFTS}.")
        self._function, radius, origin = FUNCTIONS[function]
        steps = {"linear": periods, "circular": _CYCLE / math.pi, "gaussian": 5 * periods**0.5}
        self._limit = radius + abs(severity) * steps[self.drift]
        self.start = [(-radius, radius)] * dimensions
        self.bounds = [(-self._limit, self._limit)] * dimensions
        self._centre = np.full(dimensions, origin)
        if shifted:
            self._centre += self.random.uniform(-radius / 2, radius / 2, dimensions)
        self._rotation = random_rotation(dimensions, self.random) if rotated else None
        self._changes = 0

    @property
    def optimum(self) -> np.ndarray:
        return self._centre.copy()

    def change(self) -> None:
        self._changes += 1
        step = np.ones(self.dimensions)
        if self.drift == "circular":
            angle = 2 * math.pi * self._changes / _CYCLE
            step[0::2], step[1::2] = math.sin(angle), math.cos(angle)
        elif self.drift == "gaussian":
            step = self.random.standard_normal(self.dimensions)
        self._centre = np.clip(self._centre + self.severity * step, -self._limit, self._limit)

    def _value(self, x: np.ndarray) -> float:
        z = x - self._centre
        return self._function(z if self._rotation is None else self._rotation @ z)
