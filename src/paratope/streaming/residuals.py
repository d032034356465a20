"""What a formula's errors say: how large they are, outliers aside, and whether they are noise."""

from collections.abc import Iterator, Sequence

import numpy as np

from paratope.likelihood.robust import TAILS
from paratope.likelihood.summaries import robust_spread, root_mean_square
from paratope.streaming.forgetting import OUTLIER

_WILD = 7.0  # nats
_RISE = 1.3  # times the noise
_RISE_EVIDENCE = 150.0  # variances: five wild rows, or many mild ones
_CHANCE = 0.05  # an autocorrelation
_SLACK = 4.0  # A length allows for many independent candidates, and smooth ones are few.
_PATTERN = 4.0  # standard errors
_CROWDED, _CROWD_EVIDENCE = 0.3, 3.3  # a mean rank in the outer fifth, and its standard errors


def noise_of(errors: np.ndarray, least: float, has_ties: bool = False) -> float:
    """The root mean square, with each outlier cut down to size. NaN is an outlier.

    Up to half may be outliers. But if many rows share one target, as counts and an idle machine
    share 0, the others must not pass for outliers, and so only a tenth may.
    """
    sizes = _sizes(errors)
    rough = float(np.quantile(sizes, 0.9)) / 1.645 if has_ties else robust_spread(sizes)
    noise = max(rough, least)
    for _ in range(2):
        noise = max(root_mean_square(np.minimum(sizes, OUTLIER * noise)), least)
    return noise


def nats_of(errors: np.ndarray, noise: float) -> float:
    """The length of the errors' description under Student's law, which expects a few outliers.

    A wild one is marked as such and written out, so that a handful cannot outvote the other rows.
    """
    ratios = np.minimum(_sizes(errors) / noise, 1e9)
    usual = (TAILS + 1) / 2 * np.log1p(ratios**2 / TAILS)
    return float(np.sum(np.log(noise) + np.minimum(usual, _WILD + np.log1p(ratios))))


def small_sample_nats(constants: int, rows: int) -> float:
    """The correction for few rows that turns Akaike's criterion into AICc."""
    return constants * (constants + 1) / max(rows - constants - 1, 0.1)


def winsorised(errors: np.ndarray, noise: float) -> np.ndarray:
    """The errors in units of the noise, with outliers clipped and 0 for NaN."""
    return np.clip(np.nan_to_num(errors / noise), -OUTLIER, OUTLIER)


def correlation_time(errors: np.ndarray, noise: float) -> float:
    """How many of these errors are worth one that is independent: the sum of their
    autocorrelations at all distances, up to the first that may be chance.
    """
    sizes = winsorised(errors, noise)
    total, squares = 1.0, float(sizes @ sizes)
    for distance in range(1, len(sizes) // 4):
        if (product := float(sizes[distance:] @ sizes[:-distance])) <= _CHANCE * squares:
            break
        total += 2 * product / squares
    return total


def complexity_weight(errors: np.ndarray, noise: float) -> float:
    """By how much more a formula's length must count, since its errors run on from row to row.

    Among smooth columns, some always seem to explain smooth errors.
    """
    return max(1.0, correlation_time(errors, noise) / _SLACK)


def rows_since_rise(errors: np.ndarray, noise: float) -> int:
    """For how many rows the errors have been well above this noise, outliers included; else 0."""
    excess = np.minimum(_sizes(errors) / noise, 2 * OUTLIER) ** 2 - _RISE**2
    gains = np.cumsum(excess[::-1])
    return int(gains.argmax()) + 1 if gains.max() > _RISE_EVIDENCE else 0


def has_pattern(errors: np.ndarray, inputs: np.ndarray, used: Sequence[int], noise: float) -> bool:
    """Whether rows with like inputs have like errors, so that a better formula may exist."""
    if len(errors) < 12:
        return False
    errors = winsorised(np.nan_to_num(errors, posinf=0.0), noise)
    for first, second in _neighbours(inputs, used):
        products = errors[first] * errors[second]
        if products.sum() > _PATTERN * np.sqrt(products @ products):
            return True
    return False


def lie_together(is_wild: np.ndarray, inputs: np.ndarray) -> bool:
    """Whether the wild rows crowd one end of a column: then they are a law's, and no outliers."""
    if not (count := int(is_wild.sum())):
        return False
    # Wilcoxon's test. Below the middle and above it count alike, for a machine that runs both ways.
    for values in (inputs, np.abs(inputs - np.median(inputs, axis=0))):
        for column in values.T:
            ordered, wild = np.sort(column), column[is_wild]
            ranks = (ordered.searchsorted(wild) + ordered.searchsorted(wild, "right")) / 2
            shift = ranks.mean() / len(column) - 0.5
            if abs(shift) > max(_CROWDED, _CROWD_EVIDENCE / np.sqrt(12 * count)):
                return True
    return False


def _neighbours(inputs: np.ndarray, used: Sequence[int]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Pairs of rows that are near in one column, in the formula's columns, and in all of them."""
    from scipy.spatial import KDTree

    rows = len(inputs)
    varying = np.flatnonzero(np.ptp(inputs, axis=0) > 0).tolist()
    # Ties are broken out of the order of time, in which errors may be alike for other reasons.
    shuffle = np.random.default_rng(0).permutation(rows)
    orders = shuffle[np.argsort(inputs[shuffle], axis=0, kind="stable")]
    distances = np.arange(1, 2 + rows // 32)
    near, far = np.broadcast_arrays(np.arange(rows), np.arange(rows) + distances[:, None])
    near, far = near[far < rows], far[far < rows]
    for column in varying:
        yield orders[near, column], orders[far, column]
    ranks = np.argsort(orders, axis=0)
    for view in dict.fromkeys([tuple(c for c in used if c in varying), tuple(varying)]):
        if 1 < len(view) <= 12:  # Among more columns, no row is near another.
            points = ranks[:, view]
            pairs = np.arange(rows)[:, None], KDTree(points).query(points, 9)[1][:, 1:]
            yield np.divmod(np.unique(np.minimum(*pairs) * rows + np.maximum(*pairs)), rows)


def _sizes(errors: np.ndarray) -> np.ndarray:
    return np.fmin(np.abs(errors), 1e150)
