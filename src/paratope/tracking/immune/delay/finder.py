"""When to run a step test, and how its verdict and later readings set the delays."""

import math
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple, Self

import numpy as np

from paratope.tracking.immune.archive import SAME_POINT
from paratope.tracking.immune.cube import distance
from paratope.tracking.immune.delay.identification import DEAD_TIMES, PRICE, WHITE, DelayRegression
from paratope.tracking.immune.delay.response import Response, series
from paratope.tracking.immune.delay.step_test import AT_REST, FIRST_STEP, RESPONDS, StepTest
from paratope.tracking.immune.delay.suspicion import ReturnCheck, likelier_delay
from paratope.tracking.immune.local_model import Lock, Shared
from paratope.tracking.immune.readings import CAPACITY
from paratope.tracking.lags import IMMEDIATE, Paths
from paratope.tracking.strategy import Observation

LEAST_STEP, STRETCH = 0.01, 2.0  # Of a test: in the cube, and against the probe that it repeats.
RECENT, BAD_SHARE = 24, 0.8  # Among the RECENT readings, it repeats the probe at this quantile.
FIRST_PAUSE, PAUSE_GROWTH = 40, 4  # Readings after a test, and after each that changed nothing.
LONGEST_PAUSE = 1000  # Between two looks at the history.
SAME_LAG = 0.1
# Of the readings so far, how many pass between two refits; and in the first climb,
# or while a delay is in doubt.
REFIT_SHARE, HASTY_REFIT_SHARE = 0.25, 0.06
MOST_CAPACITIES = 3  # Under a long delay the history grows by up to this factor.
MISLEADING = 1.5  # A model is made anew if a delay's length was wrong by this factor.


class Restart(NamedTuple):
    """The model has been misled. A new one begins here, with probes this wide."""

    centre: np.ndarray | None = None  # None for the start.
    radius: float = 0.0


