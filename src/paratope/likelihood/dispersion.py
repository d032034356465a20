"""What neighbouring residuals show: how far they are alike, and how much of them could be noise.

Smooth errors, as of tabulated or filtered values, are fewer than their rows. But misfit is smooth
too, and must not be forgiven for it.
"""

import math
from typing import NamedTuple

import numpy as np

from paratope.data.observations import Observations
from paratope.likelihood.summaries import robust_spread, root_mean_square, spread_of

_NEIGHBOURS = 32
_MILD = 0.5  # Rows that are near copies give most real tables so much correlation.
_CLEAR = 2.5  # standard errors of a correlation
_FEWEST_ROWS, _ROWS_FOR_A_WANDER = 8, 64
_WALK = 1.5  # Few random walks are wider than this, for their roughness.
_ROWS_FOR_A_CONSTANT = 2
_LITTLE = 0.3  # of the target's spread
_SPIKE = 6.0  # standard deviations
_SMOOTH = 1.4  # times the roughness, which is all of white noise's size


class Neighbourhood(NamedTuple):
    rows_per_draw: float = 1.0  # the residuals' integrated correlation
    clustering: float = 0.0  # the correlation of each with its nearest
    excess: float = 1.0  # their size, over the scatter of each about its two nearest
    largest_noise: float = math.inf  # that is as rough as they are; known along one input only


def neighbourhood(
    residuals: np.ndarray, inputs: np.ndarray, is_far_reaching: bool = False
) -> Neighbourhood:
    """Replicates are the nearest neighbours of all. If it `is_far_reaching`, a quarter of the rows
    count as neighbours along one input."""
    rows = len(residuals)
    if rows < _FEWEST_ROWS or not 0 < np.ptp(residuals) < math.inf:
        return Neighbourhood()
    size = root_mean_square(residuals - residuals.mean())
    standard, largest = (residuals - residuals.mean()) / size, math.inf
    if inputs.shape[1] == 1:
        ordered = standard[np.argsort(inputs[:, 0], kind="stable")]
        correlations, scatter = _correlations_in_order(ordered), roughness(ordered, 1)
        if not is_far_reaching:
            correlations = correlations[: min(_NEIGHBOURS, rows // _FEWEST_ROWS)]
        largest = size * _widest_walk(ordered)
    else:
        nearest = standard[_nearest(inputs, min(_NEIGHBOURS, max(rows // _FEWEST_ROWS, 2)))]
        correlations = (standard[:, None] * nearest[:, : rows // _FEWEST_ROWS]).mean(axis=0)
        scatter = (standard - nearest[:, :2].mean(axis=1)) / math.sqrt(1.5)
    # Each partial sum less its own chance size. Pairs count twice, hence the 2.
    chance = _MILD + _CLEAR * np.sqrt(2 * np.arange(1, len(correlations) + 1) / rows)
    rows_per_draw = 1.0 + max(float((np.cumsum(correlations) - chance).max()), 0.0)
    excess = 1 / max(root_mean_square(scatter), 1e-9)
    return Neighbourhood(rows_per_draw, float(correlations[0]), excess, largest)


def wander(target: np.ndarray, residuals: np.ndarray, constants: int) -> float | None:
    """The rows for each draw, if the ordered target is an autoregression of first order, which a
    formula with these residuals describes no more briefly. What that has fitted is then noise."""
    rows = len(target)
    (kept, steps), (_, left) = _innovations(target), _innovations(residuals)
    if rows < _ROWS_FOR_A_WANDER or not (0 < kept < 1 - _CLEAR**2 / rows and left.any()):
        return None
    is_white = abs(_innovations(steps)[0]) < _CLEAR / math.sqrt(rows)
    is_white = is_white and np.abs(steps).max() < _SPIKE * robust_spread(steps)
    gain = rows * math.log(root_mean_square(steps) / root_mean_square(left))
    price = max(constants - 1, 0) * (1 + math.log(rows) / 2)
    return (1 + kept) / (1 - kept) if is_white and gain <= price + 1e-6 else None


def _innovations(ordered: np.ndarray) -> tuple[float, np.ndarray]:
    """The share of each value that the next one keeps, and what is new in that."""
    ordered = ordered - ordered.mean()
    before, after = ordered[:-1], ordered[1:]
    kept = float(before @ after / (before @ before)) if before.any() else 0.0
    return kept, after - kept * before


def is_only_noise(residuals: np.ndarray, data: Observations, constants: int) -> bool:
    """Whether a fit has explained most of the target, and left no pattern and no spike. The
    residuals have been multiplied by the rows' scales."""
    if len(residuals) < max(_ROWS_FOR_A_CONSTANT * constants, _FEWEST_ROWS):
        return False
    size, spread = root_mean_square(residuals), spread_of(data.target, data.scales)
    if not size < _LITTLE * spread or np.abs(residuals).max() > _SPIKE * robust_spread(residuals):
        return False
    orders = (residuals[np.argsort(column)] for column in data.inputs.T)
    return all(size <= _SMOOTH * root_mean_square(roughness(each, 1)) for each in orders)


def roughness(ordered: np.ndarray, lag: int) -> np.ndarray:
    """Second differences, on the scale of white noise. A smooth curve leaves them nearly as they
    are (Gasser, Sroka and Jennen-Steinmetz 1986)."""
    return (ordered[2 * lag :] - 2 * ordered[lag:-lag] + ordered[: -2 * lag]) / math.sqrt(6)


def _correlations_in_order(ordered: np.ndarray) -> np.ndarray:
    """With the neighbour before and the one after, then with the next two, and so on."""
    rows = len(ordered)
    products = np.fft.irfft(np.abs(np.fft.rfft(ordered, 2 * rows)) ** 2)
    return np.repeat(products[1 : rows // _FEWEST_ROWS + 1] / rows, 2)


def _widest_walk(ordered: np.ndarray) -> float:
    """No noise wanders further for its roughness than a random walk, whose roughness grows as the
    root of the lag. That of white noise stays, and that of a smooth curve grows as the square."""
    rows = len(ordered)
    lags = (2**power for power in range(int(math.log2(rows / 4)) + 1))
    sizes = (root_mean_square(roughness(ordered, lag)) * math.sqrt(rows / lag) for lag in lags)
    return _WALK * min(sizes)


def _nearest(inputs: np.ndarray, count: int) -> np.ndarray:
    from scipy.spatial import KDTree

    places = np.column_stack([*map(_ranks, inputs.T)])
    # Ties are broken at random, or a few rows would stand in for all the copies of a point.
    places += np.random.default_rng(0).uniform(0, 1e-3, places.shape)
    return np.asarray(KDTree(places).query(places, count + 1, eps=0.5)[1][:, 1:])


def _ranks(values: np.ndarray) -> np.ndarray:
    """Equal values share the mean of theirs. SciPy's own takes a second to import."""
    ordered = np.sort(values)
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right") + 1) / 2
