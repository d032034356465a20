"""The rows that a search works on: a part of a long series, and extra rows within a sparse one."""

import numpy as np

from paratope.dynamics.series import Series, cubics_at

MOST_ROWS = 1500
_LEAST_ROWS = 200  # on which a response is linearised
_WINDOWS = 3  # taken from a single run that is too long
_LEAST_PIECE = 40  # rows
_LIVELIER = 2.0  # times the variance of the other windows, from which one more is taken
_RESOLVED = 0.03  # of a column's variance: the square of its change from row to row


def stride_of(series: Series) -> int:
    """How many rows may make one step, so that the signals are still resolved."""
    columns = np.hstack([series.values, series.inputs[:, ~np.array(series.held, bool)]])
    most = min(-(-len(series.times) // MOST_ROWS), max(np.diff(series.edges).max() // 20, 1))
    if most > 1:
        for values in columns.T:
            rows = np.flatnonzero(~np.isnan(values))
            if len(rows) < 100:
                continue
            values, runs, lag, noise = values[rows], series.run_of_row[rows], 1, None
            spacing, limit = len(columns) / len(rows), _RESOLVED * values.var()
            while lag * spacing < 1.5 * most:
                is_within = runs[lag:] == runs[:-lag]
                change = (
                    np.mean((values[lag:] - values[:-lag])[is_within] ** 2)
                    if is_within.any()
                    else 0
                )
                noise = change if noise is None else noise
                if abs(change - noise) > limit:
                    most = max(int(lag * spacing / 1.5), 1)
                lag += 1 + lag // 2
    return int(most)


def thinned(series: Series, stride: int) -> Series:
    """Each state keeps one measurement in each `stride`, and a setting all of its changes."""
    if stride == 1:
        return series
    keeps = np.zeros(len(series.times), bool)
    for is_measured in series.is_measured.T:
        if len(rows := np.flatnonzero(is_measured)):
            keeps[rows[:: max(round(stride * len(rows) / len(keeps)), 1)]] = True
    keeps[1:] |= np.diff(series.inputs[:, np.array(series.held, bool)], axis=0).any(axis=1)
    keeps[series.edges[:-1]] = keeps[series.edges[1:] - 1] = True
    return series.take([run.start + np.flatnonzero(keeps[run]) for run in series.runs])


def excerpt(series: Series, most_runs: int, from_starts: bool) -> Series:
    """About MOST_ROWS, from windows that are spread over the runs and within them, and from any
    event that those would miss."""
    runs = list(series.runs)
    if len(series.times) <= 1.2 * MOST_ROWS and len(runs) <= most_runs:
        return series
    length = len(series.times) / len(runs)
    count = min(len(runs), most_runs, int(MOST_ROWS / min(length, _LEAST_PIECE)))
    windows = 1 if from_starts else max(_WINDOWS // count, 1)
    size, pieces = MOST_ROWS // (count * windows), []
    for run in (runs[at] for at in np.linspace(0, len(runs) - 1, count).round().astype(int)):
        if run.stop - run.start <= size * windows:
            pieces.append(np.arange(run.start, run.stop))
        else:
            firsts = np.linspace(run.start, run.stop - size, windows).astype(int)
            variances = _window_variances(series, run, size)
            if variances.max() > _LIVELIER * variances[firsts - run.start].max():
                firsts = np.union1d(firsts, run.start + variances.argmax())
            pieces += [np.arange(first, first + size) for first in firsts]
    return series.take(pieces)


def _window_variances(series: Series, run: slice, size: int) -> np.ndarray:
    """For each window of a run, by its first row: the states' variances, as shares of the run's."""

    def sums(values: np.ndarray) -> np.ndarray:
        totals = np.cumsum(np.r_[0.0, values])
        return totals[size:] - totals[:-size]

    variances = np.zeros(run.stop - run.start - size + 1)
    for values, is_measured in zip(series.values[run].T, series.is_measured[run].T, strict=True):
        if is_measured.any() and (spread := np.nanstd(values)):
            scaled = np.nan_to_num((values - np.nanmean(values)) / spread)
            counts = sums(is_measured).clip(1)
            variances += sums(scaled**2) / counts - (sums(scaled) / counts) ** 2
    return variances


def refined(series: Series) -> Series:
    """With rows of no measurement, wherever the times lie far apart."""
    durations = [np.ptp(series.times[run]) for run in series.runs]
    longest = 1.3 * sum(durations) / max(len(series.times), _LEAST_ROWS)
    times, inputs, rows = list[np.ndarray](), [], []
    for run in series.runs:
        own = series.times[run]
        places = np.r_[0, np.cumsum(np.ceil(np.diff(own) / longest).clip(1))].astype(int)
        rows.append(sum(map(len, times)) + places)
        times.append(np.interp(np.arange(places[-1] + 1), places, own))
        inputs.append(cubics_at(own, series.drive[run], times[-1])[:, :, 0])
    edges, measured = np.cumsum([0, *map(len, times)]), np.concatenate(rows)
    values, sigmas = np.full((2, edges[-1], series.values.shape[1]), np.nan)
    values[measured], sigmas[measured] = series.values, series.sigmas
    whole = np.concatenate(times), values, sigmas, np.concatenate(inputs)
    return Series(series.names, *whole, edges, series.held)
