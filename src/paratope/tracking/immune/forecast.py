"""Where a peak will be after the next change, from where it has been."""

import math
from dataclasses import dataclass, field

import numpy as np

from paratope.tracking.immune.cube import distance

LENGTH = 6
MUST_BEAT = 0.6  # A forecast is used while its error is below this share of the real shift.


@dataclass(slots=True)
class Trail:
    """A peak's positions in consecutive periods, and the forecast of the next."""

    points: list[np.ndarray] = field(default_factory=list)
    forecast: np.ndarray | None = None
    error: float = math.inf  # That of the last forecast, if it beat standing still.

    @property
    def last_shift(self) -> float:
        return distance(self.points[-1], self.points[-2])

    def extend(self, point: np.ndarray) -> None:
        """Score the last forecast against where the peak was found, and make the next."""
        self.points = [*self.points[1 - LENGTH :], point]
        if self.forecast is not None:
            error = distance(self.forecast, point)
            self.error = error if error < MUST_BEAT * self.last_shift else math.inf
        if len(self.points) > 1:
            self.forecast = point + _next_shift(np.diff(self.points, axis=0))


def _next_shift(shifts: np.ndarray) -> np.ndarray:
    """Each shift as a fixed mix of the two before it, which covers lines, circles and swings."""
    if len(shifts) < 3:
        return shifts[-1]
    earlier = np.column_stack([shifts[1:-1].ravel(), shifts[:-2].ravel()])
    mix = np.linalg.lstsq(earlier, shifts[2:].ravel(), rcond=0.02)[0]
    return mix[0] * shifts[-1] + mix[1] * shifts[-2]
