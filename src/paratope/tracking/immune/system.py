"""The default strategy. It stands between the plant and the local model that suits its readings."""

import math
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from paratope.tracking.immune import models
from paratope.tracking.immune.archive import SAME_POINT
from paratope.tracking.immune.cube import Cube, distance
from paratope.tracking.immune.delay.finder import DelayFinder
from paratope.tracking.immune.delay.response import Response
from paratope.tracking.immune.hold import PATIENCE, Hold
from paratope.tracking.immune.local_model import LocalModel, Lock, Shared
from paratope.tracking.immune.readings import effects, find_resolution
from paratope.tracking.immune.trust_region import MAX_VARIABLES, SURE, TrustRegion
from paratope.tracking.immune.watchdog import ABRUPT, LOCAL, Watchdog
from paratope.tracking.lags import IMMEDIATE
from paratope.tracking.strategy import NO_TICKET, Box, Memory, Observation, Peak, Status

LARGEST_LOSS = 1e100  # Losses are clipped to this, so that their squares stay finite.
TERMS = 2**10  # A ticket holds the model's own, and which model in turn asked for it.
LOCK_INTERVAL, PULL_INTERVAL = 8, 4  # Readings.
REVIEW_SHARE, REVIEW_INTERVALS = 0.25, (6, 256)  # Reviews thin out as a model ages.
UNRESPONSIVE = 10  # Readings for each variable and two more, in which some effect should show.
COARSE = 1e-4  # Of the depth: rounding in larger steps is treated as noise.
REFUGES = 8


