"""A dead time, and a first-order lag of the meter or of the knobs, and how they are undone."""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from paratope.tracking.strategy import NO_TICKET, Observation

DEAD_TIMES = range(7)


class Delay(NamedTuple):
    """A lag is the share of the last state that each reading keeps."""

    dead_time: int = 0
    meter_lag: float = 0.0
    knob_lag: float = 0.0

    def felt(self, points: np.ndarray) -> np.ndarray:
        """Where the knobs really stood for each reading, if these points were tried in a row."""
        late = points[np.maximum(np.arange(len(points)) - self.dead_time, 0)]
        return lagged(late, self.knob_lag)


@dataclass
class Response:
    """It pairs each reading with the trial that it is really of, and undoes a lag."""

    delay: Delay = field(default_factory=Delay)
    unread: list[tuple[int, np.ndarray]] = field(default_factory=list)  # Tickets and points.
    last: Observation | None = None  # The last reading, at where the knobs then really stood.

    def correct(self, ticket: int, observation: Observation) -> tuple[int, Observation] | None:
        """None for the readings that come before that of the first trial."""
        dead_time, meter_lag, knob_lag = self.delay
        if not (observation.is_trial and (dead_time or meter_lag or knob_lag)):
            return ticket, observation
        self.unread.append((ticket, observation.point))
        if len(self.unread) <= dead_time:
            return None
        (ticket, point), last = self.unread.pop(0), self.last
        if last is not None and knob_lag:
            point = point + knob_lag * (last.point - point)
        loss, rest = observation.loss, (observation.measured, observation.context)
        self.last = Observation(point, loss, *rest)
        if not meter_lag or loss == math.inf:
            return ticket, self.last
        if last is None or last.loss == math.inf:
            return None
        return ticket, replace(self.last, loss=(loss - meter_lag * last.loss) / (1 - meter_lag))

    def replay(self, rows: list[Observation]) -> list[Observation]:
        """The rows corrected from the first on, which leaves it ready for the next."""
        self.unread, self.last = [], None
        if not any(self.delay):
            return rows
        return [found[1] for row in rows if (found := self.correct(NO_TICKET, row))]


def lagged(series: np.ndarray, lag: float) -> np.ndarray:
    """Through a first-order lag that was at rest at the first row."""
    if not lag:
        return series
    # Each row is a sum of geometric weights, which doubling the stride adds up in few passes.
    summed, stride = (1 - lag) * (series - series[0]), 1
    while stride < len(series):
        summed[stride:] += lag**stride * summed[:-stride]
        stride *= 2
    return summed + series[0]
