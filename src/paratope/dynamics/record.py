"""What a system remembers of the measurements that it was fitted to."""

from dataclasses import dataclass

import numpy as np

from paratope.dynamics.series import Series
from paratope.likelihood.scatter import Scatter

_MOST_TRACED_RUNS, _MOST_TRACED_ROWS = 24, 2000


@dataclass(frozen=True)
class FitRecord:
    points: int  # measured values
    outliers: int  # lone wild readings, which were left out
    dispersion: float  # how many neighbouring ones share a draw of the noise
    segments: int  # as many as runs, if one solution follows each run from its start
    is_unbroken: bool  # whether the segments all but meet
    r2: tuple[float, ...]  # by state; NaN for one that was not measured
    rmse: tuple[float, ...]
    scatters: tuple[Scatter, ...]
    lows: tuple[float, ...]  # of each state, and then of each input
    highs: tuple[float, ...]
    first_times: tuple[float, ...]  # of each run's start
    stopped_by: str


@dataclass(frozen=True)
class Trace:
    """The measurements beside the solution, for a report. A saved system holds none."""

    series: Series
    path: np.ndarray
    is_cut_short: bool

    @classmethod
    def of(cls, series: Series, path: np.ndarray, stride: int) -> "Trace":
        """The start of the first runs, with every so-manyth row."""
        runs = list(series.runs)[:_MOST_TRACED_RUNS]
        pieces = [np.arange(run.start, run.stop, stride)[:_MOST_TRACED_ROWS] for run in runs]
        rows = np.concatenate(pieces)
        is_cut_short = len(rows) * stride < len(series.times)
        return cls(series.take(pieces), path[rows], is_cut_short)
