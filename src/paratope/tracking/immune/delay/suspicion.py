"""When to suspect a delay: the start fails to read as it did, or the history fits one better."""

import math
from dataclasses import dataclass, field

import numpy as np

from paratope.tracking.immune.cube import distance
from paratope.tracking.immune.readings import RIDGE
from paratope.tracking.lags import Delay
from paratope.tracking.strategy import Observation

RETURNS, OPENING = 2, 60  # Returns to the start, and the readings within which they are made.
CLEAR, LINGERING = 10.0, 0.25  # A response, in the start's scatter; and the share that may remain.
STEADY = 0.2  # Of that scatter: readings that bend less lie on a trend, which will go on.
TRIAL_DEAD_TIMES, TRIAL_LAGS = range(7), (0.45, 0.8, 0.93)
FEWEST, MOST = 14, 160  # Readings.
SURE = 3.5  # Standard errors.
# Falls in the logarithm of a typical error: against the present delay, and against no fit at all.
WORTHWHILE, SOUND = 0.2, 0.35
WILD = 2.0  # Times the usual change.


@dataclass
class ReturnCheck:
    """After the first clear response the start is read again. With no delay it reads as before."""

    start: np.ndarray
    reach: float  # From further away, the walk back is too long.
    levels: list[float] = field(default_factory=list)  # Its readings before any other trial.
    told: int = 0
    returns: int = RETURNS
    response: float = 0.0  # The last one, while a return is due.
    farthest: np.ndarray | None = None

    @property
    def is_over(self) -> bool:
        return not self.returns or self.told > OPENING

    def suspects(self, observation: Observation) -> bool:
        self.told += 1
        response, self.response = self.response, 0.0
        apart = distance(observation.point, self.start)
        if apart > self.reach:
            self.returns = 0
        if apart > (1e-14 if self.farthest is None else distance(self.farthest, self.start)):
            self.farthest = observation.point
        if self.farthest is None and observation.loss < math.inf:
            self.levels.append(observation.loss)
        elif len(self.levels) > 1 and observation.loss < math.inf:
            scatter = float(np.ptp(self.levels)) + 1e-11 * abs(self.levels[-1])
            off = abs(observation.loss - float(np.mean(self.levels)))
            if response and apart <= 1e-14:
                self.returns -= 1
                is_drifting = np.abs(np.diff(self.levels, 2)).sum() < STEADY * scatter
                return off > LINGERING * response + scatter * (self.told / 2 if is_drifting else 1)
            self.response = off if off > CLEAR * scatter else 0.0
        return False


def likelier_delay(rows: list[Observation], present: Delay) -> Delay | None:
    """One under which a quadratic in the trials predicts the readings clearly better."""
    trials = [row for row in rows if row.is_trial][-MOST:]
    read = np.array([row.loss < math.inf for row in trials])
    if not trials or (read[1:] & read[:-1]).sum() < FEWEST + trials[0].point.size:
        return None
    fits = _Fits(np.array([row.point for row in trials]), np.array([row.loss for row in trials]))
    lagging = [Delay(present.dead_time, lag) for lag in TRIAL_LAGS]
    best = min([*map(Delay, TRIAL_DEAD_TIMES), *lagging], key=fits.score)
    is_sound = fits.is_better(best, None, SOUND)
    return best if is_sound and fits.is_better(best, present, WORTHWHILE) else None


class _Fits:
    """Regressions of the readings' differences, which a wandering baseline leaves alone."""

    def __init__(self, points: np.ndarray, losses: np.ndarray) -> None:
        self.points, failed = points, losses == math.inf
        self.read = ~(failed[1:] | failed[:-1])
        changes = np.diff(np.where(failed, 0.0, losses))[self.read]
        self.changes = changes / (
            float(np.quantile(np.abs(changes), 0.6)) or np.abs(changes).max() or 1.0
        )
        # A few large changes, where no quadratic fits, must not outweigh the rest.
        self.weights = 1 / np.maximum(1.0, np.abs(self.changes) / WILD)
        self._errors: dict[Delay | None, np.ndarray] = {}

    def score(self, delay: Delay) -> float:
        return float(self._log_errors(delay).mean())

    def is_better(self, delay: Delay, other: Delay | None, by: float) -> bool:
        """Than the `other`, or with None than taking the readings for noise."""
        gains = self._log_errors(other) - self._log_errors(delay)
        return bool(gains.mean() > max(by, SURE * gains.std() / math.sqrt(gains.size)))

    def _log_errors(self, delay: Delay | None) -> np.ndarray:
        """Of each reading when it is left out, softened so that no lucky hit counts for much."""
        if delay not in self._errors:
            errors = np.abs(self.changes - np.median(self.changes))
            if delay is not None:
                features = np.diff(self._features(delay), axis=0)[self.read]
                errors = self._left_out(features, self.weights)
                errors = self._left_out(features, 1 / (errors + 2 * np.median(errors) + 1e-9))
            self._errors[delay] = np.log(errors + 0.5 * np.median(errors) + 1e-6)
        return self._errors[delay]

    def _left_out(self, features: np.ndarray, weights: np.ndarray) -> np.ndarray:
        features, changes = features * weights[:, None], self.changes * weights
        features /= np.sqrt((features * features).sum(axis=0)) + 1e-300
        solver = features @ np.linalg.inv(features.T @ features + RIDGE * np.eye(len(features.T)))
        leverage = np.minimum((solver * features).sum(axis=1), 0.99)
        return np.abs(changes - solver @ (changes @ features)) / (1 - leverage) / weights

    def _features(self, delay: Delay) -> np.ndarray:
        count, size = self.points.shape
        knobs = delay._replace(
            meter_lag=0.0, second_lag=delay.second_lag if delay.knob_lag else 0.0
        )
        meter = delay._replace(dead_time=0) if delay.meter_lag else Delay()
        z = knobs.applied(self.points) - np.median(self.points, axis=0)
        squares = (z * z).sum(axis=1, keepdims=True)
        squares /= np.sort(squares, axis=None)[count * 7 // 10] or 1.0
        time, room = np.linspace(-1, 1, count)[:, None], self.read.sum() / 3
        kinds = [z, np.log1p(squares)]
        if room > 2 * size + 1:
            kinds.append(z * z)
        if room > 3 * size + size * (size - 1) / 2:
            first, second = np.triu_indices(size, 1)
            kinds += [z[:, first] * z[:, second], z * time]
        return np.hstack([meter.applied(np.hstack(kinds)), time])
