"""The noise on each state: how it grows with the value, and how far neighbouring rows share it."""

import math

import numpy as np
from scipy.fft import dct
from scipy.ndimage import uniform_filter1d

from paratope.dynamics.series import Series, means_by_time
from paratope.dynamics.smoothing import scatter

_KNEES = np.geomspace(1.0, 1e-3, 7)  # of a state's typical size: below it, noise stops shrinking
_NATS_FOR_PROPORTION = 4.0  # that noise which grows with the value must save
_LARGE_SHARE, _UNRELATED = 0.25, 4  # of a value, as noise; and rows apart, that share no residual
# Even a smooth misfit has about so many independent values for each state.
_LEAST_DRAWS, _DRAWS_PER_SWING = 16, 4
_SMOOTH = 3.0  # rows for each draw
_WIGGLE_BANDS = [(low, high) for low in (1, 2, 3, 4) for high in (2, 4, 8, 16) if low <= high]
_LARGEST_WIGGLE = 3.0  # the variance of one of its cosines, beside that of the noise
_WIGGLE_NATS = 4.0  # for saying that there is one, and which
_OUTLYING = 7.0  # robust standard deviations


def by_state(series: Series) -> list[tuple[int, np.ndarray]]:
    """Each state's measured rows in each run."""
    return [
        (state, run.start + rows)
        for state in np.flatnonzero(series.counts).tolist()
        for run in series.runs
        if len(rows := np.flatnonzero(series.is_measured[run, state]))
    ]


def scatter_of(series: Series, order: int = 4) -> np.ndarray:
    """Rows × states: residuals that need no model."""
    residuals = np.full(series.values.shape, np.nan)
    for state, rows in by_state(series):
        residuals[rows, state] = scatter(series.times[rows], series.values[rows, state], order)
    return residuals


def magnitudes(series: Series) -> np.ndarray:
    """Rows × states. Taken over a few rows, so that neither noise nor a change of sign shows."""
    sizes = np.full(series.values.shape, np.nan)
    for state, rows in by_state(series):
        padded = np.pad(np.abs(series.values[rows, state]), 1, mode="edge")
        sizes[rows, state] = (padded[:-2] + padded[1:-1] + padded[2:]) / 3
    return sizes


def learn_knees(series: Series, residuals: np.ndarray) -> np.ndarray:
    """Each state's noise is a multiple of hypot(knee, value). A knee of infinity is even noise."""
    knees, sizes = np.full(series.values.shape[1], math.inf), magnitudes(series)
    for state in np.flatnonzero(series.counts):
        rows = series.is_measured[:, state] & ~np.isnan(residuals[:, state])
        errors, size = np.abs(residuals[rows, state]), sizes[rows, state]
        # Counts and rounded readings that stand still are not exact for that.
        errors = np.hypot(errors, np.diff(np.unique(series.values[rows, state])).min() / 2)
        tried = _KNEES * size.mean()
        savings = _proportion_savings(errors, size, tried)
        knee, saved = tried[np.argmax(savings > savings.max() - 1.0)], savings.max()
        # Readings that are mostly noise are large where their own noise is. Earlier ones are not.
        if (errors / np.hypot(knee, size)).mean() > _LARGE_SHARE and len(size) > _UNRELATED:
            earlier = _proportion_savings(errors[_UNRELATED:], size[:-_UNRELATED], tried)
            saved = min(saved, earlier.max())
        if saved > _NATS_FOR_PROPORTION:
            knees[state] = knee
    return knees


def _proportion_savings(residuals: np.ndarray, sizes: np.ndarray, knees: np.ndarray) -> np.ndarray:
    """For each knee, the nats that noise which grows with the `sizes` saves beside even noise."""
    shapes = np.hypot(knees[:, None], sizes)
    # Laplace's distribution, so that a few rough rows do not decide.
    ratios = residuals.mean() / (residuals / shapes).mean(axis=1)
    return len(sizes) * np.log(ratios) - np.log(shapes).sum(axis=1)


