"""The peaks that anyone would see in a plot of the rows."""

import math
from typing import NamedTuple

import numpy as np

from paratope.likelihood.dispersion import roughness
from paratope.likelihood.summaries import MEDIAN_TO_SIGMA

FLANK = 0.1  # of a peak's height, which a second point must reach
_FEWEST_POINTS, _MOST_POINTS = 12, 10_000
_PLAIN = 6.0  # standard deviations of the noise
# In the baseline's own swings: beside one peak that no noise could make, a small one is believed.
_SPECTRUM, _CLEAR = 25.0, 3.0
_NOTABLE, _NEGLIGIBLE = 0.02, 0.001  # of the most prominent
_SMOOTHING = 0.15  # of the most prominent one's width
_WINDOW = 41  # points, over which the noise has one size
_QUIET, _QUIET_DEVIATIONS = 0.3, 0.385  # That share of Gaussian noise lies within this many σ.


class PlainPeak(NamedTuple):
    height: float  # below 0 for a dip
    place: float
    half_width: float
    is_certain: bool = False  # whether it stands out even of the baseline's own swings


def _without_spikes(values: np.ndarray) -> np.ndarray:
    """A point that its neighbours know nothing of is an outlier, such as a cosmic ray."""
    from scipy.ndimage import median_filter

    near, wide = (median_filter(values, size, mode="mirror") for size in (3, 9))
    is_spike = np.abs(near - wide) < FLANK * np.abs(values - wide)
    return np.where(is_spike & (np.abs(values - near) > _PLAIN * _noise_of(values)), near, values)


def _noise_of(values: np.ndarray) -> np.ndarray:
    """About each of some values in order."""
    from scipy.ndimage import median_filter

    sizes = np.pad(np.abs(roughness(values, 1)), 1, "edge")
    return MEDIAN_TO_SIGMA * median_filter(sizes, _WINDOW, mode="mirror")


def _may_have_peak(values: np.ndarray, least: np.ndarray) -> bool:
    """Of the `least` prominence. Most curves have none, and are spared a second of importing."""
    left, right = np.minimum.accumulate(values), np.minimum.accumulate(values[::-1])[::-1]
    return bool((values - np.maximum(left, right) > least).any())


def plain_peaks(along: np.ndarray, values: np.ndarray, most: int) -> list[PlainPeak]:
    """The most prominent first. They are all dips, if the values are skewed downward."""
    places, index = np.unique(along, return_inverse=True)
    if (together := len(places) // _MOST_POINTS) > 1:  # Smoothing takes their number squared.
        index //= together
        places = np.bincount(index, along) / np.bincount(index)
    if len(places) < _FEWEST_POINTS or not np.ptp(values):
        return []
    from scipy.ndimage import gaussian_filter1d

    unit = np.ptp(values)
    means = np.bincount(index, values / unit) / np.bincount(index)
    means = _without_spikes(means)
    line = np.polynomial.Polynomial.fit(places, means, 1)
    sign = 1.0 if np.mean((means - line(places)) ** 3) >= 0 else -1.0
    noise = _noise_of(means)

    def smooth(width: float) -> tuple[np.ndarray, np.ndarray]:
        """With the least prominence of a peak at each point."""
        least = _PLAIN * noise / math.sqrt(max(2 * math.sqrt(math.pi) * width, 1.0))
        return gaussian_filter1d(sign * means, width, mode="nearest"), least

    smoothed, least = smooth(1.0)
    if not _may_have_peak(smoothed, least):
        return []
    from scipy.signal import find_peaks

    tops, rough = find_peaks(smoothed, prominence=(least, None), width=0)
    if not len(tops):
        return []
    width = rough["widths"][rough["prominences"].argmax()]
    smoothed, least = smooth(max(_SMOOTHING * width, 0.3))
    tops, peaks = find_peaks(smoothed, prominence=(least, None), width=0)
    lag = int(np.clip(width, 1, len(means) // 4))
    swings = np.quantile(np.abs(roughness(smoothed, lag)), _QUIET) / _QUIET_DEVIATIONS
    heights, largest = peaks["prominences"], peaks["prominences"].max(initial=0.0)
    is_certain = (heights > max(_CLEAR * swings, _NEGLIGIBLE * largest)) & (
        largest > _SPECTRUM * swings
    )
    left, right = (
        np.interp(peaks[e], range(len(places)), places) for e in ("left_ips", "right_ips")
    )
    return [
        PlainPeak(
            sign * unit * heights[at], places[tops[at]], (right - left)[at] / 2, is_certain[at]
        )
        for at in np.argsort(-heights, kind="stable")
        if is_certain[at] or heights[at] > _NOTABLE * largest
    ][:most]