@dataclass
class DelayFinder:
    shared: Shared
    check: ReturnCheck | None = None  # In the first trials from a start.
    test: StepTest | None = None  # While there is one, the model is idle.
    pause: int = FIRST_PAUSE
    next_test: int = 0  # The earliest time for one.
    next_refit: int = 0
    hasty_until: int = 0
    has_stepped: bool = False  # Whether each variable has had long steps of its own.
    outside: int = 0  # Measurements that were no trials.

    @classmethod
    def begin(cls, shared: Shared) -> Self:
        """A limit cannot be kept under an unknown delay, so with one the test comes first."""
        cube, start = shared.cube, shared.cube.start_point
        if start is None:
            return cls(shared)
        if len(cube.box.measured):
            return cls(
                shared, test=StepTest(shared, cube.snap(start), is_first=True), has_stepped=True
            )
        return cls(shared, ReturnCheck(start, 2 * cube.widest_probe))

    def knowledge(self) -> list[Paths | None]:
        response, is_first = self.shared.response, self.test and self.test.is_first
        pairs = enumerate(response.paths)
        return [None if is_first or index in response.unknown else each for index, each in pairs]

    def recall(self, delays: list[Paths | None], best: np.ndarray) -> None:
        """Those in doubt are sought in the history, unless the plant never left its start."""
        count = len(self.shared.response.paths)
        delays = delays or [None if count > 1 else IMMEDIATE] * count
        unknown = [index for index, paths in enumerate(delays) if paths is None]
        self.has_stepped |= not self._is_start(best)  # It must not go back there for a test.
        if not (self.test and unknown and self._is_start(best)):
            self.shared.response = Response([paths or IMMEDIATE for paths in delays], unknown)
            self.test = None

    def ask(self) -> np.ndarray | None:
        """A point of its own, if it needs this trial."""
        if self.test is not None:
            return self.test.ask()
        return self.check.start if self.check and self.check.response else None

    def tell(self, observation: Observation) -> Restart | None:
        """Take in a reading as it came."""
        if not observation.is_trial:
            self.outside += 1
            if self.test and not self.test.rows and self.outside > AT_REST:
                self.test = None  # The caller never tells a trial.
            return None
        if (test := self.test) is not None:
            test.tell(observation)
            return self._conclude(test) if test.is_over else None
        if (check := self.check) is not None:
            if check.suspects(observation):
                assert check.farthest is not None
                self._begin(check.start, check.farthest, stretch=1.0)
            if self.test or check.is_over:
                self.check = None
        elif self.shared.history.time >= self.next_refit:
            return self._refit()
        return None

    def review(self, lock: Lock) -> None:
        history, response = self.shared.history, self.shared.response
        if history.time < self.next_test:
            return
        self.next_test = history.time + min(history.time // 2, LONGEST_PAUSE)
        if response.dwell > 1 or (delay := likelier_delay(history.rows, response.delay)) is None:
            return
        rows = Response([(delay,), *response.paths[1:]]).replay(history.rows)
        rows = [row for row in rows if self.shared.is_safe(row)]
        if rows := sorted(rows[-RECENT:], key=lambda row: row.loss):
            self._begin(lock.point, rows[int(BAD_SHARE * len(rows))].point, STRETCH)

    def suspect_long_lag(self) -> None:
        """No probe from the start has shown an effect. A long lag would smooth them all away."""
        shared, start = self.shared, self.shared.cube.start_point
        if start is None or self.has_stepped or not shared.response.is_immediate:
            return
        if sum(row.loss < math.inf for row in shared.history.rows) > len(shared.history.rows) / 2:
            self.test, self.check = StepTest.of_long_steps(shared, shared.cube.snap(start)), None
            self.has_stepped = True

    def _is_start(self, point: np.ndarray) -> bool:
        start = self.shared.cube.start_point
        return start is not None and distance(point, start) < SAME_POINT

    def _refit(self) -> Restart | None:
        """The model's own trials move further than a test's, and show the delays better."""
        history, response = self.shared.history, self.shared.response
        self._schedule_refit()
        if response.is_immediate and not response.unknown:
            return None
        places, readings, size = series([row for row in history.rows if row.is_trial])
        steps, contexts = places[:, :size] - places[0, :size], places[:, size:]
        is_whole = history.time == len(history.rows) != CAPACITY  # and so begins at rest
        skipped = 0 if is_whole else max(DEAD_TIMES)
        was_misled = False
        for index, present in enumerate(response.paths):
            regression = DelayRegression.of(
                steps, contexts, readings[:, index], skipped, is_curved=True
            )
            if regression and (found := self._better_paths(regression, index)):
                old, new = (np.log1p([each.length for each in paths]) for paths in (present, found))
                was_misled |= bool(np.abs(new - old).max() > math.log(MISLEADING))
                response.paths[index] = found
        return Restart(places[-1, :size], 2 * FIRST_STEP) if was_misled else None

    def _better_paths(self, regression: DelayRegression, index: int) -> Paths | None:
        """To this quantity, if the readings clearly show any."""
        response = self.shared.response
        present = start = response.paths[index]
        is_unknown = index in response.unknown
        if not is_unknown and (
            response.is_immediate or regression.fit(present).independence > WHITE
        ):
            return None
        if not index:
            regression = regression.for_value(None if present == IMMEDIATE else present)
        if is_unknown or (present == IMMEDIATE and regression.has_direct):
            if (posterior := regression.posterior).evidence < RESPONDS:
                return None
            start = (posterior.likeliest,)
            if is_unknown and posterior.is_sure:
                response.unknown.remove(index)
        found = regression.best_near(start, index > 0)
        if regression.fit(found).has_jump:  # A lag would be bent to follow it.
            return None
        is_better = regression.lead(found, present) > 2 * PRICE
        if not index and (is_better or (regression.has_direct and present != IMMEDIATE)):
            response.direct = regression.fit(found if is_better else present).direct
        return found if is_better else None

    def _schedule_refit(self) -> None:
        time = self.shared.history.time
        is_hasty = self.shared.response.unknown or time < self.hasty_until
        share = HASTY_REFIT_SHARE if is_hasty else REFIT_SHARE
        self.shared.history.capacity = CAPACITY * min(self.shared.response.dwell, MOST_CAPACITIES)
        self.next_refit = time + min(int(share * time), LONGEST_PAUSE)

    def _begin(self, home: np.ndarray, probe: np.ndarray, stretch: float) -> None:
        cube, home = self.shared.cube, self.shared.cube.snap(home)
        if apart := distance(home, probe):
            length = min(max(stretch * apart, LEAST_STEP), cube.widest_probe)
            away = probe if len(cube.box.measured) else home + (probe - home) * length / apart
            if distance(home, away := cube.snap(away)):
                self.test = StepTest.between(self.shared, home, away)

    def _conclude(self, test: StepTest) -> Restart | None:
        before, self.test = self.shared.response, None
        paths = [found or old for found, old in zip_longest(test.verdict, before.paths)]
        self.shared.response = response = Response(paths, before.unknown)
        response.direct = test.direct if test.verdict[0] else before.direct
        is_first = test.is_first
        is_new = is_first or not np.allclose(response.delay, before.delay, rtol=0, atol=SAME_LAG)
        self.pause = FIRST_PAUSE if is_new else self.pause * PAUSE_GROWTH
        self.next_test = self.shared.history.time + self.pause
        if is_first:
            self.hasty_until = 2 * self.shared.history.time
            response.unknown = [
                index for index, each in enumerate(test.findings) if not each.is_sure
            ]
        self._schedule_refit()
        self.shared.history.has_responded |= test.verdict[0] is not None
        if test.verdict[0] is None and self._is_start(test.home):
            self.suspect_long_lag()
        if not is_new:
            return None
        return Restart(test.home, test.width) if test.away is None else Restart()
