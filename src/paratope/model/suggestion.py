"""Where to measure next, to tell a model's alternatives apart."""

from collections.abc import Sequence

import numpy as np

from paratope.fitting.fit import Fit
from paratope.formula.expression import columns
from paratope.model.domain import Domain

_POINTS = 2048
_APART = 0.4  # of a range, over the number of points


def most_telling(
    alternatives: Sequence[tuple[Fit, float]],
    ranges: np.ndarray,
    count: int,
    domain: Domain,
) -> np.ndarray:
    """Points within `ranges` where the formulas differ most, for the noise and their own errors.

    Each is chosen as if those before it had been measured. Where one formula stands alone, they
    are the points that best settle its constants.
    """
    fits, weights = zip(*alternatives, strict=True)
    used = sorted(set().union(*(columns(e.expression) for e in fits)))
    points, categories = _points(ranges, used, domain), domain.categories_by_column
    for column, category in categories.items():
        points[:, column] = np.random.default_rng(column).choice(category.codes, len(points))
    predicted, root, _ = fits[0].propagate(points)
    known, odds = fits[0].scatter, np.array(weights)
    with np.errstate(all="ignore"):
        values = np.column_stack([fit.template.evaluate(points) for fit in fits])
        noise = np.maximum(known.at(predicted), np.finfo(float).tiny ** 0.25)[:, None]
        # Beyond some ten times the noise a difference is plain, and a wild one tells no more.
        rivalry = np.sqrt(odds) * 10 * np.arcsinh((values - predicted[:, None]) / noise / 10)
        features = np.column_stack([rivalry, root / noise])
    usable = np.isfinite(features).all(axis=1)
    points, features = points[usable], features[usable]
    sought = slice(len(fits) if len(fits) > 1 else None)
    covariance = np.eye(features.shape[1])
    chosen: list[int] = []
    places, is_apart = _places(points[:, used], ranges[used]), np.ones(len(points), bool)
    for column in {*used} & {*categories}:  # Another level is far enough.
        places[:, used.index(column)] = categories[column].places(points[:, column])
    for _ in range(min(count, len(points))):
        gains = features @ covariance
        variances = 1 + (gains * features).sum(axis=1)
        worth = (gains[:, sought] ** 2).sum(axis=1) / variances
        # One that lies beside an earlier point only repeats it, and so comes last.
        worth = np.where(is_apart | ~is_apart.any(), worth, -1.0)
        worth[chosen] = -2.0
        chosen.append(best := int(worth.argmax()))
        is_apart &= np.abs(places - places[best]).max(axis=1, initial=0.0) > _APART / count
        covariance = covariance - np.outer(gains[best], gains[best]) / variances[best]
    return points[chosen]


def _places(points: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    """From 0 to 1 along each input: in the logarithm, where that spans over two decades."""
    is_wide = (ranges[:, 0] > 0) & (ranges[:, 1] > 100 * ranges[:, 0])
    with np.errstate(all="ignore"):
        values, (low, high) = (np.where(is_wide, np.log(each), each) for each in (points, ranges.T))
        return np.nan_to_num((values - low) / (high - low))


def _points(ranges: np.ndarray, used: list[int], domain: Domain) -> np.ndarray:
    """Short decimals, on the ends of the ranges too. An input that no formula uses is mid-range.

    One that had only whole numbers gets those.
    """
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
    short = short.clip(low, high)
    for column in map(domain.names.index, domain.whole):
        if (least := np.ceil(low[column])) <= (most := np.floor(high[column])):
            short[:, column] = np.rint(short[:, column]).clip(least, most)
    return np.unique(short, axis=0)
