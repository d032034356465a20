"""Plants with lags and dead time, drawn at random, each started safe and settled in the unit cube.

A plant's outputs are its value, which is maximised, and then its constraints.
"""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import expm
from scipy.optimize import minimize

from paratope.tracking.landscapes.reactor import PROFIT_NOISE, SHARE_NOISE, steady_state

Function = Callable[[np.ndarray], np.ndarray]
SHORTEST, LONGEST = 2, 30  # Readings.


class Lag:
    """A dead time and up to two first-order lags, at rest at the first input."""

    def __init__(self, dead_time: int = 0, *time_constants: float) -> None:
        self.total = dead_time + sum(time_constants)
        self.poles = [math.exp(-1 / tau) for tau in time_constants]
        self.queue: deque = deque(maxlen=dead_time + 1)
        self.states: list = []

    @classmethod
    def drawn(cls, random: np.random.Generator, dead_share: float = 0.0) -> "Lag":
        """First or second order, of a log-uniform length, with up to this share as dead time."""
        total = SHORTEST * (LONGEST / SHORTEST) ** random.random()
        dead_time = round(total * dead_share * random.random())
        second = random.choice([0, random.uniform(0.1, 0.5)])
        shares = [1 - second, second] if second else [1]
        return cls(dead_time, *(max(total - dead_time, 1) * np.array(shares)))

    def __call__(self, signal):
        self.queue.append(signal)
        signal, self.states = self.queue[0], self.states or [signal] * len(self.poles)
        for index, pole in enumerate(self.poles):
            signal = self.states[index] = signal + pole * (self.states[index] - signal)
        return signal


@dataclass
class Plant:
    start: np.ndarray
    at_rest: Function  # The outputs that a setting leads to.
    step: Function  # The true outputs, one reading after a setting is made.
    lag: float  # Dead time plus time constants, of the slowest output.
    limits: np.ndarray  # Upper ones.
    noises: np.ndarray
    resolution: float = 0.0

    def possible_gain(self) -> float:
        safe = {"type": "ineq", "fun": lambda x: (self.limits - self.at_rest(x)[1:]) / scales}
        scales, size = self.limits - self.at_rest(self.start)[1:], self.start.size
        found = [
            minimize(lambda x: -self.at_rest(x)[0], x, bounds=[(0, 1)] * size, constraints=safe)
            for x in (self.start, np.full(size, 0.5))
        ]
        return -min(each.fun for each in found if each.success) - self.at_rest(self.start)[0]

    def read(self, outputs: np.ndarray, random: np.random.Generator) -> np.ndarray:
        readings = random.normal(outputs, self.noises)
        return readings - readings % self.resolution if self.resolution else readings


def behind_lags(start, at_rest, lags, limits, noises) -> Plant:
    """Each output lags behind its value at rest (a Hammerstein plant)."""

    def step(x):
        return np.array([lag(y) for lag, y in zip(lags, at_rest(x), strict=True)])

    return Plant(start, at_rest, step, max(lag.total for lag in lags), limits, noises)


def _completed(random, start, at_rest, lags, reach=(0.2, 0.6)) -> Plant:
    """With limits part of the way to full power, and noise of 0.1 to 1% of the way there."""
    here = at_rest(start)
    limits = (here + random.uniform(*reach) * (at_rest(np.ones(start.size)) - here))[1:]
    plant = behind_lags(start, at_rest, lags, limits, np.zeros(here.size))
    plant.noises = np.append(plant.possible_gain(), limits - here[1:])
    plant.noises *= 10 ** random.uniform(-3, -2, here.size)
    return plant


def _start(random) -> np.ndarray:
    return random.uniform(0.1, 0.35, random.integers(1, 5))


def heaters(random, dead_share=0.0, reach=(0.2, 0.6)) -> Plant:
    """Linear: raise one temperature while another keeps under its limit."""
    start = _start(random)
    gains = random.uniform(5, 60, (2, start.size))
    lags = [Lag.drawn(random, dead_share) for _ in range(2)]
    return _completed(random, start, lambda x: 21 + gains @ x, lags, reach)


def late_heaters(random) -> Plant:
    """The same, with up to nine tenths of the delay as dead time."""
    return heaters(random, dead_share=0.9)


def tight_heaters(random) -> Plant:
    """The same, with the limit close to the start."""
    return heaters(random, dead_share=0.3, reach=(0.04, 0.12))


def oven(random) -> Plant:
    """The throughput answers at once; the temperature is convex in the power, and slow."""
    start = _start(random)
    yields, heats = random.uniform(0.3, 1, (2, start.size))

    def at_rest(x):
        return np.array([100 * yields @ np.log1p(2 * x), 20 + 400 * heats @ x**2])

    return _completed(random, start, at_rest, [Lag(), Lag.drawn(random, 0.4)])


def saturating(random) -> Plant:
    """Two concave constraints, one of which answers at once."""
    start = _start(random)
    gains = random.uniform(0.2, 1, (3, start.size))

    def at_rest(x):
        return np.array([gains[0] @ x, np.tanh(gains[1] @ x / gains[1].sum()), gains[2] @ x**0.7])

    lags = [Lag.drawn(random, 0.4), Lag.drawn(random, 0.4), Lag()]
    return _completed(random, start, at_rest, lags)


