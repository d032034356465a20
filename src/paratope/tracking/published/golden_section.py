"""Golden-section searches along many lines at once, a probe at a time."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from paratope.tracking.strategy import Box

SHORT_PART = (3 - math.sqrt(5)) / 2


@dataclass
class GoldenSection:
    """Each line is `origin + t·direction`. Its minimum is bracketed by `near` and `far`."""

    origins: np.ndarray
    directions: np.ndarray
    near: np.ndarray  # The end of the bracket that is closer to `best`.
    far: np.ndarray
    best: np.ndarray  # The t of the lowest probe so far,
    losses: np.ndarray  # and its loss.
    probes: int = 0

    @classmethod
    def across(cls, box: Box, origins: np.ndarray, directions: np.ndarray) -> Self:
        """Searches over the whole of each line that lies in the box."""
        with np.errstate(divide="ignore", invalid="ignore"):
            walls = np.stack([box.low - origins, box.high - origins]) / directions
        near = np.where(directions == 0, -np.inf, walls.min(axis=0)).max(axis=1)
        far = np.where(directions == 0, np.inf, walls.max(axis=0)).min(axis=1)
        first = near + SHORT_PART * (far - near)
        return cls(origins.copy(), directions, near, far, first, np.full(len(origins), np.inf))

    def points(self) -> np.ndarray:
        """Where to probe each line next."""
        return self.origins + self._next()[:, None] * self.directions

    def narrow(self, losses: np.ndarray) -> None:
        """Take the losses at `points`, and drop the part of each bracket beyond the worse probe."""
        probe, lower = self._next(), losses < self.losses
        if self.probes:
            self.near, self.far = (
                np.where(lower, self.best, probe),
                np.where(lower, self.far, self.near),
            )
        self.best, self.losses = np.where(lower, probe, self.best), np.minimum(losses, self.losses)
        self.probes += 1

    def _next(self) -> np.ndarray:
        return self.best + SHORT_PART * (self.far - self.best) if self.probes else self.best
