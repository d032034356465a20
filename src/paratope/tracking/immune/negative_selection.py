"""Negative selection: which of a survey's points is least like the peaks already known."""

import numpy as np

from paratope.tracking.immune.cell import SETTLED
from paratope.tracking.immune.cube import distances


def most_foreign(
    points: np.ndarray, losses: np.ndarray, peaks: list[tuple[np.ndarray, float]]
) -> int:
    """The row of the point that is furthest below what the peaks explain.

    Each peak explains a cone around it, just steep enough that no point lies above it.
    """
    if not peaks:
        return int(losses.argmin())
    floors = np.array([loss for _, loss in peaks])[:, None]
    apart = distances(np.array([top for top, _ in peaks]), points) + SETTLED
    slopes = ((losses - floors) / apart).max(axis=1, keepdims=True)
    return int(((floors + slopes * apart).min(axis=0) - losses).argmax())
