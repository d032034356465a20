"""Standard errors of constants, and intervals for new rows, from the linearised formula."""

import math
from dataclasses import dataclass

import numpy as np

from paratope.data.observations import Observations
from paratope.formula.template import Template
from paratope.model.losses import effective_noise, row_scales
from paratope.stats.losses import root_mean_square
from paratope.task.settings import Loss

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
        return np.where(self.determined, _lengths(self.spread), math.inf)

    def half_widths(
        self, predicted: np.ndarray, slopes: np.ndarray, level: float, sigma: np.ndarray | None
    ) -> np.ndarray:
        """`sigma` gives the new rows' error bars, where they are known."""
        from scipy.special import stdtrit

        if self.freedom < 1:
            return np.full(len(predicted), math.inf)
        factor = float(stdtrit(self.freedom, (1 + level) / 2))
        if sigma is not None:
            noise = sigma * max(self.chi or 1.0, 1.0)
        else:
            noise = np.hypot(self.floor, self.share * predicted)
            # Noise need not be Gaussian: as far as the rows reach, their own misses decide.
            if known := len(self.misses):
                seen = float(np.interp(level, LEVELS[:known], self.misses))
                factor = seen if level <= LEVELS[known - 1] + 1e-9 else max(factor, seen)
        with np.errstate(all="ignore"):
            return factor * np.hypot(noise, _lengths(slopes @ self.spread))


def assess(template: Template, data: Observations, loss: Loss, rows: int) -> Uncertainty:
    """The uncertainty of a fit to so many `rows`, of which `data` may be a sample."""
    predicted, slopes = template.jacobian(data.inputs)
    scales = row_scales(data, loss)
    with np.errstate(all="ignore"):
        residuals = np.nan_to_num(data.target - predicted, nan=0.0, posinf=0.0, neginf=0.0)
        scaled = np.nan_to_num(slopes * scales[:, None], nan=0.0, posinf=0.0, neginf=0.0)
    root, determined, leverage = _invert(scaled)
    count = len(residuals)
    freedom = count - root.shape[1]
    has_bars = data.has_error_bars and loss != "relative"
    if freedom < 1:
        return Uncertainty(0, root, determined & has_bars, 0.0, 0.0, np.empty(0), None)

    noise = effective_noise(residuals * scales, loss, freedom)
    chi = effective_noise(residuals * scales, "squared", freedom) if has_bars else None
    if has_bars:  # Error bars are trusted, unless the scatter shows them to be too small.
        noise = max(noise, 1.0)
    studentized = residuals / np.sqrt(np.maximum(1 - leverage, 1e-12))
    with np.errstate(over="ignore"):
        floor, share = _noise_shape(studentized, np.nan_to_num(predicted))
    local = np.maximum(np.hypot(floor, share * predicted), np.finfo(float).tiny)
    levels = LEVELS[(1 - LEVELS) * count >= _MISSES_BEYOND]
    # The k-th of n misses is exceeded by a new one with the odds 1 - k/(n + 1).
    misses = np.quantile(np.nan_to_num(np.abs(studentized) / local), levels, method="weibull")
    spread = root * noise * math.sqrt(count / rows)
    return Uncertainty(freedom + rows - count, spread, determined, floor, share, misses, chi)


def _invert(slopes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """R with RRᵀ = (JᵀJ)⁻¹, which constants J determines, and each row's leverage."""
    lengths = _lengths(slopes.T)
    lengths[lengths < 1e-290] = 1.0
    left, singular, right = np.linalg.svd(slopes / lengths, full_matrices=False)
    kept = singular > 1e-13 * singular.max(initial=1.0)
    determined = (right[kept] ** 2).sum(axis=0) > 1 - 1e-6
    root = right[kept].T / singular[kept] / lengths[:, None]
    return root, determined, (left[:, kept] ** 2).sum(axis=1)


def _noise_shape(residuals: np.ndarray, predicted: np.ndarray) -> tuple[float, float]:
    """Constant noise, unless noise that grows with the value is clearly likelier."""
    best, typical = (root_mean_square(residuals), 0.0), root_mean_square(predicted)
    if not (best[0] and typical):
        return best
    # Judged as Laplace noise, so that an outlier or two do not decide.
    least = math.log(np.abs(residuals).mean()) - math.log(len(residuals)) / len(residuals)
    for knee in (1.0, 0.3, 0.1, 1e-2, 1e-3, 1e-6):
        shape = np.hypot(knee, predicted / typical)
        cost = math.log(np.abs(residuals / shape).mean()) + float(np.log(shape).mean())
        if cost < least:
            noise = root_mean_square(residuals / shape)
            best, least = (noise * knee, noise / typical), cost
    return best


def _lengths(matrix: np.ndarray) -> np.ndarray:
    """The length of each row, also where its squares would overflow or vanish."""
    largest = np.abs(matrix).max(axis=1, initial=np.finfo(float).tiny)
    return largest * np.sqrt(((matrix / largest[:, None]) ** 2).sum(axis=1))
