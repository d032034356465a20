"""Where a constant is expected to lie, before it is fitted."""

import math
from typing import NamedTuple

import numpy as np

_GAUSSIAN_SHARE = 1 / math.sqrt(math.tau)  # of a range: the σ of a Gaussian that is as dense
_LEAST_DEPARTURE = 0.1


class ConstantPrior(NamedTuple):
    """Even between two values, or between their logarithms."""

    low: float
    high: float
    is_log: bool = False
    is_size: bool = False  # Then the ends are only for starts, and its effect says how large it is.
    likely: tuple[float, ...] = ()  # values that the rows point to, as starts
    # A value that it often departs from by only a little, as an intercept does from 0.
    near: float = math.inf

    @property
    def middle(self) -> float:
        if self.is_log:
            return math.sqrt(self.low) * math.sqrt(self.high)
        return (self.low + self.high) / 2

    def width(self, value: float) -> float:
        """Of a Gaussian that is as dense at this value, by which its digits are counted."""
        if self.is_size:
            return abs(value)
        if self.is_log:
            return _GAUSSIAN_SHARE * abs(value) * max(math.log(self.high / self.low), 1.0)
        even = max(_GAUSSIAN_SHARE * (self.high - self.low), value - self.high, self.low - value)
        return min(even, max(abs(value - self.near), _LEAST_DEPARTURE))

    def distance(self, value: float) -> float:
        """How far outside it lies: the log of a factor, or of 1 + the tenths of the range."""
        if self.is_size:
            return 0.0
        if self.is_log:
            size = max(abs(value), 1e-300)
            return max(math.log(size) - math.log(self.high), math.log(self.low / size), 0.0)
        outside = max(value - self.high, self.low - value, 0.0)
        return math.log1p(10 * outside / (self.high - self.low))

    def draws(self, count: int, random: np.random.Generator) -> np.ndarray:
        """One from each of `count` equal parts of the range, in random order."""
        if self.likely:
            return random.permutation(np.resize(self.likely, count))
        shares = (random.permutation(count) + random.random(count)) / count
        if self.is_log:
            return np.asarray(self.low * (self.high / self.low) ** shares)
        return self.low + (self.high - self.low) * shares
