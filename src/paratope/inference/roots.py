"""Where along one input to look for a curve's roots, and narrowing down those that are found."""

from collections.abc import Callable

import numpy as np

FAR = 1e6  # times the fitted range: what stands for infinity
_EVEN, _PER_DECADE = 1025, 16
_PASSES, _SECTIONS = 3, 16


def grid_around(low: float, high: float) -> np.ndarray:
    """Rising points: dense from `low` to `high`, and geometric toward `low`, 0 and infinity."""

    def decades(first: float, last: float) -> np.ndarray:
        return np.geomspace(first, last, round(_PER_DECADE * np.log10(last / first)))

    span = high - low or abs(high) or 1.0
    outward = span * decades(1e-3, FAR)
    parts = [np.linspace(low, high, _EVEN), low + span * decades(1e-12, 0.1), np.zeros(1)]
    if low > 0:
        parts.append(low * decades(1e-9, 1.0))
    return np.unique(np.concatenate([*parts, low - outward, high + outward]))


def narrowed(
    function: Callable[[np.ndarray], np.ndarray], starts: np.ndarray, ends: np.ndarray
) -> np.ndarray:
    """For each bracket, the first place from its start at which `function` changes sign.

    The function takes and gives an array with a row of points for each bracket.
    """
    brackets = np.arange(len(starts))
    for _ in range(_PASSES):
        points = np.linspace(starts, ends, _SECTIONS + 1, axis=1)
        values = function(points)
        has_changed = np.sign(values[:, 1:]) != np.sign(values[:, :1])
        has_changed[:, -1] = True
        at = has_changed.argmax(axis=1)
        starts, ends = points[brackets, at], points[brackets, at + 1]
    before, after = values[brackets, at], values[brackets, at + 1]
    with np.errstate(all="ignore"):
        share = np.nan_to_num(before / (before - after), nan=0.0).clip(0, 1)
    return starts + share * (ends - starts)
