"""What a system remembers of the measurements that it was fitted to."""

from dataclasses import dataclass

import numpy as np

from paratope.dynamics.series import Series
from paratope.dynamics.shooting import Shooting, ShootingFit

_MOST_TRACED_RUNS, _MOST_TRACED_ROWS = 24, 2000


@dataclass(frozen=True)
class FitRecord:
    points: int  # measured values
    outliers: int  # lone wild readings, which were left out
    freedom: int
    rows_per_draw: float
    segments: int  # as many as runs, if one solution follows each run from its start
    is_unbroken: bool  # whether the segments all but meet
    r2: tuple[float, ...]  # by state; NaN for one that was not measured
    rmse: tuple[float, ...]
    noise_floors: tuple[float, ...]  # A measurement's noise is hypot(floor, share × state).
    noise_shares: tuple[float, ...]
    lows: tuple[float, ...]  # of each state, and then of each input
    highs: tuple[float, ...]
    first_times: tuple[float, ...]  # of each run's start
    has_settled: bool
    stopped_by: str

    def noise(self, states: np.ndarray) -> np.ndarray:
        """The standard deviation of a measurement of each, with the states on the last axis."""
        return np.hypot(self.noise_floors, states * self.noise_shares)


@dataclass(frozen=True)
class FittedCourse:
    """The measurements beside the solution, for a report. A saved system holds none."""

    series: Series
    path: np.ndarray
    is_cut_short: bool

    @classmethod
    def of(cls, shooting: Shooting, fit: ShootingFit, stride: int) -> "FittedCourse":
        """The start of the first runs, with every so-manyth row."""
        series = shooting.series
        runs = list(series.runs)[:_MOST_TRACED_RUNS]
        pieces = [np.arange(run.start, run.stop, stride)[:_MOST_TRACED_ROWS] for run in runs]
        rows = np.concatenate(pieces)
        is_cut_short = len(rows) * stride < len(series.times)
        return cls(series.take(pieces), fit.path[rows], is_cut_short)
