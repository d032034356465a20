"""A second opinion where targets come late: a plane through the inputs' past and the last readings.

A short formula cannot hold the many small effects that tell where a real plant is heading. The
plane can, and gets the share of the prediction that would lately have been best.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from paratope.streaming.forgetting import OUTLIER
from paratope.streaming.history import BACKUP, FILLED, OWN, PREDICTION, READING, History
from paratope.streaming.lag_selection import Candidates
from paratope.streaming.lags import Lag
from paratope.streaming.plane import Plane
from paratope.streaming.residuals import noise_of
from paratope.streaming.support import Support

# Dead times and time constants.
_BASIS = ((0, 0.0), (0, 2.0), (3, 2.0), (6, 2.0), (9, 2.0), (13, 3.0), (18, 6.0))
READINGS = 4
MAX_INPUTS = 20
_FEWEST_ROWS = 32
_RIDGE, _READINGS_RIDGE = 30.0, 1e-6  # rows. Differences of readings are small, and say much.
_REWEIGHINGS, _LEAST_RELEVANCE = 2, 1e-3
_SPAN, _SHARE_SPAN = 1000.0, 128  # readings
_PRIOR = 32.0  # readings
_SHARES = np.linspace(0, 1, 11)


@dataclass(frozen=True)
class Backup:
    sources: list[int]  # the inputs
    plane: Plane
    support: Support
    bounds: np.ndarray  # the least and the greatest of each lagged column, in the plane's rows
    share: float
    # A row may bring a reading of its own. What that was expected to be, and how much of the
    # innovation carries over to this row.
    newest: Plane | None = None
    gain: float = 0.0

    @classmethod
    def through(cls, candidates: Candidates, noise: float) -> Self | None:
        """`noise` is that of the formula. None if the rows are too few, or the inputs too many."""
        history, rows, sources = candidates.history, candidates.rows, list(candidates.sources)
        if len(rows) < _FEWEST_ROWS or not 0 < len(sources) <= MAX_INPUTS:
            return None
        lags, readings = _lags(sources), _readings(history, rows.numbers - candidates.delay - 1)
        inputs = np.c_[candidates.values(lags).T, readings]
        if not np.isfinite(inputs).all():
            return None
        fading = np.exp(-np.arange(len(rows))[::-1] / _SPAN)
        ridge = np.repeat([_RIDGE, _READINGS_RIDGE], [len(lags), READINGS])
        plane = Plane.fitted(inputs, rows.target, fading, ridge)
        for _ in range(_REWEIGHINGS):
            ridge[: len(lags)] = _RIDGE / _relevance(plane, inputs)
            plane = Plane.fitted(inputs, rows.target, fading, ridge)
        support = Support.of(inputs[-2 * _SHARE_SPAN :], [*range(inputs.shape[1])], math.inf)
        bounds = np.array([inputs.min(axis=0), inputs.max(axis=0)])[:, : len(lags)]
        backup = cls(sources, plane, support, bounds, _share(history, noise))

        places = rows.numbers - history.first
        errors = rows.target - history.table[places, PREDICTION]
        newest = history.table[:, READING].take(places - candidates.delay, mode="clip")
        if (kept := np.isfinite(newest + errors)).sum() < max(_FEWEST_ROWS, len(rows) / 2):
            return backup
        expected = Plane.fitted(inputs[kept], newest[kept], fading[kept], ridge)
        innovations = _clipped(newest[kept] - expected(inputs[kept]), rows.rounding)
        errors = _clipped(errors[kept], rows.rounding)
        gain = float(errors @ innovations / max(innovations @ innovations, 1e-300))
        return replace(backup, newest=expected, gain=gain)

    def blend(
        self, own: float, history: History, number: int, inputs: np.ndarray, delay: int
    ) -> tuple[float, float]:
        """The prediction for a row, given the formula's `own`; and the plane's alone."""
        lagged = [history.value(lag, number, inputs) for lag in _lags(self.sources)]
        readings = _readings(history, np.array([number - delay - 1]))
        row = np.append(np.clip(lagged, *self.bounds), readings)
        value = float(self.plane(row))
        correction = self.share * (value - own)
        if self.newest and history.first <= number - delay and number <= history.last:
            record = history.row(number - delay)
            if record[FILLED] == record[READING]:  # It has come, and is no lone outlier.
                correction += self.gain * float(record[READING] - self.newest(row))
        blended = own + self.support.limited(correction, np.append(lagged, readings))
        return blended if math.isfinite(blended) else own, value


def _clipped(errors: np.ndarray, rounding: float) -> np.ndarray:
    limit = OUTLIER * noise_of(errors, rounding)
    return np.clip(errors, -limit, limit)


def _relevance(plane: Plane, inputs: np.ndarray) -> np.ndarray:
    """For each lagged column, how much its input matters, over the mean of all inputs."""
    effects = (plane.slopes * inputs.std(axis=0))[:-READINGS].reshape(-1, len(_BASIS))
    squares = np.mean(effects**2, axis=1)
    return np.repeat(squares / max(squares.mean(), 1e-300) + _LEAST_RELEVANCE, len(_BASIS))


def _lags(sources: list[int]) -> list[Lag]:
    return [Lag(source, *each) for source in sources for each in _BASIS]


def _readings(history: History, numbers: np.ndarray) -> np.ndarray:
    """For each of these rows, the last readings up to it."""
    read = np.flatnonzero(np.isfinite(history.table[: history.count, READING]))
    if not len(read):
        return np.full((len(numbers), READINGS), np.nan)
    latest = read.searchsorted(numbers - history.first, "right") - 1
    return history.table[read.take(latest[:, None] - np.arange(READINGS), mode="clip"), FILLED]


def _share(history: History, noise: float) -> float:
    """That with the least absolute error on the latest readings. While the formula is new and
    those are few, it leans to the inverse of the variances; `noise` is the formula's.
    """
    table = history.table[: history.count, [READING, BACKUP, OWN]]
    table = table[np.isfinite(table[:, :2]).all(axis=1)][-4 * _SHARE_SPAN :]
    if not len(table):
        return 0.0
    backup_noise = noise_of((table[:, 0] - table[:, 1])[-_SHARE_SPAN:], 1e-150)
    prior = (noise / math.hypot(noise, backup_noise)) ** 2
    readings, values, own = table[np.isfinite(table[:, 2])].T
    errors = np.abs(readings - own - _SHARES[:, None] * (values - own))
    fading = np.exp(-np.arange(len(own))[::-1] / _SHARE_SPAN)
    best = _SHARES[(errors @ fading).argmin()]
    return float(np.average([best, prior], weights=[fading.sum(), _PRIOR]))
