"""Robust losses as weighted least squares."""

import numpy as np

from paratope.task.settings import Loss

HUBER_KNEE = 1.345  # in standard deviations: 95% efficient on Gaussian noise
ROBUST = ("absolute", "huber")


def root_mean_square(values: np.ndarray) -> float:
    """Also for values whose squares would overflow or vanish."""
    largest = float(np.abs(values).max())
    if not 0 < largest < np.inf:
        return largest
    return largest * float(np.sqrt(np.mean((values / largest) ** 2)))


def robust_spread(residuals: np.ndarray) -> float:
    """The standard deviation of Gaussian noise, unmoved by outliers."""
    return 1.4826 * float(np.median(np.abs(residuals)))


def discounts(residuals: np.ndarray, loss: Loss) -> np.ndarray:
    """Further scales under which least squares takes a step on a robust loss."""
    knee = robust_spread(residuals) * (HUBER_KNEE if loss == "huber" else 1e-6)
    knee = max(knee, 1e-15 * root_mean_square(residuals), np.finfo(float).tiny)
    return np.sqrt(knee / np.maximum(np.abs(residuals), knee))
