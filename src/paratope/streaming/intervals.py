"""Prediction intervals, read off the errors of the latest predictions."""

import math
from dataclasses import dataclass, field
from numbers import Real

import numpy as np

from paratope.errors import InputError
from paratope.likelihood.robust import TAILS

KEPT = 512  # errors
_ALIKE = 170  # of them, with the nearest predictions, judge a new one: noise may grow with it.
_BEYOND = 3  # errors must lie beyond a level to read it off. Further out, tails are Student's.


def as_level(level: object) -> float:
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise InputError(f"The level must lie between 0 and 1, such as 0.9; not {level!r}.")
    return float(level)


@dataclass
class RecentErrors:
    """Each is a prediction, and the size of its error over the law's noise at that time."""

    ring: np.ndarray = field(default_factory=lambda: np.zeros((KEPT, 2)))
    count: int = 0

    def add(self, predicted: float, ratio: float) -> None:
        if math.isfinite(ratio):
            self.ring[self.count % KEPT] = predicted, ratio
            self.count += 1

    def quantile(self, predicted: float, level: float) -> float:
        """In units of the noise: the size that a new error stays within, with odds `level`."""
        from scipy.special import stdtrit

        earlier, ratios = self.ring[: self.count].T
        alike = max(_ALIKE, math.ceil(_BEYOND / (1 - level)))
        ratios = np.sort(ratios[np.argsort(np.abs(earlier - predicted), kind="stable")[:alike]])
        tail = float(stdtrit(TAILS, (1 + level) / 2))
        if (count := len(ratios)) < 4 * _BEYOND:
            return tail
        # The k-th of n errors is exceeded by a new one with the odds 1 - k/(n + 1).
        seen = min(level, 1 - _BEYOND / count)
        size = float(np.interp(seen * (count + 1), np.arange(1, count + 1), ratios))
        return size * tail / float(stdtrit(TAILS, (1 + seen) / 2))
