"""What a system remembers of the measurements that it was fitted to."""

from collections.abc import Mapping
from dataclasses import dataclass, field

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
    r2: tuple[float, ...]  # by variable; NaN for one that was not measured
    rmse: tuple[float, ...]
    scatters: tuple[Scatter, ...]
    lows: tuple[float, ...]  # of each state, and then of each input
    highs: tuple[float, ...]
    means: tuple[float, ...]
    state_root: np.ndarray  # of the covariance of the states along the fitted solution
    first_times: tuple[float, ...]  # of each run's start
    stopped_by: str
    held: tuple[bool, ...] = ()  # whether each input kept its value until the next row, if known
    excluded: tuple[int, ...] = ()  # the lines of its file that the user has left out
    # By measured variable, the error of free runs on stretches that were left out of the fit: this
    # system's, and the best linear model's. Only a search of a driven system has them.
    validation: Mapping[str, tuple[float, float]] = field(default_factory=dict)

    @property
    def sizes(self) -> np.ndarray:
        """Typical of each state."""
        sizes = np.maximum(np.abs(self.lows), np.abs(self.highs))[: len(self.state_root)]
        return np.where(sizes > 0, sizes, 1.0)


@dataclass(frozen=True)
class FittedRuns:
    """The measurements beside the solution, for a report. A saved system holds none."""

    series: Series
    path: np.ndarray
    is_cut_short: bool

    @classmethod
    def of(cls, series: Series, path: np.ndarray, stride: int) -> "FittedRuns":
        """The start of the first runs, with one row in each `stride`."""
        runs = list(series.runs)[:_MOST_TRACED_RUNS]
        pieces = [np.arange(run.start, run.stop, stride)[:_MOST_TRACED_ROWS] for run in runs]
        rows = np.concatenate(pieces)
        is_cut_short = len(rows) * stride < len(series.times)
        return cls(series.take(pieces), path[rows], is_cut_short)
