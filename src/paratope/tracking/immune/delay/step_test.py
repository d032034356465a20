"""Measuring delays by steps around one point, which are small until their effect is known.

Pulses come first, which is all that a plant with no delay needs. Then one variable after another
steps up, and one after another down, in rounds as long as the delays that are still plausible.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from paratope.tracking.immune.cube import distance
from paratope.tracking.immune.delay.identification import DEAD_TIMES, WHITE, DelayRegression
from paratope.tracking.immune.delay.response import series
from paratope.tracking.immune.local_model import Shared
from paratope.tracking.lags import IMMEDIATE, Delay, Paths, slowest
from paratope.tracking.strategy import Observation

AT_REST = 3  # Readings of each quantity, before anything moves.
OUTAGE = 6  # Readings that fail in a row, after which it waits for one that does not.
# Between two points: long stays show a lag, and short ones a dead time. The first are at home so
# that earlier trials die away.
PATTERN, UNSETTLED = "000000" + "1111110000010110011100000000", 6
# Shares of the range. A lag smooths a pulse away, so it may be wider than the first long step.
FIRST_PULSE, WIDEST_PULSE, FIRST_STEP, WIDEST_STEP = 0.006, 0.08, 0.03, 0.12
PULSE_GROWTH, STEP_GROWTH = 2.0, 3.0
PULSES = 18  # Trials.
MOST_GROUPS = 4  # With more variables than this, several step at once.
FEWEST_ROUNDS, MOST_ROUNDS = 2, 8
SHORTEST_STAY, BLIND_ROUND, LONGEST_ROUND = 4, max(DEAD_TIMES) + 6, 75  # Readings.
SHORTEST_ROUND = 24  # Where anything lags, as a quick path may hide a slow one.
ROUND, DURATION = 1.5, 4.0  # Of a delay's length: a round, and all rounds together.
MARGIN_SHARE = 0.5  # How much of the way to a limit a step may take,
LEAST_MARGIN = 4.0  # which counts as at least this multiple of the noise.
STRONG = 50.0  # Times the noise: a response that needs no wider step.
EXPLAINED = 0.7  # In a later test a delay must explain this share, lest drift pass for one.
RESPONDS = 5.0  # The log Bayes factor that shows a response.


class Finding(NamedTuple):
    """What a test has shown so far of one quantity."""

    delay: Delay | None = None  # None until it responds.
    is_sure: bool = False
    longest: float = BLIND_ROUND  # The longest delay that is plausible.
    noise: float = 0.0
    gains: np.ndarray | None = None


@dataclass
class StepTest:
    """It goes back and forth between `home` and `away`, or with None any way that is safe."""

    shared: Shared
    home: np.ndarray
    away: np.ndarray | None = None
    is_first: bool = False  # Whether it begins a run, from a plant at rest.
    rows: list[Observation] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    queue: list[np.ndarray] = field(default_factory=list)  # The next trials, last first.
    way: np.ndarray | None = None  # The direction of the last pulse, or of this round's steps,
    width: float = FIRST_PULSE  # and its length.
    order: np.ndarray | None = None  # Each variable's turn in this round.
    offset: np.ndarray | None = None  # From home, of the present stay.
    pulses: int = 0  # Trials.
    starts: list[int] = field(default_factory=list)  # The rows at which the steps began.
    verdict: list[Paths | None] = field(default_factory=list)  # None for no response.
    direct: np.ndarray | None = None  # The value's direct action, by the verdict.
    skipped: int = 0  # The first readings, which may be of earlier trials.
    next_look: int = 0
    is_over: bool = False

    @classmethod
    def between(cls, shared: Shared, home: np.ndarray, away: np.ndarray) -> Self:
        """Between two points that are known to be safe, so that the landscape plays no part."""
        test = cls(shared, home, away, skipped=UNSETTLED)
        test.queue = [away if mark == "1" else home for mark in PATTERN[::-1]]
        test.pulses = test.next_look = len(PATTERN)
        return test

    @classmethod
    def of_long_steps(cls, shared: Shared, home: np.ndarray) -> Self:
        """With no pulses, after a wait for the earlier trials' dead time."""
        test = cls(shared, home, width=WIDEST_STEP, skipped=max(DEAD_TIMES))
        test.queue = [home] * test.skipped
        test.pulses = test.next_look = len(PATTERN)
        return test

    @property
    def has_moved(self) -> bool:
        return self.pulses > 0

    @property
    def is_waiting(self) -> bool:
        """For a meter that has failed."""
        return self._is_blind(self.rows)

    @property
    def groups(self) -> int:
        """How many steps make a round."""
        return min(self.home.size, MOST_GROUPS) if self.away is None else 1

    def ask(self) -> np.ndarray:
        if self.is_waiting:
            return self.home
        if not self.queue:
            self.queue = self._plan()
        return self.queue.pop()

    def tell(self, observation: Observation) -> None:
        if self.is_waiting and self._is_blind([*self.rows, observation]):
            return  # It waits at home, however long.
        self.rows.append(observation)
        if not self.has_moved:
            return
        if self.is_first and self.offset is not None and self._is_alarming(observation):
            self.queue, self.offset = [self.home] * SHORTEST_STAY, None
            self.width /= 2
        elif len(self.rows) >= self.next_look or not self.queue:
            self._look()

    def _is_blind(self, rows: list[Observation]) -> bool:
        """Whether some quantity has had no reading for a while."""
        return len(rows) >= OUTAGE and not np.isfinite(series(rows[-OUTAGE:])[1]).any(axis=0).all()

    def _regressions(self) -> list[DelayRegression | None]:
        places, readings, size = series(self.rows)
        steps, contexts = places[:, :size] - self.home, places[:, size:]
        if self.away is not None:  # It is the value that is under suspicion.
            readings = readings[:, :1]
        value, *others = (
            DelayRegression.of(steps, contexts, each, self.skipped) for each in readings.T
        )
        return [value and value.for_value(), *others]

    def _look(self) -> None:
        """Weigh the readings, and end the present stay or the whole test if they allow it."""
        count, regressions = len(self.rows), self._regressions()
        self.next_look = count + max(SHORTEST_STAY, count // 8)
        before = self.findings or [Finding()] * len(regressions)
        self.findings = [*map(_finding, regressions, before)]
        value = self.findings[0].delay
        if self.away is not None and value and value.dead_time > UNSETTLED:
            self.skipped = max(DEAD_TIMES)
        if self._needs_no_steps():
            self._conclude(regressions)
        if self.is_over or not self.starts:
            return
        if self.queue and (rest := self.starts[-1] + self._stay() - count) > 0:
            self.next_look = count + math.ceil(min(rest, max(SHORTEST_STAY, count / 4)))
            return
        self.queue, rounds = [], len(self.starts) / self.groups
        is_known = self.verdict or all(each.is_sure or not each.delay for each in self.findings)
        is_long = count - self.starts[0] >= DURATION * self._length and rounds >= FEWEST_ROUNDS
        if (is_known and is_long) or rounds >= MOST_ROUNDS:
            self._conclude(regressions)

    @property
    def _length(self) -> float:
        """Of the longest delay that has shown so far."""
        lengths = [each.delay.length for each in self.findings if each.delay]
        # A path that has hardly been seen yet may seem far longer than it is.
        lengths += [min(slowest(paths).length, SHORTEST_ROUND) for paths in self.verdict if paths]
        return max(lengths, default=0.0)

    def _needs_no_steps(self) -> bool:
        """Whether the pulses have shown all that there is to see, or no more is to be hoped for."""
        if self.away is None:
            is_sure = all(each.is_sure for each in self.findings)
            # A start beyond a limit is no place to stay for long. Later refits must do instead.
            must_leave = self.is_first and self.pulses >= PULSES and (self._margins(0.0) == 0).any()
            return must_leave or (is_sure and not self._length)
        if (value := self.findings[0]).delay is None:
            return not self.starts
        return value.is_sure and not self.starts and DURATION * self._length < len(PATTERN)

    def _stay(self) -> float:
        """For how many readings each step should last."""
        lengths = [ROUND * self._length, *(each.longest for each in self.findings)]
        if self._length:
            lengths.append(SHORTEST_ROUND)
        return max(max(lengths) / self.groups, SHORTEST_STAY)

    def _conclude(self, regressions: list[DelayRegression | None]) -> None:
        """The test goes on if a closer fit shows a path too slow for its length so far."""
        self.verdict = [None] * len(regressions)
        has_lags = self._length > 0
        for index, (finding, regression) in enumerate(zip(self.findings, regressions, strict=True)):
            if finding.delay == Delay() and not (index and has_lags):
                self.verdict[index] = IMMEDIATE
            elif regression and finding.delay:
                paths = regression.best_near((finding.delay,), index > 0)
                if self.is_first or regression.fit(paths).explained > EXPLAINED:
                    self.verdict[index] = paths
        is_long = (
            not self.starts or len(self.rows) - self.starts[0] >= (DURATION - 1) * self._length
        )
        value, found = regressions[0], self.verdict[0]
        self.direct = value.fit(found).direct if value and found and found != IMMEDIATE else None
        if self.starts and any(paths and len(paths) > 1 for paths in self.verdict):
            is_long &= len(self.starts) >= (FEWEST_ROUNDS + 1) * self.groups
        self.is_over = is_long or len(self.starts) >= MOST_ROUNDS * self.groups

    def _plan(self) -> list[np.ndarray]:
        if not self.has_moved:
            counts = np.isfinite(series(self.rows)[1]).sum(axis=0) if self.rows else 0
            if np.min(counts) < AT_REST:
                return [self.home]
        lags = any(each.is_sure and each.delay and any(each.delay) for each in self.findings)
        if self.pulses < PULSES and not lags and not self.starts:
            return self._pulses()
        self.starts.append(len(self.rows))
        self.next_look = len(self.rows) + SHORTEST_STAY
        if self.away is not None:
            if len(self.starts) == 1 and not len(self.shared.cube.box.measured):
                self.width = distance(self.home, self.away)
                growth = max(self._wider(PULSE_GROWTH, WIDEST_STEP) / self.width, 1.0)
                self.away = self._at(growth * (self.away - self.home))
            return [self.away if len(self.starts) % 2 else self.home] * LONGEST_ROUND
        return [self._step()] * (LONGEST_ROUND // self.groups)

    def _pulses(self) -> list[np.ndarray]:
        """One in a new direction, a wider one the other way, and home."""
        is_informed = len(self.rows) >= AT_REST + self.pulses
        self.pulses, self.next_look = self.pulses + 3, len(self.rows) + 3
        way = self.way = self._new_way()
        first = self._allowed(way, self.width, MARGIN_SHARE)
        wider = self._wider(PULSE_GROWTH, WIDEST_PULSE) if is_informed else self.width
        second = self._allowed(-way, wider, MARGIN_SHARE)
        self.width = max(first, second)
        return [self.home, self._at(-second * way), self._at(first * way)]

    def _step(self) -> np.ndarray:
        """The next group of variables goes over to its other side."""
        rounds, group = divmod(len(self.starts) - 1, self.groups)
        if self.way is None or not (group or rounds):
            widest = FIRST_STEP if self.is_first else WIDEST_STEP
            self.way = np.sign(self._new_way()) / math.sqrt(self.home.size)
            self.width = min(2 * self.width, widest, self.shared.cube.widest_probe)
        elif not group:
            self.way, self.width = -self.way, self._wider(STEP_GROWTH, WIDEST_STEP)
        if not group:  # In a fixed order, one variable's step could pass for another's, late.
            self.order = self.shared.random.permutation(self.home.size) % self.groups
        is_member = self.order == group
        way = np.where(is_member, self.way, 0.0)
        step = way * self._allowed(way, self.width, MARGIN_SHARE / self.groups)
        self.offset = np.where(is_member, step, 0.0 if self.offset is None else self.offset)
        return self._at(self.offset)

    def _new_way(self) -> np.ndarray:
        """At right angles to the last, and inward from any bound at which home lies."""
        way = self.shared.random.standard_normal(self.home.size)
        if self.way is not None and way.size > 1:
            way -= (way @ self.way) * self.way
        way = np.where(self.home < FIRST_PULSE, np.abs(way), way)
        way = np.where(self.home > 1 - FIRST_PULSE, -np.abs(way), way)
        return way / math.hypot(*way)

    def _wider(self, growth: float, widest: float) -> float:
        """The last width grown, unless trials fail or every response is strong already."""
        if any(row.loss == math.inf for row in self.rows[-3:]):
            return self.width
        is_strong = self.findings and all(
            each.gains is not None and math.hypot(*each.gains) * self.width > STRONG * each.noise
            for each in self.findings
        )
        return min(self.width * (1 if is_strong else growth), widest, self.shared.cube.widest_probe)

    def _allowed(self, way: np.ndarray, width: float, share: float) -> float:
        """The width, or less if a step of that many times `way` takes this share of a margin."""
        for finding, (below, above) in zip(self.findings[1:], self._margins(), strict=False):
            if finding.gains is not None:
                rise, steepest = finding.gains @ way, math.hypot(*finding.gains) * math.hypot(*way)
                # The gains are known only roughly, so no direction counts as level.
                for slope, margin in ((rise, above), (-rise, below)):
                    slope = max(slope, steepest / 2 if slope > -steepest / 2 else steepest / 8)
                    width = min(width, share * margin / (slope + 1e-300))
        return max(width, FIRST_PULSE / 8)

    def _at(self, offset: np.ndarray) -> np.ndarray:
        """The point there, or a whole step away if rounding would leave it at home."""
        cube = self.shared.cube
        point = cube.snap(self.home + offset)
        if cube.has_integers and not distance(point, self.home):
            axis = np.argmax(np.where(cube.box.integer, np.abs(offset), 0.0))
            point[axis] += math.copysign(cube.grain(self.home)[axis], offset[axis])
        return cube.snap(point)

    def _margins(self, least: float = LEAST_MARGIN) -> np.ndarray:
        """For each constraint, how far its level at home lies from its lower and upper limit.

        No margin counts as less than `least` times the noise.
        """
        noises = np.array([each.noise for each in self.findings[1:]] or 0.0)
        margins = (self.shared.cube.box.measured.T - self._levels()) * [[-1], [1]]
        return np.maximum(margins, least * noises).T

    def _levels(self) -> np.ndarray:
        columns = series(self.rows)[1][:, 1:].T
        return np.array([each[np.isfinite(each)][:AT_REST].mean() for each in columns])

    def _is_alarming(self, observation: Observation) -> bool:
        """Whether a constraint has lately taken its share of the margin, and still rises."""
        if len(self.rows) - self.starts[-1] < 2:
            return False
        rises = observation.measured - self._levels()
        below, above = MARGIN_SHARE * self._margins().T
        trend = observation.measured - self.rows[-SHORTEST_STAY].measured
        return bool(((rises > above) & (trend > 0) | (-rises > below) & (trend < 0)).any())


def _finding(regression: DelayRegression | None, before: Finding) -> Finding:
    if regression is None:
        return Finding()
    was_immediate = before.is_sure and before.delay == Delay()
    if was_immediate and (fit := regression.fit(IMMEDIATE)).independence > WHITE:
        return before._replace(noise=fit.noise, gains=fit.gains)
    posterior = regression.posterior
    delay, fit = posterior.likeliest, regression.fit((posterior.likeliest,))
    if posterior.evidence < RESPONDS:
        return Finding(noise=fit.noise)
    return Finding(delay, posterior.is_sure, posterior.longest, fit.noise, fit.gains)
