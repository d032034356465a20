"""Where to measure next, to tell a model's alternatives apart."""

from collections.abc import Mapping, Sequence

import numpy as np

from paratope.formula.expression import columns
from paratope.formula.levels import Category
from paratope.model.entry import Entry

_POINTS = 2048


def most_telling(
    alternatives: Sequence[tuple[Entry, float]],
    ranges: np.ndarray,
    count: int,
    categories: Mapping[int, Category],
) -> np.ndarray:
    """Points within `ranges` where the formulas differ most, for the noise and their own errors.

    Each is chosen as if those before it had been measured. Where one formula stands alone, they
    are the points that best settle its constants.
    """
    entries, weights = zip(*alternatives, strict=True)
    points = _points(
        ranges, sorted(set().union(*(columns(e.template.expression) for e in entries)))
    )
    for column, category in categories.items():
        points[:, column] = np.random.default_rng(column).choice(category.codes, len(points))
    predicted, sways = entries[0].sways(points)
    known, odds = entries[0].uncertainty, np.array(weights)
    with np.errstate(all="ignore"):
        values = np.column_stack([entry.template.evaluate(points) for entry in entries])
        noise = np.maximum(known.noise_at(predicted), np.finfo(float).tiny ** 0.25)[:, None]
        # Beyond some ten times the noise a difference is plain, and a wild one tells no more.
        rivalry = np.sqrt(odds) * 10 * np.arcsinh((values - predicted[:, None]) / noise / 10)
        features = np.column_stack([rivalry, sways / noise])
    usable = np.isfinite(features).all(axis=1)
    points, features = points[usable], features[usable]
    sought = slice(len(entries) if len(entries) > 1 else None)
    covariance = np.eye(features.shape[1])
    chosen: list[int] = []
    for _ in range(min(count, len(points))):
        gains = features @ covariance
        variances = 1 + (gains * features).sum(axis=1)
        worth = (gains[:, sought] ** 2).sum(axis=1) / variances
        worth[chosen] = -1.0
        chosen.append(best := int(worth.argmax()))
        covariance = covariance - np.outer(gains[best], gains[best]) / variances[best]
    return points[chosen]


def _points(ranges: np.ndarray, used: list[int]) -> np.ndarray:
    """Short decimals, on the ends of the ranges too. An input that no formula uses is mid-range."""
    random, (low, high) = np.random.default_rng(0), ranges.T
    shares = np.full((_POINTS, len(low)), 0.5)
    shares[:, used] = random.uniform(-0.1, 1.1, (_POINTS, len(used))).clip(0, 1)
    points = low + shares * (high - low)
    for column in used:
        if low[column] > 0:  # Half of them are spaced evenly in the logarithm.
            points[::2, column] = low[column] * (high[column] / low[column]) ** shares[::2, column]
    with np.errstate(divide="ignore"):
        finest = np.minimum(np.where(points != 0, np.abs(points), np.inf), high - low)
        places = np.nan_to_num(2 - np.floor(np.log10(finest)), posinf=17).astype(int)
    short = np.vectorize(lambda value, digits: round(float(value), int(digits)))(points, places)
    return np.unique(short.clip(low, high), axis=0)
