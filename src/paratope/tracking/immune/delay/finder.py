"""It turns a suspicion of a delay into a step test, and a test's verdict into the response."""

from dataclasses import dataclass

import numpy as np

from paratope.tracking.immune.cube import distance
from paratope.tracking.immune.delay.response import Response
from paratope.tracking.immune.delay.step_test import StepTest
from paratope.tracking.immune.delay.suspicion import ReturnCheck, likelier_delay
from paratope.tracking.immune.local_model import Lock, Shared
from paratope.tracking.strategy import Observation

LEAST_STEP, STRETCH = 0.01, 2.0  # Of a test: in the cube, and against the probe that it repeats.
RECENT, BAD_SHARE = 24, 0.8  # It repeats the probe at this quantile of so many latest readings.
FIRST_PAUSE, PAUSE_GROWTH = 40, 4  # Readings after a test, and after each that changed nothing.
LONGEST_PAUSE = 1000  # Between two looks at the history.
SAME_LAG = 0.1


@dataclass
class DelayFinder:
    shared: Shared
    check: ReturnCheck | None  # In the first trials from a start.
    test: StepTest | None = None  # While there is one, the model is idle.
    pause: int = FIRST_PAUSE
    next_test: int = 0  # The earliest time for one.

    def ask(self) -> np.ndarray | None:
        """A point of its own, if it needs this trial."""
        if self.test is not None:
            return self.test.ask()
        return self.check.start if self.check and self.check.response else None

    def tell(self, observation: Observation) -> bool:
        """Take in a trial's reading as it came, and say whether the delay has changed."""
        if (test := self.test) is not None:
            test.rows.append(observation)
            return test.is_over and self._conclude(test)
        if (check := self.check) is not None:
            if check.suspects(observation):
                assert check.farthest is not None
                self._begin(check.start, check.farthest, stretch=1.0)
            if self.test or check.is_over:
                self.check = None
        return False

    def review(self, lock: Lock) -> None:
        history, response = self.shared.history, self.shared.response
        if history.time < self.next_test:
            return
        self.next_test = history.time + min(history.time // 2, LONGEST_PAUSE)
        if (delay := likelier_delay(history.rows, response.delay)) is None:
            return
        rows = [row for row in Response(delay).replay(history.rows) if self.shared.is_safe(row)]
        if rows := sorted(rows[-RECENT:], key=lambda row: row.loss):
            self._begin(lock.point, rows[int(BAD_SHARE * len(rows))].point, STRETCH)

    def _begin(self, home: np.ndarray, probe: np.ndarray, stretch: float) -> None:
        cube, home = self.shared.cube, self.shared.cube.snap(home)
        if apart := distance(home, probe):
            length = min(max(stretch * apart, LEAST_STEP), cube.widest_probe)
            away = probe if len(cube.box.measured) else home + (probe - home) * length / apart
            if distance(home, away := cube.snap(away)):
                self.test = StepTest(home, away)

    def _conclude(self, test: StepTest) -> bool:
        response, self.test = self.shared.response, None
        before, delay = response.delay, test.verdict()
        is_new = delay is not None and not np.allclose(delay, before, rtol=0, atol=SAME_LAG)
        self.pause = FIRST_PAUSE if is_new else self.pause * PAUSE_GROWTH
        self.next_test = self.shared.history.time + self.pause
        response.delay = delay or before
        response.replay(test.rows)
        return is_new
