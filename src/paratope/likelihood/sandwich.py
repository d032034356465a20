"""The curvature of a kinked loss, which has none at any one residual: it is averaged over a kernel
(Powell 1991). The sandwich covariance weighs each row by it."""

import math

import numpy as np

from paratope.likelihood.summaries import robust_spread

_WIDTH = 1.2  # in standard deviations, times rows**-0.2
_PINNED = 1e-3  # of the width
_MEAN_SHARE = 0.03  # of a row's curvature, so that each has some


def kernel_width(residuals: np.ndarray) -> float:
    return _WIDTH * robust_spread(residuals - np.median(residuals)) * len(residuals) ** -0.2


def steadied(curvatures: np.ndarray, residuals: np.ndarray) -> np.ndarray | None:
    """Each above 0, and less the rows that the fit has pinned to the kink: those lie there by
    design, and would make the noise look narrow. None if the loss is flat."""
    curvatures = curvatures.clip(0)
    if not 0 < (mean := curvatures.mean()) < math.inf:
        return None
    is_free = np.abs(residuals) > _PINNED * kernel_width(residuals)
    free_share = max(curvatures[is_free].sum() / curvatures.sum(), 1 / 3)
    return free_share * (_MEAN_SHARE * mean + (1 - _MEAN_SHARE) * curvatures)
