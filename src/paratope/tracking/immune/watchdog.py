"""When to hold: after a run of failures, or of readings that have got worse and all agree."""

import math
from dataclasses import dataclass, field

from paratope.tracking.immune.cube import distance
from paratope.tracking.immune.local_model import Lock
from paratope.tracking.strategy import Observation

LOCKS = 24  # The latest are kept, to see a signal fade.
FAILURES = 4  # In a row.
ABRUPT, GRADUAL = 3, 8  # Readings that must agree: after a sudden fall, and after a slow one.
AGREEING = 5.0  # Times the noise.
FADED = 2.5  # Times a lock's `least_fall`: the depth that a slow fall must reach.
# In widths of a lock's probes: what is near it, and what should read differently from it.
LOCAL, WIDE = 4.0, 4.0


@dataclass
class Watchdog:
    locks: list[Lock] = field(default_factory=list)
    highest: float = math.inf  # A reading above this is a fall from one of the locks,
    excused: float = -math.inf  # though one to this level has proved harmless.
    fallen: list[Observation] = field(default_factory=list)  # In a row.
    failures: int = 0

    def keep(self, lock: Lock) -> None:
        """Unless a fall has just begun, which the lock may already have followed."""
        if not self.locks or not 0 < len(self.fallen) < GRADUAL:
            self.locks = [*self.locks[1 - LOCKS :], lock]
            self.highest = min([each.loss + each.least_fall for each in self.locks])

    def move_on(self, lock: Lock) -> None:
        """The context has changed, and with it the level that is normal."""
        if not (self.fallen or self.failures):
            self.forget()
            self.keep(lock)

    def excuse(self) -> None:
        """The last alarm is over."""
        self.excused = self.fallen[-1].loss if self.fallen else self.excused
        self.fallen, self.failures = [], 0

    def forget(self) -> None:
        """The landscape is no longer that of the locks."""
        self.locks, self.fallen, self.failures = [], [], 0
        self.highest, self.excused = math.inf, -math.inf

    def suspects(self, observation: Observation) -> Lock | None:
        """The lock to hold, if this reading completes a run that carries no information."""
        loss = observation.loss
        if loss <= self.highest and loss < math.inf:
            self.failures, self.excused = 0, -math.inf
            self.fallen.clear()
            return None
        if not self.locks:
            return None
        last, fallen = self.locks[-1], self.fallen
        self.failures = self.failures + 1 if loss == math.inf else 0
        if self.failures:
            return last if self.failures >= FAILURES else None
        # After two such readings, the model may have run off.
        is_far = distance(observation.point, last.point) > LOCAL * last.width
        if is_far and last.noise and len(fallen) < 2:
            return None
        fallen.append(observation)
        del fallen[:-GRADUAL]
        if len(fallen) < ABRUPT or abs(loss - fallen[-2].loss) > AGREEING * last.noise:
            return None
        if loss > max(last.loss, self.excused) + last.least_fall and self._agreement(ABRUPT, last):
            return last
        return self._faded_from(loss)

    def _faded_from(self, loss: float) -> Lock | None:
        """The last lock before a slow fall."""
        lowest = min([lock.loss for lock in self.locks])
        lock = next(
            each for each in self.locks[::-1] if each.loss <= lowest + abs(loss - lowest) / 10
        )
        width = self._agreement(GRADUAL, lock)
        if not width or loss < lock.loss + FADED * lock.least_fall:
            return None
        if loss < self.excused + FADED * lock.least_fall and width < WIDE * lock.width:
            return None
        self.fallen = self.fallen[-ABRUPT:]
        return lock

    def _agreement(self, count: int, lock: Lock) -> float:
        """The distance over which the last `count` readings agree within the noise, or else 0."""
        latest = self.fallen[-count:]
        losses = [each.loss for each in latest]
        if len(latest) < count or max(losses) - min(losses) > AGREEING * lock.noise:
            return 0.0
        width = max(distance(each.point, latest[-1].point) for each in latest)
        return width if width > 1e-3 * lock.width else 0.0
