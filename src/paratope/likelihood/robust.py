"""Losses that resist outliers."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from paratope.data.observations import Observations
from paratope.likelihood.base import Likelihood
from paratope.likelihood.sandwich import kernel_width, steadied
from paratope.likelihood.summaries import TINY, median, robust_spread, root_mean_square

TAILS = 4.0  # the degrees of freedom of Student's t (Lange, Little and Taylor 1989)
_HUBER_THRESHOLD = 1.345  # in standard deviations: 95% efficient on Gaussian noise


@dataclass(frozen=True)
class Huber(Likelihood):
    loss = "huber"
    error_name = "huber error"
    _threshold: ClassVar[float] = _HUBER_THRESHOLD

    @property
    def is_reweighted(self) -> bool:
        return True

    def robust_scales(self, residuals: np.ndarray) -> np.ndarray:
        threshold = self._threshold * robust_spread(residuals)
        threshold = max(threshold, 1e-15 * root_mean_square(residuals), TINY)
        return np.sqrt(threshold / np.maximum(np.abs(residuals), threshold))

    def nats(self, residuals: np.ndarray, least: float) -> float:
        """Huber's own density would let one gross outlier hide every other gain."""
        return student_nats(residuals, least)

    def effective_size(self, residuals: np.ndarray) -> float:
        threshold = _HUBER_THRESHOLD * robust_spread(residuals)
        inside = np.mean(np.abs(residuals) <= threshold)
        return float(root_mean_square(residuals.clip(-threshold, threshold)) / inside)


@dataclass(frozen=True)
class Absolute(Huber):
    loss = "absolute"
    error_name = "absolute error"
    _threshold = 1e-6

    def weighed(self, data: Observations, predicted: np.ndarray | None = None) -> Observations:
        """Its own weights pin a formula to a few rows, and so would suit no other."""
        return Huber().weighed(data, predicted)

    def working(self, data: Observations, predicted: np.ndarray) -> Observations:
        return super().weighed(data, predicted)

    def effective_size(self, residuals: np.ndarray) -> float:
        return math.sqrt(math.pi / 2) * robust_spread(residuals)

    def curvatures(self, data: Observations, predicted: np.ndarray) -> np.ndarray | None:
        residuals = self.residuals(data, predicted)
        if not (width := kernel_width(residuals)) > 0:
            return None
        is_near = np.abs(residuals) < width
        return steadied(np.where(is_near, self.effective_size(residuals) / width, 0), residuals)

    def _average(self, residuals: np.ndarray) -> float:
        return float(np.abs(residuals).mean())


def student_scale(residuals: np.ndarray, least: float) -> float:
    """The likeliest scale of Student's t, by expectation and maximisation."""
    unit = root_mean_square(residuals)
    if not 0 < unit < math.inf:
        return max(unit, least, TINY)
    squares, floor = (residuals / unit) ** 2, max((least / unit) ** 2, 1e-30)
    variance = max(median(squares) * 1.8, floor)
    for _ in range(6):
        weights = 1 / (TAILS + squares / variance)
        variance = max(float(weights @ squares / weights.sum()), floor)
    return unit * math.sqrt(variance)


def student_nats(residuals: np.ndarray, least: float) -> float:
    scale = student_scale(residuals, least)
    peak = math.gamma((TAILS + 1) / 2) / math.gamma(TAILS / 2) / math.sqrt(TAILS * math.pi)
    with np.errstate(all="ignore"):
        tails = (TAILS + 1) / 2 * np.log1p((residuals / scale) ** 2 / TAILS).sum()
    return len(residuals) * math.log(scale / peak) + float(tails)
