"""Keeping a local model's centre out of a region where trials fail."""

import math
from typing import NamedTuple

import numpy as np

FEWEST = 3  # Failures, and successes, that can show a wall.
SURE = 5.0  # Standard deviations by which they must lie further apart than by chance.
BAD_SHARE, GOOD_SHARE = 0.05, 0.8  # At most these shares of them lie on the near side of the wall.


class Wall(NamedTuple):
    """Trials fail at the points whose product with `normal` is above `level`."""

    normal: np.ndarray
    level: float

    def cut_short(self, step: np.ndarray) -> np.ndarray:
        beyond = max(0.0, step @ self.normal - self.level)
        return step - self.normal * beyond / (self.normal @ self.normal)


def recent_count(size: int) -> int:
    """How many of the latest trials show where a wall is now."""
    return 6 * (5 + size)


def wall_among(tried: np.ndarray, failed: np.ndarray) -> Wall | None:
    """If the failures among the points `tried` lie to one side."""
    good, bad = tried[~failed], tried[failed]
    if min(len(good), len(bad)) < FEWEST:
        return None
    normal = bad.mean(axis=0) - good.mean(axis=0)
    by_chance = tried.var(axis=0).sum() * (1 / len(good) + 1 / len(bad))
    if normal @ normal <= by_chance * (1 + SURE * math.sqrt(2 / normal.size)):
        return None
    level = min(np.quantile(bad @ normal, BAD_SHARE), np.quantile(good @ normal, GOOD_SHARE))
    return Wall(normal, float(level))
