"""First guesses at a driven output's poles and dead times, from discrete transfer functions.

Each order is fitted by the iteration of Steiglitz and McBride (1965): least squares on signals that
the last denominator has filtered, which tends to the least error of a free run.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import block_diag

from paratope.dynamics.series import Series, cubics_at, means_by_time

_MOST_POLES = 6
_ITERATIONS, _SCANS = 10, (0, 2, 5)  # and those in which the dead times are sought
_MOST_RUNS, _MOST_STEPS, _LONGEST_DELAY = 4, 2000, 150  # the last two in steps of a run's grid
_FIRST_LAGS = 8  # time constants, from one step to the run's length, that the first order tries
_DELAY_POWER = 0.15  # A dead time counts against the sum of squares as this power of it.
_ROWS_PER_CONSTANT = 5
_FASTEST_ROOT = math.exp(-2)

Lags = tuple[int, ...]  # for each input, the first step in which it acts


class TransferGuess(NamedTuple):
    poles: np.ndarray  # per unit of time
    lags: Lags
    step: float
    error: float  # the mean square of a free run's residuals


class _Grid(NamedTuple):
    """One run on even times, less the series' means."""

    output: np.ndarray
    inputs: np.ndarray  # They begin earlier than the output does, as they were in the first row.


def transfer_guesses(series: Series, variable: int) -> Iterator[TransferGuess]:
    """One for each order, as far as the measurements allow."""
    by_run = (run.start + np.flatnonzero(series.is_measured[run, variable]) for run in series.runs)
    rows = sorted((each for each in by_run if len(each)), key=len, reverse=True)[:_MOST_RUNS]
    times = np.unique(series.times[rows[0]])
    if len(times) < 2 * _MOST_POLES:
        return
    step = float(max(np.median(np.diff(times)), np.ptp(times) / _MOST_STEPS))
    longest = min(int(np.ptp(times) / step / 4), _LONGEST_DELAY)
    grids = [_grid(series, variable, each, step, longest + _MOST_POLES) for each in rows]

    def first_order(steps: float) -> tuple[float, np.ndarray, Lags]:
        denominator = np.array([1.0, -math.exp(-1 / steps)])
        filtered = _Filtered.of(grids, denominator, 1, longest)
        lags = filtered.best_lags((0,) * series.inputs.shape[1], keeps_poles=True)
        return filtered.free_run_error(lags), denominator, lags

    tried = [*map(first_order, np.geomspace(1, len(grids[0].output), _FIRST_LAGS))]
    _, denominator, lags = min(tried, key=lambda each: each[0])
    most = series.counts[variable] // (_ROWS_PER_CONSTANT * (len(lags) + 1))
    for order in range(1, min(max(most, 1), _MOST_POLES) + 1):
        for iteration in range(_ITERATIONS):
            filtered = _Filtered.of(grids, denominator, order, longest)
            if iteration:
                tried.append((filtered.free_run_error(lags), denominator, lags))
            if iteration in _SCANS:
                lags = filtered.best_lags(lags)
            denominator = filtered.denominator(lags)
        (error, denominator, lags), tried = min(tried, key=lambda each: each[0]), []
        roots = np.roots(denominator).astype(complex)
        # A real root at or below 0 has no counterpart in continuous time, but for a fast lag.
        roots[(roots.imag == 0) & (roots.real < _FASTEST_ROOT)] = _FASTEST_ROOT
        yield TransferGuess(np.log(roots) / step, lags, step, error)


def _grid(series: Series, variable: int, rows: np.ndarray, step: float, lead: int) -> _Grid:
    times, values, _ = means_by_time(series.times[rows], series.values[rows, variable])
    run = [*series.runs][series.run_of_row[rows[0]]]
    even = times[0] + step * np.arange(-lead, min(round(np.ptp(times) / step), _MOST_STEPS) + 1)
    # A little after each time, so that rounding does not show the setting of the row before.
    moments = (even + 1e-3 * step).clip(*series.times[run][[0, -1]])
    inputs = cubics_at(series.times[run], series.drive[run], moments)[:, :, 0]
    output = np.interp(even[lead:], times, values) - np.nanmean(series.values[:, variable])
    spreads = np.where(np.ptp(series.inputs, axis=0) > 0, series.inputs.std(axis=0), np.inf)
    return _Grid(output, (inputs - series.inputs.mean(axis=0)) / spreads)


