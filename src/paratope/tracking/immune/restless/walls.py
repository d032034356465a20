"""Keeping the follower's centre out of a region where trials fail."""

import math

import numpy as np

FEWEST = 3  # Failures, and successes, that can show a wall.
SURE = 5.0  # Standard deviations by which they must lie further apart than by chance.
BAD_SHARE, GOOD_SHARE = 0.05, 0.8  # At most these shares of them lie on the near side of the wall.


def clear_of_failures(step: np.ndarray, tried: np.ndarray, failed: np.ndarray) -> np.ndarray:
    """`step`, cut short at the wall if the failures among the points `tried` lie to one side."""
    good, bad = tried[~failed], tried[failed]
    if min(len(good), len(bad)) < FEWEST:
        return step
    normal = bad.mean(axis=0) - good.mean(axis=0)
    by_chance = tried.var(axis=0).sum() * (1 / len(good) + 1 / len(bad))
    if normal @ normal <= by_chance * (1 + SURE * math.sqrt(2 / step.size)):
        return step
    wall = min(np.quantile(bad @ normal, BAD_SHARE), np.quantile(good @ normal, GOOD_SHARE))
    return step - normal * max(0.0, step @ normal - wall) / (normal @ normal)
