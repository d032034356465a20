"""A weighted table as the machine reads it."""

import numpy as np

from paratope.data.observations import Observations
from paratope.engine.machine import blocks_of
from paratope.engine.rules import EXACT_SHARE
from paratope.stats.summaries import root_mean_square

_ROUNDING = 4e-15  # A fit is also exact within this share of the target's size.


def spread_of(target: np.ndarray, scales: np.ndarray) -> float:
    """The unit of error: that of the best constant, unless that is nearly 0."""
    mean = np.average(target, weights=(scales / scales.max()) ** 2)
    deviation, size = root_mean_square((target - mean) * scales), root_mean_square(target * scales)
    return max(deviation, size * _ROUNDING / EXACT_SHARE) or 1.0


def unit_scales(data: Observations) -> np.ndarray:
    """The rows' scales, in units of the spread."""
    return data.scales / spread_of(data.target, data.scales)


def mean_blocks(inputs: np.ndarray, target: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Weighted so that a sum of squares is a mean square."""
    return blocks_of(inputs, target, scales / len(target) ** 0.5)
