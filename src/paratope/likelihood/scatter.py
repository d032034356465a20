"""How far a new row may lie from a fitted formula, as its own residuals show."""

import math
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from paratope.likelihood.summaries import MEDIAN_TO_SIGMA, finite, root_mean_square

# The levels at which the size of the residuals is kept, finer toward the tail.
LEVELS = np.concatenate([np.arange(90) / 100, 1 - np.geomspace(0.1, 0.001, 30)])
_ROWS_BEYOND = 8  # that must lie beyond a level for it to be read from the data


@dataclass(frozen=True)
class Scatter:
    freedom: int = 0  # rows less constants
    floor: float = 0.0  # A new row's noise is hypot(floor, share*prediction).
    share: float = 0.0
    # Of the studentized residuals' sizes over that noise, at the first of the LEVELS.
    quantiles: np.ndarray = field(default_factory=lambda: np.empty(0))
    chi: float | None = None  # the root of the reduced χ², if the rows had error bars

    @classmethod
    def of(
        cls,
        studentized: np.ndarray,
        predicted: np.ndarray,
        crossover: float | None,
        freedom: int,
        chi: float | None,
    ) -> Self:
        """The noise goes as hypot(crossover, prediction), or else is constant."""
        count = len(studentized)
        sizes = np.ones(count) if crossover is None else np.hypot(crossover, finite(predicted))
        unit = root_mean_square(studentized / sizes)
        floor, share = (unit, 0.0) if crossover is None else (unit * crossover, unit)
        levels = LEVELS[(1 - LEVELS) * count >= _ROWS_BEYOND]
        # The k-th of n residuals is exceeded by a new one with the odds 1 - k/(n + 1).
        standard = np.abs(studentized) / sizes / (unit or 1.0)
        quantiles = np.interp(levels * (count + 1), np.arange(1, count + 1), np.sort(standard))
        return cls(freedom, floor, share, quantiles, chi)

    def without_outliers(self) -> Self:
        """Of the size that its median residual shows."""
        if len(self.quantiles) <= (middle := int(np.searchsorted(LEVELS, 0.5))):
            return self
        factor = min(MEDIAN_TO_SIGMA * self.quantiles[middle], 1.0)
        return replace(self, floor=factor * self.floor, share=factor * self.share)

    def at(self, predicted: np.ndarray) -> np.ndarray:
        """The standard deviation of a new row's noise."""
        return np.hypot(self.floor, self.share * predicted)

    def half_widths(
        self, predicted: np.ndarray, errors: np.ndarray, level: float, sigma: np.ndarray | None
    ) -> np.ndarray:
        """`errors` are those of the predictions, and `sigma` the new rows' error bars, if known."""
        from scipy.special import stdtrit

        if self.freedom < 1:
            return np.full(len(predicted), math.inf)
        factor = float(stdtrit(self.freedom, (1 + level) / 2))
        if sigma is not None:
            noise = sigma * max(self.chi or 1.0, 1.0)
        else:
            noise = self.at(predicted)
            # Noise need not be Gaussian: as far as the rows reach, their own residuals decide.
            if known := len(self.quantiles):
                seen = float(np.interp(level, LEVELS[:known], self.quantiles))
                factor = seen if level <= LEVELS[known - 1] + 1e-9 else max(factor, seen)
        with np.errstate(all="ignore"):
            return np.where(np.isinf(errors), math.inf, factor * np.hypot(noise, errors))