def shapes_of(series: Series, knees: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """Rows × states: what the noise is a multiple of, between the measured rows too."""
    shapes, sizes = np.tile(spreads, (len(series.times), 1)), magnitudes(series)
    for state, rows in by_state(series):
        if math.isfinite(knees[state]):
            run = slice(*series.edges[series.run_of_row[rows[0]] :][:2])
            size = np.interp(series.times[run], series.times[rows], sizes[rows, state])
            shapes[run, state] = np.hypot(knees[state], size)
    return shapes


def rows_per_draw(residuals: np.ndarray, swings: float, most: float = math.inf) -> float:
    """Of scaled residuals, rows × states: the sum of their clear autocorrelations.

    The states go through their range so many times. Smooth errors count as `most` draws at most.
    """
    rows, draws, least = 0.0, 0.0, _LEAST_DRAWS + _DRAWS_PER_SWING * swings
    for column in residuals.T:
        if (count := len(values := column[~np.isnan(column)])) and values.any():
            power = np.abs(np.fft.rfft(values, 2 * count)) ** 2
            correlations = np.fft.irfft(power)[1:count] / (values @ values)
            clear = np.cumprod(correlations > 2.5 / math.sqrt(count)).astype(bool)
            rows += count
            shared = 1 + 2 * correlations[clear].sum()
            draws += min(max(count / shared, least), count, most if shared > _SMOOTH else count)
    return float(rows / draws) if draws else 1.0


def wiggle_savings(series: Series, residuals: np.ndarray) -> float:
    """The nats that scaled residuals save if a smooth wiggle of no known cause may lie among them.

    Real instruments have such errors, so a term must explain one more cheaply than this does.
    In the cosine transform, the wiggle adds to the variance of a band of low frequencies.
    """
    savings, pieces = 0.0, by_state(series)
    for state in np.flatnonzero(series.counts):
        runs = [
            dct(residuals[rows, own], norm="ortho") ** 2 for own, rows in pieces if own == state
        ]
        every, orders = np.concatenate(runs), np.concatenate([np.arange(len(run)) for run in runs])
        best = _WIGGLE_NATS
        for low, high in (band for band in _WIGGLE_BANDS if 3 * band[1] < orders.max()):
            # The fit has emptied the lowest, which therefore speak for neither.
            powers, band = every[orders >= low] + 1e-300, 1 + (orders[orders >= low] / high) ** 4
            variances = 1 + np.geomspace(3, _LARGEST_WIGGLE * orders.max(), 6)[:, None] / band
            nats = len(powers) * np.log((powers / variances).sum(axis=1) / powers.sum())
            best = max(best, -(nats + np.log(variances).sum(axis=1)).min() / 2)
        savings += best - _WIGGLE_NATS
    return savings


def outliers(series: Series) -> np.ndarray:
    """Rows × states: lone readings far from the course that their neighbours agree on."""
    is_outlier = np.zeros(series.values.shape, bool)
    for state, rows in by_state(series):
        times, values, places = means_by_time(series.times[rows], series.values[rows, state])
        if len(times) < 20:
            continue
        rough = np.abs(scatter(times, values))
        # A lone spike raises five differences, and is largest in the middle one.
        around = uniform_filter1d(rough, 21, mode="reflect") * 21 - uniform_filter1d(rough, 5) * 5
        usual = 1.25 * np.maximum(around / 16, np.median(rough))
        is_peak = (rough >= np.roll(rough, 1)) & (rough > np.roll(rough, -1))
        suspects = np.flatnonzero(is_peak & (rough > _OUTLYING * usual))
        for at in suspects[(suspects > 3) & (suspects < len(times) - 4)][: len(times) // 20]:
            others = np.r_[at - 4 : at, at + 1 : at + 5]
            without = np.abs(scatter(times[others], values[others])).max()
            is_large = rough[at] > 1e-3 * np.ptp(values)
            replicates = rows[places == at]
            residuals = np.abs(series.values[replicates, state] - values[[at - 1, at + 1]].mean())
            is_outlier[replicates[residuals.argmax()], state] = is_large and without < rough[at] / 3
    return is_outlier
