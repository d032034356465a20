"""Holding still while readings carry no information: they fail, or the signal is gone.

A suspicion costs one trial, which reads the last good lock again. If that reads as it did, or
differs from the probes beside it, the local model goes on. The signal counts as gone only once the
probes surely fall short of the response that the lock promised: later, the fainter that is.
"""

import math
import statistics
from dataclasses import dataclass, field, replace

import numpy as np

from paratope.tracking.immune.cube import distance
from paratope.tracking.immune.local_model import Lock, Shared
from paratope.tracking.strategy import Observation, Peak

RESPONSE = 4.0  # Times the noise.
WIDER = (2.0, 3.0, 4.0)  # The hold's probes, in widths of the lock's.
CONFIRMED, UNDECIDED = 8, 120  # Readings: the fewest that confirm a hold, and the most to wait for.
# Standard errors that show a faint response: in a suspicion, and in a hold that may last for long.
ALIVE, REVIVED = 3.0, 4.5
GONE, GONE_ERRORS = 0.25, 3.5  # A response is gone if it is these standard errors below this share,
DARK = 0.1  # or if none shows, and the value is down to this share.
# If the box may be explored: the readings after which the probes widen, and in which they double.
PATIENCE, DOUBLING = 300, 30
LONG, REMEMBERED = 30, 60  # Readings.


@dataclass
class Hold:
    """It reads the lock and a probe beside it by turns."""

    lock: Lock
    refuges: list[np.ndarray]  # Nearby points that have lately succeeded.
    readings: list[Observation]
    withheld: list[tuple[int, Observation]]  # From the model, in case the alarm is false.
    contrast: Peak | None = None  # Under measured constraints: a safe point, and its rise.
    asked: int = 0
    told: int = 0
    waited: int = 0  # Trials that count toward its patience.
    failures: int = 0  # In a row.
    is_gone: bool = False
    at_lock: list[float] = field(default_factory=list)

    @property
    def is_confirmed(self) -> bool:
        return self.is_gone or self.failures >= 2

    @property
    def has_lost_touch(self) -> bool:
        """Whether it has lasted long, and the lock now reads clearly worse than before."""
        return self.told > LONG and not any(_is_back(loss, self.lock) for loss in self.at_lock[-1:])

    def ask(self, shared: Shared) -> np.ndarray:
        cube, lock, turn = shared.cube, self.lock, self.asked // 2
        self.asked, self.waited = self.asked + 1, self.waited + 1
        if self.asked % 2:
            return lock.point
        width = min(lock.width * WIDER[min(turn, len(WIDER) - 1)], max(lock.width, 0.25))
        if cube.may_roam and self.waited > PATIENCE:
            growth = 2 ** min((self.waited - PATIENCE) / DOUBLING, 40)
            width = min(width * growth, math.sqrt(lock.point.size)) * shared.random.random()
        elif (
            self.contrast is not None and not self.failures and (turn % 10 == 0 or not self.is_gone)
        ):
            return self.contrast[0]
        elif self.failures or len(cube.box.measured):  # Nothing shows that a new point is safe.
            return self.refuges[turn % len(self.refuges)]
        elif not cube.may_roam:
            width = min(width, max(lock.width, cube.widest_probe))
        step = shared.random.standard_normal(lock.point.size)
        step *= width / math.hypot(*step)
        return cube.snap(
            lock.point + np.copysign(np.maximum(abs(step), cube.grain(lock.point)), step)
        )

    def move_to(self, point: np.ndarray, contrast: Peak | None) -> None:
        self.lock, self.refuges, self.contrast = replace(self.lock, point=point), [point], contrast

    def is_dark(self, observation: Observation) -> bool:
        """Whether next to nothing is left of the lock's value."""
        return abs(observation.loss) < DARK * abs(self.lock.loss)

    def finds_better_than(self, other: Lock) -> bool:
        return bool(self.at_lock) and self.at_lock[-1] < other.loss - other.least_fall

    def tell(self, observation: Observation, shared: Shared) -> Lock | None:
        """The lock to go on from, once the readings carry information again."""
        self.told += 1
        lock, loss, least_noise = self.lock, observation.loss, shared.least_noise
        self.failures = self.failures + 1 if loss == math.inf else 0
        if loss == math.inf:
            self.is_gone |= self.told >= CONFIRMED
            return None
        self.readings = [*self.readings[1 - REMEMBERED :], observation]
        if distance(observation.point, lock.point) <= 0.01 * lock.width:
            self.at_lock = [*self.at_lock[1 - REMEMBERED // 2 :], loss]
        if _is_back(loss, lock) and self.told <= CONFIRMED:
            return lock
        level = statistics.median(reading.loss for reading in self.readings)
        least = RESPONSE * max(self._noise(), least_noise)
        latest = self.readings[-CONFIRMED:]
        deviations = sorted(abs(reading.loss - level) for reading in latest)
        responds = sum(each > least for each in deviations) > 1
        if self.told <= CONFIRMED:  # Later, a lone one may be a spike.
            responds |= deviations[-1] > 2 * least
        best = min(latest, key=lambda reading: reading.loss)
        is_back = sum(_is_back(reading.loss, lock) for reading in latest) > 1
        if self.told >= CONFIRMED:
            share, error = self._response(least_noise)
            responds |= share > (REVIVED if self.is_gone else ALIVE) * error
            # A weaker source gives a weaker response, and one that never showed cannot be lost.
            strength = min(abs(level / lock.loss), 1.0) if lock.loss else 1.0
            is_absent = max(share, 0.0) + GONE_ERRORS * error <= GONE * strength
            is_absent &= shared.history.has_responded
            if not (responds or is_back):
                self.is_gone |= is_absent or all(map(self.is_dark, latest))
        if not (responds or is_back):
            return lock if self.told >= UNDECIDED and not self.is_gone else None
        is_far = distance(best.point, lock.point) > WIDER[-1] * 1.01 * lock.width
        beats_lock = best.loss < min(self.at_lock[-2:], default=math.inf) - least
        return replace(lock, point=best.point, loss=best.loss) if is_far and beats_lock else lock

    def _response(self, least_noise: float) -> tuple[float, float]:
        """The share that the readings show of the rises expected of their points, and its error.

        Their differences are fitted, which a level that swings leaves alone.
        """
        lock, rows = self.lock, self.readings[-self.told :]
        steps = np.array([row.point for row in rows]) - lock.point
        changes = np.diff([row.loss for row in rows])
        if not changes.any() and not least_noise:
            return 0.0, 0.0
        if self.contrast is None:
            expected = np.diff(lock.cost * (steps * steps).sum(axis=1) / lock.width**2)
        else:
            way = self.contrast[0] - lock.point
            expected = np.diff(self.contrast[1] * steps @ way / (way @ way))
        if not (squares := expected @ expected):
            return 0.0, math.inf
        share = float(changes @ expected / squares)
        noise = max(float(np.std(changes - share * expected)) / math.sqrt(2), least_noise)
        # Each reading is in two differences.
        return share, 2 * max(noise, min(lock.noise, 2 * noise)) / math.sqrt(squares)

    def _noise(self) -> float:
        """It may be more in the dark than it was; that it is less takes longer to believe."""
        if len(self.at_lock) < CONFIRMED:
            return self.lock.noise
        seen = float(np.sqrt(np.mean(np.diff(self.at_lock[:-1]) ** 2) / 2))
        return seen if len(self.at_lock) == REMEMBERED // 2 else max(seen, self.lock.noise)


def _is_back(loss: float, lock: Lock) -> bool:
    return loss <= lock.loss + lock.least_fall / 2
