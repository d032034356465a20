"""What every local model shares, and what it must offer to be exchanged for another."""

import math
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from paratope.tracking.immune.archive import PeakArchive
from paratope.tracking.immune.cube import Cube
from paratope.tracking.immune.delay.response import Response
from paratope.tracking.immune.readings import ObservationHistory
from paratope.tracking.immune.trust_region import TrustRegion
from paratope.tracking.strategy import Observation, Peak

FALL_IN_NOISE, FALL_IN_COST = 6.0, 4.0


@dataclass
class Shared:
    """What outlives a local model. Every point in it lies in the unit cube."""

    cube: Cube
    random: np.random.Generator
    trust_region: TrustRegion
    response: Response
    history: ObservationHistory = field(default_factory=ObservationHistory)
    archive: PeakArchive = field(default_factory=PeakArchive)
    resolution: float = 0.0  # The step in which the meter rounds, if it does,
    is_coarse: bool = False  # and whether that hides the shape of a peak.

    @property
    def least_noise(self) -> float:
        """The standard deviation of the meter's rounding."""
        return self.resolution / 12**0.5

    def readings(self) -> list[Observation]:
        """The history, with each reading at the point that it is really of."""
        return self.response.replay(self.history.rows)

    def is_beyond(self, row: Observation) -> bool:
        """Whether a constraint read beyond its limits."""
        low, high = self.cube.box.measured.T
        return bool(low.size and ((row.measured < low) | (row.measured > high)).any())

    def is_safe(self, row: Observation) -> bool:
        return row.loss < math.inf and not self.is_beyond(row)


@dataclass(slots=True)
class Lock:
    """Where a local model stands at one time, and what it expects to read around there."""

    point: np.ndarray
    loss: float
    noise: float  # The standard deviation of a reading.
    width: float  # How far away its probes lie,
    cost: float  # and how much worse they read.
    model_time: int = 0  # By the model's own clock,
    time: int = 0  # and by the history's.

    @property
    def least_fall(self) -> float:
        """By how much a reading must be worse, for it to be no usual probe."""
        return FALL_IN_NOISE * self.noise + FALL_IN_COST * self.cost


class LocalModel(Protocol):
    """A way to climb a peak and stay on it, which suits one kind of readings."""

    def ask(self) -> tuple[int, np.ndarray]:
        """A ticket from 0 up, and a point."""

    def tell(self, ticket: int, observation: Observation) -> None:
        """The result of a ticket, or with `NO_TICKET` of a point that it did not ask for."""

    def wait(self) -> None:
        """Let the time of a trial pass that is not for it to learn from."""
        return

    def set_context(self, context: np.ndarray) -> bool:
        """Take in the present context, and say whether it is new."""
        return False

    def govern(self, point: np.ndarray) -> np.ndarray:
        """The trial nearest to this point that keeps the measured limits on the way."""
        return point

    def safe_hold(self, lock: Lock) -> tuple[np.ndarray, Peak | None]:
        """A safe point to hold in the lock's place; and a clearly worse one, with its rise."""
        return lock.point, None

    def is_unsafe(self, point: np.ndarray) -> bool:
        """Whether a measured constraint is known to be beyond its limits there."""
        return False

    def may_lose_its_peak(self) -> bool:
        """Whether a peak that moves unseen may end up beyond the reach of its fit."""
        return False

    def notify_change(self) -> None: ...

    def resume(self, lock: Lock) -> None:
        """Go on from this lock. What has been read since its time was not of the landscape."""

    def best(self) -> Peak | None: ...

    def lock(self) -> Lock | None: ...

    def is_on_top(self) -> bool: ...
