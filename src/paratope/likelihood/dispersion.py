"""How far neighbouring residuals are alike. Smooth errors, as of tabulated or filtered values, are
fewer than their rows."""

import numpy as np

from paratope.likelihood.summaries import root_mean_square

_NEIGHBOURS = 32
_MILD = 0.5  # Rows that are near copies give most real tables so much correlation.
_CLEAR = 2.5  # standard errors of a correlation


def rows_per_draw(residuals: np.ndarray, inputs: np.ndarray) -> float:
    """The residuals' integrated correlation, over each row's nearest neighbours."""
    rows = len(residuals)
    if (most := min(_NEIGHBOURS, rows // 8)) < 1 or not np.ptp(residuals):
        return 1.0
    from scipy.spatial import KDTree

    places = np.column_stack([*map(_ranks, inputs.T)])
    # Ties are broken at random, or a few rows would stand in for all the copies of a point.
    places += np.random.default_rng(0).uniform(0, 1e-3, places.shape)
    nearest = KDTree(places).query(places, most + 1, eps=0.5)[1][:, 1:]
    standard = (residuals - residuals.mean()) / root_mean_square(residuals - residuals.mean())
    correlations = (standard[:, None] * standard[nearest]).mean(axis=0)
    # Each partial sum less its own chance size. Pairs count twice, hence the 2.
    chance = _MILD + _CLEAR * np.sqrt(2 * np.arange(1, most + 1) / rows)
    return 1.0 + max(float((np.cumsum(correlations) - chance).max()), 0.0)


def _ranks(values: np.ndarray) -> np.ndarray:
    """Equal values share the mean of theirs. SciPy's own takes a second to import."""
    ordered = np.sort(values)
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right") + 1) / 2
