"""A weighted table as the machine reads it."""

import numpy as np

from paratope.data.observations import Observations
from paratope.engine.machine import blocks_of
from paratope.likelihood.summaries import spread_of


def unit_scales(data: Observations) -> np.ndarray:
    """The rows' scales, in units of the spread."""
    return data.scales / spread_of(data.target, data.scales)


def mean_blocks(inputs: np.ndarray, target: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Weighted so that a sum of squares is a mean square."""
    return blocks_of(inputs, target, scales / len(target) ** 0.5)