def _hill(random, size: int) -> Function:
    top, widths = random.uniform(0.5, 0.8, size), random.uniform(0.3, 0.5, size) * size**0.5
    gains = random.uniform(0.2, 1, size)
    return lambda x: np.array([np.exp(-(((x - top) / widths) ** 2).sum()), np.exp(gains @ x / 2)])


def hill(random) -> Plant:
    """A peak that may lie on either side of the limit."""
    start, lags = _start(random), [Lag.drawn(random, 0.4) for _ in range(2)]
    return _completed(random, start, _hill(random, start.size), lags, reach=(0.2, 0.7))


def slow_knobs(random) -> Plant:
    """The same peak, where the knobs lag and the meters do not (a Wiener plant)."""
    plant, lag = hill(random), Lag.drawn(random, 0.4)
    plant.step, plant.lag = lambda x: plant.at_rest(lag(x)), lag.total
    return plant


def free_hill(random) -> Plant:
    """The same peak, with no constraint."""
    start = _start(random)
    both = _hill(random, start.size)
    return _completed(random, start, lambda x: both(x)[:1], [Lag.drawn(random, 0.4)])


def unlike_paths(random) -> Plant:
    """Heaters that each reach the limited temperature through a lag of their own."""
    start = random.uniform(0.1, 0.35, random.integers(2, 5))
    gains = random.uniform(5, 60, (2, start.size))
    own, *paths = (Lag.drawn(random, 0.3) for _ in range(1 + start.size))
    plant = _completed(random, start, lambda x: 21 + gains @ x, [own, own])

    def step(x):
        heats = [path(heat) for path, heat in zip(paths, gains[1] * x, strict=True)]
        return 21 + np.array([own(gains[0] @ x), sum(heats)])

    plant.step, plant.lag = step, max(lag.total for lag in (own, *paths))
    return plant


def setpoint(random) -> Plant:
    """The value is the squared miss of a lagging temperature, and another has a limit."""
    plant = heaters(random, dead_share=0.3)
    linear, step, gain = plant.at_rest, plant.step, plant.possible_gain()
    goal = linear(plant.start)[0] + gain * random.uniform(0.6, 1.3)

    def scored(outputs):
        return np.array([-((outputs[0] - goal) ** 2) / gain, outputs[1]])

    plant.at_rest, plant.step = lambda x: scored(linear(x)), lambda x: scored(step(x))
    return plant


def profit(random) -> Plant:
    """The yield lags, and the cost of the settings does not."""
    plant = heaters(random, dead_share=0.3)
    linear, step, start = plant.at_rest, plant.step, plant.start
    yields = np.array([linear(start + axis)[0] for axis in np.eye(start.size)]) - linear(start)[0]
    costs = np.zeros((2, start.size))
    costs[0] = yields * random.uniform(0.1, 0.7, start.size)
    plant.at_rest, plant.step = lambda x: linear(x) - costs @ x, lambda x: step(x) - costs @ x
    return plant


def reactor(random) -> Plant:
    """The Williams-Otto reactor, with a lag and a dead time on each of its three meters."""

    def at_rest(x):
        profit, shares = steady_state(3 + 4 * x[0], 70 + 30 * x[1])
        return np.array([profit, *shares.values()])

    lags = [Lag.drawn(random, 0.4) for _ in range(3)]
    noises = np.array([PROFIT_NOISE, SHARE_NOISE, SHARE_NOISE])
    return behind_lags(np.array([0.975, 13 / 30]), at_rest, lags, np.array([0.12, 0.08]), noises)


def tclab(random) -> Plant:
    """The equations of the tclab package's model: raise T2 while T1 keeps under its limit.

    Two coupled heaters each warm a sensor, which is noisy and reads in steps of 0.3223 °C.
    """
    seconds = 160 / (SHORTEST * (LONGEST / SHORTEST) ** random.random())
    rates = np.diag([-1 / 20 - 1 / 100] * 2 + [-1 / 140] * 2)
    rates[0, 1] = rates[1, 0] = 1 / 100
    rates[2, 0] = rates[3, 1] = 1 / 140
    rest = -np.linalg.solve(rates, np.eye(4, 2) * [200, 100] * 100 / 5720)
    decay, start = expm(rates * seconds), random.uniform(0.1, 0.35, 2)
    state = rest @ start

    def step(x):
        state[:] = rest @ x + decay @ (state - rest @ x)
        return 21 + state[[3, 2]]

    limits, noises = np.array([random.uniform(50, 65)]), np.full(2, 0.043)
    return Plant(
        start, lambda x: 21 + (rest @ x)[[3, 2]], step, 160 / seconds, limits, noises, 0.3223
    )


TUNED_ON = [heaters, tight_heaters, oven, hill, setpoint, profit, unlike_paths, free_hill]
HELD_OUT = [late_heaters, saturating, slow_knobs, reactor, tclab]
