"""Measuring a delay by switching between two points, where the landscape's shape plays no part."""

import math
from dataclasses import dataclass, field

import numpy as np

from paratope.tracking.immune.delay.response import DEAD_TIMES, Delay, lagged
from paratope.tracking.immune.readings import RIDGE
from paratope.tracking.strategy import Observation

# Where each trial goes. Long stays show a lag, and short ones a dead time. The first are at home
# so that earlier trials die away.
PATTERN = "000000" + "1111110000010110011100000000"
UNSETTLED = 6
LAGS = np.arange(0.2, 0.89, 0.02).round(2).tolist()
# Falls in −2 ln(likelihood): for each part that a delay has, and for a test to show anything.
PRICE, CONCLUSIVE = 12.0, 20.0
EXPLAINED = 0.7  # The least share of the readings' variance that a delay must account for.


@dataclass
class StepTest:
    home: np.ndarray
    away: np.ndarray
    asked: int = 0
    rows: list[Observation] = field(default_factory=list)

    @property
    def is_over(self) -> bool:
        return self.asked >= len(PATTERN)

    def ask(self) -> np.ndarray:
        self.asked += 1
        return self.away if PATTERN[self.asked - 1 : self.asked] == "1" else self.home

    def verdict(self) -> Delay | None:
        """The simplest delay that explains the readings, or None if they hardly respond."""
        way = self.away - self.home
        shares = np.array([[(row.point - self.home) @ way / (way @ way)] for row in self.rows])
        losses = np.array([row.loss for row in self.rows])
        read = (losses < math.inf) & (np.arange(losses.size) >= UNSETTLED)
        if read.sum() < len(PATTERN) / 2 or not np.ptp(losses[read]):
            return None
        values = (losses[read] - losses[read].mean()) / np.ptp(losses[read])
        time = np.linspace(0, 1, losses.size)[:, None]
        baseline = np.hstack([time**0, time, *[[row.context for row in self.rows]]])

        def misfit(delay: Delay | None) -> float:
            features = baseline
            if delay is not None:  # The landscape along the way is taken for a parabola.
                felt = delay.felt(shares)
                features = np.hstack([baseline, lagged(felt ** [1, 2], delay.meter_lag)])
            features = features[read]
            gram = features.T @ features + RIDGE * np.eye(len(features.T))
            errors = values - features @ np.linalg.solve(gram, values @ features)
            return math.log(errors @ errors + 1e-6)

        def cost(delay: Delay) -> float:
            # Between two points, a lag of the knobs can mimic one of the meter, but not in reverse.
            parts = sum(map(bool, delay)) + bool(delay.knob_lag) / 2
            return values.size * misfit(delay) + PRICE * parts

        lags = [(0.0, 0.0), *((lag, 0.0) for lag in LAGS), *((0.0, lag) for lag in LAGS)]
        best = min((Delay(dead_time, *lag) for dead_time in DEAD_TIMES for lag in lags), key=cost)
        gain = misfit(None) - misfit(best)
        return best if gain > max(CONCLUSIVE / values.size, -math.log(1 - EXPLAINED)) else None
