"""Which lagged columns explain the target, by stepwise regression."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import correlate1d

from paratope.streaming.history import READING, History, column_of
from paratope.streaming.lags import MAX_DEAD_TIME, MAX_TIME_CONSTANT, Lag, filtered
from paratope.streaming.residuals import complexity_weight, noise_of, small_sample_nats, winsorised
from paratope.streaming.rows import Rows

_TIME_CONSTANTS = (0.0, 1.5, 3.0, 6.0, 12.0, 24.0, 48.0)  # rows
_RATIOS = (0.7, 0.82, 0.93, 1.0, 1.07, 1.2, 1.4)  # by which a time constant is refined
_TARGET_LAGS = 32
_READ = 0.7  # A lag of the target must hit a true reading in this share of the rows.
# Nats to name a term: its column and factor, which of the many lags, and which time constant.
_TERM_NATS, _LAG_NATS, _FILTER_NATS = 6.0, 3.0, 2.0
_FEWEST_ROWS = 16
_PASSES, _ORDER = 4, 3
_WILD = 6.0  # standard deviations
_HINT = 4.2  # standard errors: one of a thousand lags reaches it by chance in 3% of streams
_COLLINEAR = 1e-9  # of a column's variance, left once the chosen ones are accounted for


@dataclass
class Candidates:
    """The lagged columns that some rows could have."""

    history: History
    rows: Rows
    sources: Sequence[int]  # the inputs
    delay: int
    _series: dict[tuple[int, float], np.ndarray] = field(default_factory=dict)

    @cached_property
    def longest(self) -> int:
        return min(MAX_DEAD_TIME, (self.rows.numbers[-1] - self.history.first) // 4)

    @cached_property
    def _places(self) -> np.ndarray:
        return self.rows.numbers - self.history.first

    @cached_property
    def _table(self) -> np.ndarray:
        """The history, with wild values cut down to size."""
        table = self.history.table[: self.history.count].copy()
        for source in (None, *self.sources):
            values = table[:, column_of(Lag(source, 0))]
            if len(known := values[np.isfinite(values)]):
                low, high = np.quantile(known, [0.02, 0.98])
                np.clip(values, 2 * low - high, 2 * high - low, out=values)
        return table

    def series(self, lag: Lag) -> np.ndarray:
        """The filtered column for all of the history, with its mean where it is unknown."""
        if (key := (column_of(lag), lag.time_constant)) not in self._series:
            series = filtered(self._table, key[0], 0, len(self._table), lag.time_constant)
            is_known = np.isfinite(series)
            series[~is_known] = series[is_known].mean() if is_known.any() else 0.0
            self._series[key] = series
        return self._series[key]

    def values(self, lags: Sequence[Lag]) -> np.ndarray:
        """A row for each lag, and a column for each of the rows."""
        return np.array(
            [self.series(lag).take(self._places - lag.rows, mode="clip") for lag in lags]
        )

    def present(self) -> list[Lag]:
        return [Lag(source, 0) for source in self.sources]

    def of_inputs(self) -> list[Lag]:
        """A coarse grid: the smoother a column, the more alike are its neighbouring dead times."""
        return [
            Lag(source, rows, time_constant)
            for source, time_constant in product(self.sources, _TIME_CONSTANTS)
            if time_constant <= self.longest
            for rows in range(0, self.longest + 1, math.ceil(time_constant / 2) or 1)
        ]

    def of_target(self) -> list[Lag]:
        is_read = np.isfinite(self.history.table[: self.history.count, READING])
        lags = self.delay + 1 + np.arange(min(_TARGET_LAGS, self.longest))
        return [
            Lag(None, rows)
            for rows in lags.tolist()
            if is_read.take(self._places - rows, mode="clip").mean() > _READ
        ]

    def around(self, lag: Lag) -> Iterable[Lag]:
        if lag.time_constant:
            reach = min(math.ceil(lag.time_constant / 2), 4)
            for ratio, shift in product(_RATIOS, range(-reach, reach + 1)):
                time_constant = float(f"{lag.time_constant * ratio:.2g}")
                if 0 <= lag.rows + shift <= self.longest and time_constant <= MAX_TIME_CONSTANT:
                    yield replace(lag, rows=lag.rows + shift, time_constant=time_constant)

    def nats(self, lag: Lag) -> float:
        """To name its term. The shorter a dead time, the likelier it is."""
        if lag.source is None:
            return _TERM_NATS + 2 * math.log(lag.rows - self.delay)
        if not (lag.rows or lag.time_constant):
            return _TERM_NATS
        nats = _TERM_NATS + _LAG_NATS + math.log1p(lag.rows)
        return nats + _FILTER_NATS if lag.time_constant else nats

    def hint_at(self, errors: np.ndarray) -> bool:
        """Whether the errors correlate with any earlier value or change: a quick first test."""
        if (noise := self.rows.noise(errors)) <= self.rows.rounding:
            return False
        sizes, by_row = winsorised(errors, noise), np.zeros(self.history.count)
        by_row[self._places] = sizes - sizes.mean()
        for source in (None, *self.sources):
            series = self.series(Lag(source, 0))
            for values in (series - series.mean(), np.diff(series, prepend=series[0])):
                padded = np.pad(values[:-1], (self.longest, 0))
                bar = _HINT * values.std() * math.sqrt(sizes @ sizes)
                if np.abs(np.correlate(padded, by_row)).max() > bar:
                    return True
        return False


def select(
    candidates: Candidates,
    lags: list[Lag],
    most: int,
    *,
    whitens: bool = False,
    is_final: bool = False,
    given: np.ndarray | None = None,
) -> list[Lag]:
    """Up to `most` of the lags, or of others near them unless the list `is_final`.

    If it `whitens`, the regression allows for autocorrelated noise. It always has what is `given`.
    """
    rows = candidates.rows
    low, high = np.quantile(rows.target, [0.1, 0.9])
    is_sound = np.abs(rows.target - np.median(rows.target)) <= 3 * (high - low)
    # The first rows of a stream lack their past.
    is_sound &= rows.numbers >= candidates.history.first + candidates.longest // 2
    fixed = np.array([rows.target] if given is None else [rows.target, given])
    is_sound &= np.isfinite(fixed).all(axis=0)
    fixed = np.where(is_sound, fixed, 0.0)
    chosen: list[Lag] = []
    weight, whitening = 1.0, np.ones(1)
    for turn in range(_PASSES):
        if not lags or _whole_runs(is_sound, _ORDER + 1).sum() < _FEWEST_ROWS:
            return chosen
        columns = np.r_[fixed, candidates.values(lags)]
        start = [*range(1, len(fixed)), *(len(fixed) + lags.index(lag) for lag in chosen)]
        errors = _residuals(columns[0], columns[start], is_sound)
        if whitens:
            whitening = _whitening(errors, is_sound)
        if turn and not is_final:
            innovations = np.convolve(np.where(is_sound, errors, 0.0), whitening, "valid")
            weight = complexity_weight(innovations, noise_of(innovations, rows.rounding))
        nats = weight * np.array([0.0] * len(fixed) + [*map(candidates.nats, lags)])
        places = _stepwise(
            _standardised(columns, is_sound, whitening), nats, start, len(fixed), most
        )
        if places == start and turn:
            break
        chosen = [lags[place - len(fixed)] for place in places if place >= len(fixed)]
        errors = _residuals(columns[0], columns[places], is_sound)
        is_sound &= np.abs(errors) <= _WILD * rows.noise(errors)
        if not is_final:
            nearby = (each for lag in chosen for each in candidates.around(lag))
            lags = list(dict.fromkeys([*lags, *nearby]))
    return chosen


def _whitening(errors: np.ndarray, is_sound: np.ndarray) -> np.ndarray:
    """The filter that makes these errors white, by an autoregression."""
    runs = sliding_window_view(errors, _ORDER + 1)[_whole_runs(is_sound, _ORDER + 1), ::-1]
    weights = np.linalg.lstsq(runs[:, 1:], runs[:, 0], rcond=None)[0]
    return np.append(1.0, -weights)


def _whole_runs(is_sound: np.ndarray, length: int) -> np.ndarray:
    return np.convolve(is_sound, np.ones(length), "valid") == length


def _standardised(columns: np.ndarray, is_sound: np.ndarray, whitening: np.ndarray) -> np.ndarray:
    """The sound rows, whitened as by Cochrane and Orcutt, with a mean of 0 and a length of 1."""
    if len(whitening) > 1:
        columns = correlate1d(columns, whitening[::-1], origin=-(len(whitening) // 2))
        columns = columns[:, : 1 - len(whitening)]
        is_sound = _whole_runs(is_sound, len(whitening))
    columns = columns.compress(is_sound, axis=1)
    means = columns.sum(axis=1, keepdims=True) / max(columns.shape[1], 1)
    columns -= means
    lengths = np.sqrt(np.einsum("ij,ij->i", columns, columns))[:, None]
    columns /= np.where(lengths > 1e-10 * np.abs(means) + 1e-100, lengths, np.inf)
    return columns


def _residuals(target: np.ndarray, columns: np.ndarray, is_sound: np.ndarray) -> np.ndarray:
    centred = columns.T - columns[:, is_sound].mean(axis=1)
    centred /= np.maximum(centred[is_sound].std(axis=0), 1e-100)
    target = target - target[is_sound].mean()
    return target - centred @ np.linalg.lstsq(centred[is_sound], target[is_sound], rcond=None)[0]


def _stepwise(
    columns: np.ndarray, nats: np.ndarray, start: list[int], fixed: int, most: int
) -> list[int]:
    """The columns that describe the first in the fewest nats, by adding, dropping and swapping.

    Each has a length of 1 or 0. The other `fixed` ones, with which `start` begins, always stay.
    """
    count = columns.shape[1]
    products: dict[int, np.ndarray] = {}

    def with_all(place: int) -> np.ndarray:
        if place not in products:
            products[place] = columns @ columns[place]
        return products[place]

    def described(squares: np.ndarray, terms: int) -> np.ndarray:
        return count / 2 * np.log(np.maximum(squares, 1e-13)) + small_sample_nats(terms, count)

    def moves(kept: list[int]) -> Iterable[tuple[float, list[int]]]:
        """These columns alone, and with the best one more."""
        gram = np.array([with_all(place) for place in kept]).reshape(len(kept), len(columns))
        among = gram[:, kept]
        np.fill_diagonal(among, 1 + _COLLINEAR / 1000)  # also for a column of zeros
        factor = np.linalg.cholesky(among)
        projections = np.linalg.inv(factor) @ gram
        left = 1 - np.einsum("ij,ij->j", projections, projections)
        yield float(described(left[0], len(kept)) + nats[kept].sum()), kept
        if len(kept) < most + fixed - 1:
            covariances = with_all(0) - projections[:, 0] @ projections
            gains = covariances**2 / np.maximum(left, _COLLINEAR)
            totals = described(left[0] - gains, len(kept) + 1) + nats[kept].sum() + nats
            totals[:fixed] = totals[left < _COLLINEAR] = np.inf
            yield float(totals.min()), [*kept, int(totals.argmin())]

    best = next(iter(moves(start)))
    while True:
        chosen = best[1]
        fewer = [[p for p in chosen if p != place] for place in chosen if place >= fixed]
        better = min(move for kept in (chosen, *fewer) for move in moves(kept))
        if better[0] > best[0] - 0.01:
            return chosen
        best = better
