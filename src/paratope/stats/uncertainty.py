"""Standard errors of constants, and intervals for new rows, from the linearised formula."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from paratope.data.observations import Observations
from paratope.formula.template import Template
from paratope.stats.noise import Noise
from paratope.stats.summaries import root_mean_square, row_lengths

# The levels at which the size of the misses is kept, finer toward the tail.
LEVELS = np.concatenate([np.arange(90) / 100, 1 - np.geomspace(0.1, 0.001, 30)])
_MISSES_BEYOND = 8  # rows that must lie beyond a level for it to be read from the data


@dataclass(frozen=True)
class Uncertainty:
    freedom: int  # rows less constants
    spread: np.ndarray  # a matrix S of constants × directions; the covariance is SSᵀ
    determined: np.ndarray  # False for the constants that others can stand in for
    floor: float  # A new row's noise is hypot(floor, share*prediction).
    share: float
    misses: np.ndarray  # quantiles of the left-out residuals over their noise, at the first LEVELS
    chi: float | None  # the root of the reduced χ², if the rows had error bars

    @property
    def standard_errors(self) -> np.ndarray:
        return np.where(self.determined, row_lengths(self.spread), math.inf)

    def noise_at(self, predicted: np.ndarray) -> np.ndarray:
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
            noise = self.noise_at(predicted)
            # Noise need not be Gaussian: as far as the rows reach, their own misses decide.
            if known := len(self.misses):
                seen = float(np.interp(level, LEVELS[:known], self.misses))
                factor = seen if level <= LEVELS[known - 1] + 1e-9 else max(factor, seen)
        with np.errstate(all="ignore"):
            return factor * np.hypot(noise, errors)


class Linearised(NamedTuple):
    """Of J, the scaled slopes of a formula by its constants."""

    root: np.ndarray  # R, with RRᵀ = (JᵀJ)⁻¹
    basis: np.ndarray  # JR, which is orthonormal
    determined: np.ndarray  # by constant

    @property
    def leverage(self) -> np.ndarray:
        """How far each row decides its own fitted value, from 0 to 1."""
        return (self.basis**2).sum(axis=1)

    def step(self, residuals: np.ndarray) -> np.ndarray:
        """That of Gauss-Newton."""
        return self.root @ (self.basis.T @ residuals)


def linearised(slopes: np.ndarray, scales: np.ndarray) -> Linearised:
    with np.errstate(all="ignore"):
        slopes = _finite(slopes * scales[:, None])
    lengths = row_lengths(slopes.T)
    lengths[lengths < 1e-290] = 1.0
    left, singular, right = np.linalg.svd(slopes / lengths, full_matrices=False)
    kept = singular > 1e-13 * singular.max(initial=1.0)
    determined = (right[kept] ** 2).sum(axis=0) > 1 - 1e-6
    return Linearised(right[kept].T / singular[kept] / lengths[:, None], left[:, kept], determined)


def assess(
    template: Template, data: Observations, noise: Noise, rows: int, freed: int = 0
) -> Uncertainty:
    """The uncertainty of a fit to so many `rows`, of which `data` may be a sample.

    So many of the constants were not fitted but made exact, and are `freed` here. How far the rows
    would move them then counts as one more error.
    """
    predicted, slopes = template.jacobian(data.inputs)
    with np.errstate(all="ignore"):
        scales, residuals = noise.scales(data, predicted), _finite(noise.residuals(data, predicted))
    fit, count = linearised(slopes, scales), len(residuals)
    freedom = count - fit.root.shape[1]
    has_bars = data.has_error_bars and np.array_equal(scales, data.scales)
    if freedom < 1:
        return Uncertainty(0, fit.root, fit.determined & has_bars, 0.0, 0.0, np.empty(0), None)

    correction = math.sqrt(count / (freedom + freed))
    size = noise.effective_size(residuals) * correction
    chi = root_mean_square(residuals) * correction if has_bars else None
    if has_bars:  # Error bars are trusted, unless the scatter shows them to be too small.
        size = max(size, 1.0)
    spread = fit.root * size * math.sqrt(noise.rows_per_draw * count / rows)
    unexplained = residuals
    if freed:
        pull = residuals * noise.discounts(residuals) ** 2
        spread = np.column_stack([spread, fit.step(pull) * math.sqrt(count / rows)])
        unexplained = residuals - fit.basis @ (fit.basis.T @ pull)
    with np.errstate(all="ignore"):
        new_rows = noise_of_new_rows(unexplained / scales, fit.leverage, predicted, noise)
    return Uncertainty(freedom + rows - count, spread, fit.determined, *new_rows, chi)


def noise_of_new_rows(
    gaps: np.ndarray, leverage: np.ndarray, predicted: np.ndarray, noise: Noise
) -> tuple[float, float, np.ndarray]:
    """The `floor`, `share` and `misses` of an Uncertainty, from the gaps to the fitted rows."""
    count = len(gaps)
    with np.errstate(all="ignore"):
        studentized = _finite(gaps / np.sqrt(np.maximum(1 - leverage, 1e-12)))
        knee = noise.shape(studentized, _finite(predicted))
    sizes = np.ones(count) if knee is None else np.hypot(knee, _finite(predicted))
    unit = root_mean_square(studentized / sizes)
    floor, share = (unit, 0.0) if knee is None else (unit * knee, unit)
    levels = LEVELS[(1 - LEVELS) * count >= _MISSES_BEYOND]
    # The k-th of n misses is exceeded by a new one with the odds 1 - k/(n + 1).
    misses = np.quantile(np.abs(studentized) / sizes / (unit or 1.0), levels, method="weibull")
    return floor, share, misses


def _finite(values: np.ndarray) -> np.ndarray:
    return np.nan_to_num(values, nan=0.0, posinf=0.0, neginf=0.0)