@dataclass
class ImmuneSystem:
    """Each reading goes into the history, is paired with its real trial, and then to the model."""

    shared: Shared
    model: LocalModel
    finder: DelayFinder
    watchdog: Watchdog = field(default_factory=Watchdog)
    hold: Hold | None = None  # While there is one, the model is idle.
    known: Peak | None = None  # The best point, for as long as the model has none.
    recalled: Peak | None = None  # That of an earlier run, until a trial of this one succeeds.
    term: int = 0  # How many models have gone before.
    asked: int = 0
    trial: tuple[int, np.ndarray] | None = None  # Under a delay each is repeated.
    repeats: int = 0  # Those that are still to come. The last has the trial's ticket.
    failures: int = 0  # In a row.
    model_since: int = 0
    next_review: int = REVIEW_INTERVALS[0]
    depth: float = 0.0  # The most that a typical reading has lain above the best.

    @classmethod
    def begin(cls, box: Box, random: np.random.Generator) -> Self:
        cube = Cube.around(box)
        shared = Shared(
            cube, random, TrustRegion.of(cube), Response([IMMEDIATE] * (1 + len(box.measured)))
        )
        return cls(shared, models.first(shared), DelayFinder.begin(shared))

    def ask(self, context: np.ndarray) -> tuple[int, np.ndarray]:
        self.asked += 1
        if context.size:
            self._follow_context(context)
        if self.hold is None and (own := self.finder.ask()) is not None:
            self.repeats = 0
            return NO_TICKET, self.shared.cube.to_box(own)
        if not self.repeats or self.trial is None:
            self.trial, self.repeats = self._next_trial(), self.shared.response.dwell
        self.repeats -= 1
        ticket, point = self.trial
        return NO_TICKET if self.repeats else ticket, self.shared.cube.to_box(point)

    def tell(self, ticket: int, observation: Observation) -> None:
        history, loss = self.shared.history, observation.loss
        observation.point = self.shared.cube.from_box(observation.point)
        if not -LARGEST_LOSS < loss < LARGEST_LOSS and loss < math.inf:
            observation.loss = math.copysign(LARGEST_LOSS, loss)
        history.add(observation, is_head_start=self.asked == 0)
        self.failures = self.failures + 1 if loss == math.inf else 0
        if self.recalled and not self.failures:
            self.recalled = None
        test = self.finder.test if self.asked else None
        if self.asked and (restart := self.finder.tell(observation)):
            self._exchange(models.anew(self.shared, self.model, restart))
        elif test and test.has_moved and observation.is_trial:
            self.model.wait()
        elif paired := self.shared.response.correct(ticket, observation, history.rows):
            self._route(*paired)
        if self.failures > PATIENCE and test and not test.is_first:
            self.finder.test = None  # It would wait for ever at a point that may never read again.
        if self.hold and self.finder.test:  # Only one of them can choose the trials.
            if self.hold.is_confirmed:
                self.finder.test = None
            else:
                self._release(self.hold, self.hold.lock)
        if self.hold is None and self.finder.test is None and self.asked:
            self._look_after_model(history.time)

    def notify_change(self) -> None:
        if self.hold is not None:  # The peak may have moved away, so there is reason to look.
            self.hold.waited = max(self.hold.waited, PATIENCE)
        self.model.notify_change()

    def best(self) -> Peak | None:
        hold = self.hold if self.hold and self.hold.is_confirmed else None
        best = (hold.lock.point, hold.lock.loss) if hold else self.model.best()
        best = self.recalled or best or self.known
        if best is None or self.model.is_unsafe(best[0]):
            return None
        return (self.shared.cube.to_box(best[0]), best[1])

    def status(self) -> Status:
        shared, hold = self.shared, self.hold
        if hold is not None and hold.is_confirmed:
            return Status.HOLDING if hold.failures else Status.LOST
        if self.failures >= UNRESPONSIVE and not shared.cube.may_roam:
            return Status.HOLDING
        if (test := self.finder.test) and test.is_first and test.has_moved:
            return Status.HOLDING if test.is_waiting else Status.SEARCHING
        if shared.history.has_responded:
            return Status.LOCKED if self.model.is_on_top() else Status.SEARCHING
        return Status.HOLDING if self._is_overdue else Status.SEARCHING

    def withdraws(self, ticket: int) -> bool:
        return ticket != NO_TICKET and self.hold is not None and self.hold.is_confirmed

    def knowledge(self) -> Memory:
        best, to_box = self.best(), self.shared.cube.to_box
        top = self.shared.cube.from_box(best[0]) if best else None
        cells = sorted(self.shared.archive.cells.values(), key=lambda cell: cell.loss)
        peaks = [
            (to_box(cell.point), cell.loss)
            for cell in cells
            if top is None or distance(cell.point, top) > SAME_POINT
        ]
        return Memory(best, peaks, self.shared.history.rows, self.finder.knowledge())

    def recall(self, knowledge: Memory) -> None:
        shared, from_box = self.shared, self.shared.cube.from_box
        for row in knowledge.history:
            shared.history.add(row, is_head_start=True)
        for point, loss in knowledge.peaks:
            shared.archive.add(from_box(point), loss)
        if knowledge.best is not None:
            self.known = self.recalled = from_box(knowledge.best[0]), knowledge.best[1]
            self.finder.recall(knowledge.delays, self.known[0])
            self._exchange(models.first(shared, self.known))

    @property
    def _is_overdue(self) -> bool:
        """Whether some effect should have shown by now."""
        return self.shared.history.time >= UNRESPONSIVE * (2 + self.shared.cube.span.size)

    def _next_trial(self) -> tuple[int, np.ndarray]:
        if self.hold is not None:
            return NO_TICKET, self.model.govern(self.hold.ask(self.shared))
        ticket, point = self.model.ask()
        return ticket * TERMS + self.term % TERMS, self.model.govern(point)

    def _route(self, ticket: int, observation: Observation) -> None:
        if (hold := self.hold) is not None:
            if not hold.is_confirmed:
                hold.withheld.append((ticket, self._tell_constraints(observation)))
            elif np.isfinite(observation.measured).any():
                self._tell_constraints(observation)
                self._keep_hold_safe(hold)
            if observation.is_trial and (lock := hold.tell(observation, self.shared)):
                self._release(hold, lock)
            elif self.shared.is_beyond(observation):
                self._keep_hold_safe(hold)
        elif observation.is_trial and (lock := self.watchdog.suspects(observation)):
            self._begin_hold(lock, ticket, observation)
        else:
            self._tell_model(ticket, observation)

    def _tell_constraints(self, observation: Observation) -> Observation:
        """The limits must be watched even in a hold. This gives what is left of the observation."""
        if np.isfinite(observation.measured).any():
            self.model.tell(NO_TICKET, replace(observation, loss=math.nan))
        return replace(observation, measured=np.full(observation.measured.size, math.nan))

    def _begin_hold(self, lock: Lock, ticket: int, observation: Observation) -> None:
        fallen = self.watchdog.fallen[-ABRUPT:]
        self.hold = hold = Hold(lock, self._refuges(lock), fallen, [(ticket, observation)])
        if len(self.shared.cube.box.measured):
            self._keep_hold_safe(hold)
            may_return = observation.loss == math.inf or hold.is_dark(observation)
            if hold.contrast is None and not may_return:  # Nothing could end it.
                self._release(hold, lock)

    def _keep_hold_safe(self, hold: Hold) -> None:
        """A point that was safe may not stay so, as a limit drifts or the context changes."""
        hold.move_to(*self.model.safe_hold(hold.lock))

    def _follow_context(self, context: np.ndarray) -> None:
        if self.model.set_context(context) and (lock := self.model.lock()):
            self.repeats = 0
            lock.time = self.shared.history.time
            self.watchdog.move_on(lock)
            if self.hold is not None:
                self.hold.move_to(lock.point, None)
                self._keep_hold_safe(self.hold)

    def _tell_model(self, ticket: int, observation: Observation) -> None:
        is_its_own = ticket != NO_TICKET and ticket % TERMS == self.term % TERMS
        self.model.tell(ticket // TERMS if is_its_own else NO_TICKET, observation)

    def _release(self, hold: Hold, lock: Lock) -> None:
        self.hold, present = None, self.model.lock()
        if lock is hold.lock:
            self.watchdog.excuse()
        else:  # The peak has turned up elsewhere.
            self.watchdog.forget()
        if hold.has_lost_touch and self.model.may_lose_its_peak():
            self._exchange(models.searching_from(lock, self.shared))
        elif hold.is_confirmed or (present is not None and hold.finds_better_than(present)):
            self.model.resume(lock)
        else:  # The readings were of the landscape after all.
            for ticket, observation in hold.withheld:
                self._tell_model(ticket, observation)

    def _refuges(self, lock: Lock) -> list[np.ndarray]:
        """The latest points near the lock that succeeded, and kept to every constraint."""
        rows = self.shared.readings()[: -max(1, self.shared.history.time - lock.time)]
        points = [
            row.point
            for row in rows[-8 * REFUGES :]
            if self.shared.is_safe(row) and distance(row.point, lock.point) < 2 * lock.width
        ]
        return points[-REFUGES:] or [lock.point]

    def _look_after_model(self, time: int) -> None:
        shared = self.shared
        if successor := models.successor(self.model, shared):
            self._exchange(successor)
        is_due = time % LOCK_INTERVAL == 0 or not self.watchdog.locks
        is_confined = shared.cube.reach < math.inf and time % PULL_INTERVAL == 0
        if (is_due or is_confined or time >= self.next_review) and (lock := self.model.lock()):
            lock.time = time
            if is_due:
                self.watchdog.keep(self._borne_out(lock))
            if is_confined and shared.trust_region.at_edge(lock.point).any():
                shared.trust_region.expand(lock.point, self._effects())
            if time >= self.next_review:
                self._review(lock)

    def _borne_out(self, lock: Lock) -> Lock:
        """A fitted model may promise more than any reading has given, or have run off from them."""
        if not lock.noise:
            return lock
        best = min(self.shared.history.rows[-LOCK_INTERVAL:], key=lambda row: row.loss)
        if best.loss == math.inf:
            return lock
        is_off = distance(best.point, lock.point) > LOCAL * lock.width
        point = best.point if is_off and not any(self.shared.response.delay) else lock.point
        return replace(lock, point=point, loss=max(lock.loss, best.loss))

    def _review(self, lock: Lock) -> None:
        """See what the history shows of the meter and of the variables."""
        shared, (soonest, latest) = self.shared, REVIEW_INTERVALS
        rows, age = shared.history.rows, lock.time - self.model_since
        self.next_review = lock.time + min(max(int(REVIEW_SHARE * age), soonest), latest)
        if shared.trust_region.is_expanded or not shared.history.has_responded:
            shared.trust_region.shrink(lock.point, self._effects())
        if not shared.cube.is_lattice and (step := find_resolution(rows)) is not None:
            levels = sorted({row.loss for row in rows if row.loss < math.inf})
            self.depth = max(self.depth, levels[len(levels) // 2] - levels[0])
            shared.resolution, shared.is_coarse = step, step > COARSE * self.depth
        if lock.noise or len(shared.cube.box.measured):
            self.finder.review(lock)
        if self._is_overdue and not (shared.history.has_responded or self.finder.test):
            self.finder.suspect_long_lag()

    def _effects(self) -> np.ndarray:
        shared, size = self.shared, self.shared.cube.span.size
        evidence = (
            effects(shared.readings(), size) if size <= MAX_VARIABLES else np.full(size, np.inf)
        )
        shared.history.has_responded |= bool(evidence.max() > SURE)
        return evidence

    def _exchange(self, model: LocalModel) -> None:
        self.known = self.model.best() or self.known
        self.watchdog.forget()
        self.repeats = 0
        self.model, self.term, self.model_since = model, self.term + 1, self.shared.history.time
        self.next_review = min(self.next_review, self.model_since + 4 * REVIEW_INTERVALS[0])
