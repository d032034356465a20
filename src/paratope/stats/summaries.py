"""Sizes of residuals, also for values whose squares would overflow or vanish."""

import numpy as np


def root_mean_square(values: np.ndarray) -> float:
    largest = float(np.abs(values).max())
    if not 0 < largest < np.inf:
        return largest
    return largest * float(np.sqrt(np.mean((values / largest) ** 2)))


def robust_spread(residuals: np.ndarray) -> float:
    """The standard deviation of Gaussian noise, unmoved by outliers."""
    return 1.4826 * float(np.median(np.abs(residuals)))


def r_squared(target: np.ndarray, predicted: np.ndarray) -> float:
    with np.errstate(all="ignore"):
        error = root_mean_square(target - predicted)
        if np.ptp(target) == 0:
            return float(error <= 1e-12 * abs(target[0]))
        return float(1 - np.square(error / root_mean_square(target - target.mean())))


def row_lengths(matrix: np.ndarray) -> np.ndarray:
    largest = np.abs(matrix).max(axis=1, initial=np.finfo(float).tiny)
    return largest * np.sqrt(((matrix / largest[:, None]) ** 2).sum(axis=1))
