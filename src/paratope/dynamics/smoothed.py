"""What the measurements say before any equation: smooth curves, their rates, and their errors."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.ndimage import uniform_filter1d

from paratope.dynamics.noise import Noise, by_state, scatter_of
from paratope.dynamics.series import Series
from paratope.dynamics.smoothing import smooth
from paratope.likelihood.base import Likelihood

_SEGMENTS_PER_RANGE = 1.0  # for each time that a state goes through its whole range
_LEAST_SEGMENTS, _ROWS_PER_SEGMENT = 6, 5
_WINDOWS_PER_RANGE, _LEAST_WINDOWS = 6, 48
_ONE_WAY = 1.2  # how much longer than the direct way a curve may be, and still go one way
_PEAKS, _PADDING = 3, 16
_TIME_SCALES = 3.0
_END_ERROR = 3.0  # A smooth curve is so much less sure at its ends.


@dataclass(frozen=True)
class Smoothed:
    noise: Noise
    path: np.ndarray  # rows × variables; NaN for a state that is neither measured nor a velocity
    rates: np.ndarray
    errors: np.ndarray  # the noise, or what the rows do not resolve, as a share of `spreads`

    @classmethod
    def of(
        cls, series: Series, positions: Mapping[int, int], likelihoods: tuple[Likelihood, ...]
    ) -> "Smoothed":
        """`positions` gives the state that each velocity belongs to."""
        is_hidden, velocities = series.counts == 0, {x: v for v, x in positions.items()}
        owners = np.where(is_hidden, np.argmax(~is_hidden), np.arange(len(is_hidden)))
        owners[list(positions)] = owners[list(positions.values())]
        spreads = np.nanstd(series.values[:, owners], axis=0)
        noise = Noise(series, likelihoods, spreads.copy(), owners).learned(scatter_of(series))
        rough = scatter_of(series, 6) / spreads
        path = np.tile(np.nanmean(series.values[:, owners], axis=0), (len(series.times), 1))
        rates, errors = np.zeros(path.shape), np.full(path.shape, 1e3)
        path[:, is_hidden] = np.nan
        path[:, [v for v, x in positions.items() if not is_hidden[x]]] = 0.0
        for state, rows in by_state(series):
            run = slice(*series.edges[series.run_of_row[rows[0]] :][:2])
            times, own = series.times[run], series.times[rows]
            path[run, state] = series.values[rows, state].mean()
            if own[0] == own[-1]:
                continue
            curve = smooth(own, series.values[rows, state], noise.profile[rows, state])
            within = times.clip(own[0], own[-1])
            path[run, state], rates[run, state] = curve(within), curve(within, 1)
            local = np.sqrt(uniform_filter1d(rough[rows, state] ** 2, 15).clip(0))
            errors[run, state] = np.interp(times, own, local, left=1e3, right=1e3)
            if (velocity := velocities.get(state)) is not None:
                path[run, velocity], rates[run, velocity] = rates[run, state], curve(within, 2)
        for velocity in positions:
            size = np.sqrt(np.mean(path[:, velocity] ** 2))
            spreads[velocity] = size if size > 0 else spreads[velocity]
        errors = errors[:, owners]
        # An error in one state spoils the others' equations too.
        errors = np.maximum(errors, 0.3 * errors.max(axis=1, keepdims=True))
        errors = np.hypot(errors, 0.5 * np.median(errors, axis=0)) + 1e-10
        return cls(replace(noise, spreads=spreads), path, rates, errors)

    @property
    def series(self) -> Series:
        return self.noise.series

    @property
    def spreads(self) -> np.ndarray:
        return self.noise.spreads

    @property
    def states(self) -> np.ndarray:
        """The path without the outputs."""
        return self.path[:, : len(self.series.names.states)]

    @property
    def is_complete(self) -> bool:
        return not np.isnan(self.path).any()

    @cached_property
    def variation(self) -> np.ndarray:
        return variation_of(np.nan_to_num(self.path), self.series)

    @cached_property
    def noise_share(self) -> float:
        """Of the measured states' variance, on average."""
        is_measured = self.series.counts > 0
        noise = np.nanmean(scatter_of(self.series)[:, is_measured] ** 2, axis=0)
        return float(np.mean(noise / self.spreads[is_measured] ** 2))

    def goes_one_way(self, state: int) -> bool:
        curves = [self.path[run, state] for run in self.series.runs]
        there = sum(abs(curve[-1] - curve[0]) for curve in curves)
        return bool(sum(np.abs(np.diff(curve)).sum() for curve in curves) < _ONE_WAY * there)

    def frequencies(self) -> np.ndarray:
        """The angular ones of the highest peaks in each state's spectrum, over the longest run."""
        run = max(self.series.runs, key=lambda run: run.stop - run.start)
        own = self.series.times[run]
        times, step = np.linspace(own[0], own[-1], len(own), retstep=True)
        found = []
        for rates in self.rates[run][:, self.series.counts > 0].T:
            even = np.interp(times, own, rates - rates.mean()) * np.hanning(len(times))
            power = np.abs(np.fft.rfft(even, _PADDING * len(times)))
            peaks = 1 + np.flatnonzero((power[1:-1] > power[:-2]) & (power[1:-1] > power[2:]))
            found += peaks[np.argsort(-power[peaks])[:_PEAKS]].tolist()
        return 2 * np.pi * np.unique(found) / (_PADDING * len(times) * step)

    def cuts(self) -> np.ndarray:
        """The rows at which segments start: evenly in time, and more where the states move fast."""
        series, cuts = self.series, []
        is_measured = series.has_measurement
        for run in series.runs:
            times, rows = series.times[run], np.flatnonzero(is_measured[run])
            rows = rows[np.unique(times[rows], return_index=True)[1]]
            even = max(_LEAST_SEGMENTS / len(series.names.runs), 2) * (times - times[0])
            way = even / np.ptp(times) + _SEGMENTS_PER_RANGE * np.cumsum(self.variation[run])
            count = max(min(round(way[-1]), len(rows) // _ROWS_PER_SEGMENT), 1)
            inner = np.searchsorted(way[rows], np.arange(1, count) * way[-1] / count)
            cuts.append(
                run.start + np.r_[0, rows[np.unique(inner[(inner > 1) & (inner < len(rows) - 2)])]]
            )
        return np.concatenate(cuts)

    @cached_property
    def windows(self) -> tuple[sparse.csr_matrix, np.ndarray, np.ndarray]:
        """The weak form's test functions as windows × rows, with each one's run and errors.

        Each is a triangle over measured rows, so none reaches where there are none.
        """
        series, blocks, runs, errors = self.series, [], [], []
        is_measured = series.has_measurement
        wanted = _LEAST_WINDOWS + _WINDOWS_PER_RANGE * self.variation.sum()
        # A wider window averages a rate's noise away, but not that of the states within its terms.
        longest = _TIME_SCALES / (np.abs(self.rates) / self.spreads).max(initial=1e-300)
        for number, run in enumerate(series.runs):
            rows = np.flatnonzero(is_measured[run])
            share = len(rows) / is_measured.sum()
            rows = rows[np.unique(series.times[run][rows], return_index=True)[1]]
            count = min(max(round(wanted * share), 6), len(rows))
            places = np.linspace(0, count - 1, len(rows))
            lapses = np.gradient(series.times[run][rows])
            weights = np.zeros((count, run.stop - run.start))
            weights[:, rows] = (1 - np.abs(places - np.arange(count)[:, None])).clip(0)
            weights[:, rows] *= np.minimum(lapses, 4 * np.median(lapses))
            weights /= (widths := weights.sum(axis=1, keepdims=True))
            widths[[0, -1]] *= 2 / _END_ERROR
            widths = np.minimum(widths, longest)
            blocks.append(sparse.csr_matrix(weights))
            runs += [number] * count
            errors.append(weights @ self.errors[run] * self.spreads / widths)
        return sparse.block_diag(blocks, format="csr"), np.array(runs), np.concatenate(errors)


def variation_of(path: np.ndarray, series: Series) -> np.ndarray:
    """How far a path's columns move into each row of a run, at most, as a share of their ranges."""
    moves = np.abs(np.diff(path, axis=0, prepend=path[:1])) / (np.ptp(path, axis=0) + 1e-300)
    moves[series.edges[:-1]] = 0.0
    return moves.max(axis=1)
