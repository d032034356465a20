"""What every moving test function shares: its clock, and the two measures of error."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from paratope.errors import InputError
from paratope.tracking.tracker import Tracker


class Landscape(ABC):
    """A function that changes after every ``period`` calls, and scores the calls made to it.

    Call it with a point, from any optimiser. The error at a call is the gap between the optimum and
    the best value since the last change.

    Attributes
    ----------
    bounds : list of (float, float)
        The range of each variable.
    maximize : bool
        Whether the optimum is the highest value.

    Examples
    --------
    >>> from paratope.tracking.landscapes.peaks import MovingPeaks
    >>> landscape = MovingPeaks(period=1, seed=0)
    >>> height = landscape(landscape.optimum)
    >>> landscape.offline_error()
    0.0
    """

    maximize: bool
    bounds: list[tuple[float, float]]
    start: list[tuple[float, float]] | None = None  # Where a search should begin, if not anywhere.

    def __init__(self, dimensions: int, period: int, seed: int | None) -> None:
        if dimensions < 1 or period < 1:
            raise InputError("A landscape needs at least 1 dimension, and a period of at least 1.")
        self.dimensions, self.period = dimensions, period
        # A stream of its own: a tracker with the same seed must not start on the peaks.
        self.random = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(1,)))
        self.evaluations = 0
        self.error = math.inf  # At the latest call.
        self.offline_errors: list[float] = []  # The mean error of each finished period,
        self.final_errors: list[float] = []  # and its last.
        self._error_sum = 0.0

    @property
    @abstractmethod
    def optimum(self) -> np.ndarray:
        """Where the best value lies now."""

    @abstractmethod
    def change(self) -> None:
        """Move to the next period's landscape."""

    @abstractmethod
    def _value(self, x: np.ndarray) -> float: ...

    def value(self, x: Any) -> float:
        """The value at `x` now, neither counted nor scored."""
        x = np.ascontiguousarray(x, dtype=np.float64)
        if x.shape != (self.dimensions,):
            raise InputError(f"x must hold {self.dimensions} numbers, not shape {x.shape}.")
        return self._value(x)

    def __call__(self, x: Any) -> float:
        value = self.value(x)
        if self.evaluations % self.period == 0:
            self._optimal_value = self.value(self.optimum)
            self.error, self._error_sum = math.inf, 0.0
        self.error = min(self.error, abs(self._optimal_value - value))
        self._error_sum += self.error
        self.evaluations += 1
        if self.evaluations % self.period == 0:
            self.offline_errors.append(self._error_sum / self.period)
            self.final_errors.append(self.error)
            self.change()
        return value

    def offline_error(self, skip: int = 0) -> float:
        """Give the mean error over every call of the finished periods.

        Parameters
        ----------
        skip : int, default 0
            How many of the first periods to leave out.

        Returns
        -------
        float
            The error.
        """
        return float(np.mean(self.offline_errors[skip:]))

    def best_before_change_error(self, skip: int = 0) -> float:
        """Give the mean error at the end of each finished period.

        Parameters
        ----------
        skip : int, default 0
            How many of the first periods to leave out.

        Returns
        -------
        float
            The error.
        """
        return float(np.mean(self.final_errors[skip:]))

    def follow(self, periods: int, *, announce: bool = False, **settings: Any) -> Tracker:
        """Run a new `Tracker` on this landscape.

        Parameters
        ----------
        periods : int
            For how many periods.
        announce : bool, default False
            Whether to tell it of each change.
        **settings
            Arguments of `Tracker`, such as ``seed``.

        Returns
        -------
        Tracker
            The tracker, at the end.
        """
        tracker = Tracker(self.bounds, maximize=self.maximize, start=self.start, **settings)
        for _ in range(periods):
            tracker.run(self, self.period)
            if announce:
                tracker.notify_change()
        return tracker


def mirror(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """Reflect values at the limits of their range."""
    return high - np.abs((values - low) % (2 * (high - low)) - (high - low))


def random_rotation(dimensions: int, random: np.random.Generator) -> np.ndarray:
    """An orthogonal matrix, uniform over all of them."""
    q, r = np.linalg.qr(random.standard_normal((dimensions, dimensions)))
    return np.ascontiguousarray(q * np.sign(np.diag(r)))