class _Filtered(NamedTuple):
    """The columns of the regressions, all divided by one denominator."""

    output: np.ndarray  # unfiltered
    past: np.ndarray  # the output, from 0 to as many steps ago as there are poles
    inputs: np.ndarray  # rows × inputs × steps ago
    free: np.ndarray  # an offset, and each run's transients

    @classmethod
    def of(cls, grids: list[_Grid], denominator: np.ndarray, order: int, longest: int) -> Self:
        from scipy.signal import lfilter  # It takes half a second, which a typed fit must not pay.

        def earlier(signal: np.ndarray, rows: int, most: int) -> np.ndarray:
            """Its last rows, filtered, and from 0 to `most` steps ago along a last axis."""
            padded = np.pad(signal, [(most, 0)] + [(0, 0)] * (signal.ndim - 1))
            filtered = lfilter([1.0], denominator, padded, axis=0)
            return sliding_window_view(filtered, most + 1, axis=0)[-rows:, ..., ::-1]

        sizes = [len(grid.output) for grid in grids]
        past = [earlier(grid.output, len(grid.output), order) for grid in grids]
        inputs = [earlier(grid.inputs, len(grid.output), longest + order) for grid in grids]
        transients = block_diag(*(earlier(np.eye(1, rows)[0], rows, order - 1) for rows in sizes))
        offset = np.concatenate([earlier(np.ones(rows), rows, 0) for rows in sizes])
        output = np.concatenate([grid.output for grid in grids])
        return cls(output, np.vstack(past), np.vstack(inputs), np.hstack([offset, transients]))

    def _numerators(self, lags: Lags, without: int | None = None) -> np.ndarray:
        width = self.past.shape[1]
        own = (
            self.inputs[:, at, lag : lag + width] for at, lag in enumerate(lags) if at != without
        )
        return np.hstack([self.free, *own])

    def free_run_error(self, lags: Lags) -> float:
        columns = self._numerators(lags)
        return float(np.mean((self.output - columns @ _solved(columns, self.output)) ** 2))

    def denominator(self, lags: Lags) -> np.ndarray:
        """The next one, with any unstable root mirrored."""
        columns = np.hstack([-self.past[:, 1:], self._numerators(lags)])
        roots = np.roots(np.r_[1.0, _solved(columns, self.past[:, 0])[: self.past.shape[1] - 1]])
        roots[np.abs(roots) > 1] = 1 / roots[np.abs(roots) > 1].conj()
        return np.asarray(np.poly(roots).real)

    def best_lags(self, lags: Lags, keeps_poles: bool = False) -> Lags:
        """Each input's in turn, with the others as they are."""
        windows = sliding_window_view(np.arange(self.inputs.shape[2]), self.past.shape[1])
        target, poles = (self.output, []) if keeps_poles else (self.past[:, 0], [self.past[:, 1:]])
        for at in range(len(lags)):
            basis = np.linalg.qr(np.hstack([*poles, self._numerators(lags, at)]))[0]
            table = np.column_stack([self.inputs[:, at], target])
            table -= basis @ (basis.T @ table)
            gram = table.T @ table
            inverses = np.linalg.pinv(gram[windows[:, :, None], windows[:, None, :]], 1e-13, True)
            moments = gram[windows, -1]
            left = gram[-1, -1] - np.einsum("wi,wij,wj->w", moments, inverses, moments)
            best = int(np.argmin(np.abs(left) * (1 + np.arange(len(left))) ** _DELAY_POWER))
            lags = (*lags[:at], best, *lags[at + 1 :])
        return lags


def _solved(columns: np.ndarray, target: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(columns, axis=0) + 1e-300
    return np.asarray(np.linalg.lstsq(columns / lengths, target, rcond=1e-12)[0] / lengths)
