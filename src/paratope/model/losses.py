"""What a loss means for a fitted formula's rows and errors."""

import numpy as np

from paratope.data.observations import Observations
from paratope.errors import InputError
from paratope.stats.losses import HUBER_KNEE, ROBUST, discounts, robust_spread, root_mean_square
from paratope.task.settings import Loss


def row_scales(data: Observations, loss: Loss) -> np.ndarray:
    """What each row's residual is multiplied by."""
    scales = np.ones(len(data.target)) if data.weights is None else np.sqrt(data.weights)
    if loss != "relative":
        return scales
    if not data.target.all():
        raise InputError(f"A relative error has no meaning where {data.target_name!r} is 0.")
    return scales / np.abs(data.target)


def loss_error(data: Observations, predicted: np.ndarray, loss: Loss) -> float:
    """The weighted root mean square of the residuals under the loss, as on the front."""
    residuals = (data.target - predicted) * row_scales(data, loss)
    if loss in ROBUST and np.isfinite(residuals).all():
        residuals *= discounts(residuals, loss)
    weight = 1.0 if data.weights is None else root_mean_square(np.sqrt(data.weights))
    return root_mean_square(residuals) / weight


def effective_noise(residuals: np.ndarray, loss: Loss, freedom: int) -> float:
    """The σ for which the constants' covariance is σ²(JᵀJ)⁻¹ (Huber, Robust Statistics, 7.6)."""
    correction = np.sqrt(len(residuals) / freedom)
    if loss == "absolute":
        return float(np.sqrt(np.pi / 2) * robust_spread(residuals) * correction)
    if loss == "huber":
        knee = HUBER_KNEE * robust_spread(residuals)
        inside = np.mean(np.abs(residuals) <= knee)
        return float(root_mean_square(residuals.clip(-knee, knee)) / inside * correction)
    return float(root_mean_square(residuals) * correction)


def r_squared(target: np.ndarray, predicted: np.ndarray) -> float:
    with np.errstate(all="ignore"):
        error, spread = (
            root_mean_square(target - predicted),
            root_mean_square(target - target.mean()),
        )
        if np.ptp(target) == 0:
            return float(error <= 1e-12 * abs(target[0]))
        return float(1 - np.square(error / spread))
