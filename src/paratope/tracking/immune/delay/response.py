"""How the delays of the value and of each constraint are undone."""

import math
from dataclasses import dataclass, field

import numpy as np

from paratope.tracking.lags import IMMEDIATE, Delay, Paths, felt
from paratope.tracking.strategy import NO_TICKET, Observation, Transit

DWELL_SHARE = 0.4  # Of the longest delay: how long each trial is repeated.
TIMING_ERROR = 1.15  # The factor by which the length of a delay may be off.
MEMORY = 8  # Times that delay: earlier trials have died away.


@dataclass
class Response:
    """It turns the readings of a plant that lags into those of one that does not.

    Each trial is repeated for a `dwell`, which gives one corrected reading. A constraint is paired
    with the setting that it has felt by then. So is the value if the knobs lag; if its meter does,
    the value is extrapolated to its steady state.
    """

    paths: list[Paths]  # To the value, and then to each constraint.
    unknown: list[int] = field(default_factory=list)  # The quantities whose paths are in doubt.
    direct: np.ndarray | None = None  # The gradient of a part of the loss that does not lag.
    tickets: list[int] = field(default_factory=list)  # Of the trials within the dead time.
    waited: int = 0  # Readings since the last corrected one,
    repeats: int = 0  # and how many of them in a row were of one point.

    @property
    def delay(self) -> Delay:
        """The value's."""
        return self.paths[0][0]

    @property
    def is_immediate(self) -> bool:
        return self.paths.count(IMMEDIATE) == len(self.paths)

    @property
    def length(self) -> float:
        """Of the longest delay."""
        return max(delay.length for paths in self.paths for delay in paths)

    @property
    def dwell(self) -> int:
        return 1 if self.is_immediate else max(round(DWELL_SHARE * self.length), 1)

    @staticmethod
    def remembered(rows: list[Observation], length: float) -> list[Observation]:
        """The trials among the rows that have not yet died away, under a delay of this length."""
        return [row for row in rows[-int(MEMORY * length) - 4 :] if row.is_trial]

    def correct(
        self, ticket: int, observation: Observation, rows: list[Observation]
    ) -> tuple[int, Observation] | None:
        """The last of the `rows` corrected, and the ticket that it is of. None within a dwell."""
        if self.is_immediate or not observation.is_trial:
            return ticket, observation
        dead_time = self.delay.dead_time
        ticket, *self.tickets = ([NO_TICKET] * dead_time + [*self.tickets, ticket])[
            -1 - dead_time :
        ]
        trials = self.remembered(rows, self.length)
        late = trials[-dead_time - 2 :][:2]
        is_repeat = len(late) == 2 and (late[0].point == late[1].point).all()
        self.waited, self.repeats = self.waited + 1, self.repeats + 1 if is_repeat else 1
        if ticket == NO_TICKET and self.repeats < self.dwell and self.waited < 2 * self.dwell:
            return None
        self.waited = self.repeats = 0
        corrected = self._corrected(*series(trials))
        return (ticket, corrected) if corrected else None

    def replay(self, rows: list[Observation]) -> list[Observation]:
        """The rows corrected, one for each dwell. Those from outside are of a plant at rest."""
        if self.is_immediate or not (trials := [row for row in rows if row.is_trial]):
            return rows
        places, readings, size = series(trials)
        ends = range(len(trials), self.delay.dead_time, -self.dwell)[::-1]
        found = (self._corrected(places[:end], readings[:end], size) for end in ends)
        return [row for row in rows if not row.is_trial] + [row for row in found if row]

    def _corrected(self, places: np.ndarray, readings: np.ndarray, size: int) -> Observation | None:
        dwell, delay = self.dwell, self.delay
        late = Delay(delay.dead_time).applied(places)
        reached = delay.applied(places) if delay.knob_lag else late
        direct = np.zeros(size) if self.direct is None else self.direct
        lagging = readings[:, 0] - places[:, :size] @ direct
        found = _at_rest(lagging, reached, delay.poles if delay.meter_lag else (), dwell)
        if found is None and np.isfinite(readings[-1, 0]):
            return None
        loss, place = found or (math.inf, reached[-1])
        loss += float(place[:size] @ direct)
        measured = np.full(len(self.paths) - 1, math.nan)
        offsets, errors = np.zeros((2, measured.size, place.size))
        for index, paths in enumerate(self.paths[1:]):
            later = tuple(each.stretched(TIMING_ERROR) for each in paths)
            both = np.hstack([felt(paths, places), felt(later, places)])
            if found := _at_rest(readings[:, 1 + index], both, (), dwell):
                measured[index], (here, there) = found[0], np.split(found[1], 2)
                offsets[index], errors[index] = here - place, np.abs(there - here)
        transit = Transit(late[-1, :size], offsets, errors)
        return Observation(place[:size], loss, measured, place[size:], transit=transit)


def series(trials: list[Observation]) -> tuple[np.ndarray, np.ndarray, int]:
    """Rows of the point and the context; rows of the loss and the constraints; the point's size."""
    points, contexts, losses, measured = (
        np.array([getattr(row, name) for row in trials])
        for name in ("point", "context", "loss", "measured")
    )
    return np.hstack([points, contexts]), np.column_stack([losses, measured]), points.shape[1]


def _at_rest(
    readings: np.ndarray, places: np.ndarray, poles: tuple[float, ...], count: int
) -> tuple[float, np.ndarray] | None:
    """The level that the last `count` readings lead to through these poles, and at which place.

    The inverse filter gives one estimate a reading, and generalised least squares their mean.
    """
    taps = np.ones(1)
    for pole in filter(None, poles):
        taps = np.convolve(taps, [-pole, 1]) / (1 - pole)
    count = min(count, len(readings) - taps.size + 1)
    if count < 1:
        return None
    readings = readings[1 - count - taps.size :]
    inverse = np.sum([tap * np.eye(count, readings.size, k) for k, tap in enumerate(taps)], axis=0)
    is_read = np.isfinite(readings)
    if not (usable := (inverse[:, ~is_read] == 0).all(axis=1)).any():
        return None
    inverse, places = inverse[usable][:, is_read], places[-count:][usable]
    weights = np.linalg.solve(inverse @ inverse.T, np.ones(len(inverse)))
    weights /= weights.sum()
    level = float(weights @ inverse @ readings[is_read])
    return level, places[-1] + weights @ (places - places[-1])
