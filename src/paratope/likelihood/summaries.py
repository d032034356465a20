"""Sizes of residuals, also for values whose squares would overflow or vanish."""

import math

import numpy as np

TINY = float(np.finfo(float).tiny)
MEDIAN_TO_SIGMA = 1.4826  # of Gaussian noise: its standard deviation over its median size
EXACT_SHARE = 1e-11  # A fit is exact within this share of the target's spread,
_ROUNDING = 4e-15  # and within this share of its size.
_SAFE = 1e-250, 1e250  # Such a sum of squares has lost nothing to overflow or underflow.


def finite(values: np.ndarray) -> np.ndarray:
    """With 0 for NaN and infinity."""
    return np.where(np.isfinite(values), values, 0.0)


def root_mean_square(values: np.ndarray) -> float:
    if _SAFE[0] < (squares := float(np.vdot(values, values))) < _SAFE[1]:
        return math.sqrt(squares / values.size)
    largest = float(np.abs(values).max())
    if not 0 < largest < np.inf:
        return largest
    shares = values / largest
    return largest * math.sqrt((shares * shares).sum() / shares.size)


def median(values: np.ndarray) -> float:
    """As NumPy's, in a fifth of the time on the few rows where it is asked for most."""
    ordered, half = np.sort(values, axis=None), values.size // 2
    return math.nan if math.isnan(ordered[-1]) else float(ordered[half] / 2 + ordered[~half] / 2)


def robust_spread(residuals: np.ndarray) -> float:
    """The standard deviation of Gaussian noise, unmoved by outliers."""
    return MEDIAN_TO_SIGMA * median(np.abs(residuals))


def spread_of(target: np.ndarray, scales: np.ndarray) -> float:
    """The unit of error: that of the best constant, unless that is nearly 0."""
    weights = (scales / scales.max()) ** 2
    mean = (target * weights).sum() / weights.sum()
    deviation, size = root_mean_square((target - mean) * scales), root_mean_square(target * scales)
    return max(deviation, size * _ROUNDING / EXACT_SHARE) or 1.0


def r_squared(target: np.ndarray, predicted: np.ndarray) -> float:
    with np.errstate(all="ignore"):
        error = root_mean_square(target - predicted)
        if np.ptp(target) == 0:
            return float(error <= 1e-12 * abs(target[0]))
        return float(1 - np.square(error / root_mean_square(target - target.mean())))


def row_lengths(matrix: np.ndarray) -> np.ndarray:
    squares = np.einsum("ij,ij->i", matrix, matrix)
    if squares.min(initial=1.0) > _SAFE[0] and squares.max(initial=1.0) < _SAFE[1]:
        return np.sqrt(squares)
    largest = np.abs(matrix).max(axis=1, initial=TINY)
    return largest * np.sqrt(((matrix / largest[:, None]) ** 2).sum(axis=1))
