"""Dead time and lags between the variables and a reading."""

import math
from typing import NamedTuple, Self

import numpy as np

from paratope.kernel import kernel


class Delay(NamedTuple):
    """A dead time and up to two first-order lags, each as its pole: the share that a reading keeps.

    The lags act either after the plant's static curve, as a meter's do (a Hammerstein model), or
    before it, as those of the knobs do (a Wiener model).
    """

    dead_time: int = 0
    meter_lag: float = 0.0
    knob_lag: float = 0.0
    second_lag: float = 0.0  # In series with whichever of those it has.

    @classmethod
    def of(cls, dead_time: int, first: float, second: float, is_of_meter: bool) -> Self:
        """From time constants, in readings."""
        fast, slow = sorted(math.exp(-1 / tau) if tau > 0 else 0.0 for tau in (first, second))
        return cls(dead_time, slow, 0.0, fast) if is_of_meter else cls(dead_time, 0.0, slow, fast)

    @property
    def poles(self) -> tuple[float, float]:
        return self.meter_lag or self.knob_lag, self.second_lag

    @property
    def time_constants(self) -> tuple[float, float]:
        first, second = (-1 / math.log(pole) if pole else 0.0 for pole in self.poles)
        return first, second

    @property
    def length(self) -> float:
        """The dead time plus the time constants."""
        return self.dead_time + sum(self.time_constants)

    def stretched(self, factor: float) -> "Delay":
        """One that is `factor` times as long."""
        return Delay(round(self.dead_time * factor), *(pole ** (1 / factor) for pole in self[1:]))

    def applied(self, series: np.ndarray) -> np.ndarray:
        """The response to the columns of `series`, from rest at its first row."""
        return _filtered(np.ascontiguousarray(series), self.dead_time, *self.poles)


# A quantity's one delay or, where the variables reach a constraint unlike, one for each of them.
Paths = tuple[Delay, ...]
IMMEDIATE: Paths = (Delay(),)


def slowest(paths: Paths) -> Delay:
    return max(paths, key=lambda delay: delay.length)


def felt(paths: Paths, places: np.ndarray) -> np.ndarray:
    """The rows of settings and contexts, as they arrive through these paths."""
    arrived = slowest(paths).applied(places)
    if len(paths) > 1:
        for axis, delay in enumerate(paths):
            arrived[:, axis] = delay.applied(places[:, axis, None])[:, 0]
    return arrived


@kernel
def _filtered(series: np.ndarray, dead_time: int, first: float, second: float) -> np.ndarray:
    response = np.empty(series.shape)
    for column in range(series.shape[1]):
        inner = outer = series[0, column]
        for row in range(len(series)):
            late = series[max(row - dead_time, 0), column]
            inner = late + first * (inner - late)
            outer = response[row, column] = inner + second * (outer - inner)
    return response
