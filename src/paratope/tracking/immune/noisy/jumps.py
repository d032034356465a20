"""Whether jumps in the readings are moves of the optimum, or only of the level, as under clouds."""

from dataclasses import dataclass, field

import numpy as np

LEARNING, LEAST_SHARE = 0.4, 0.003
LEVEL_ONLY = 0.25  # Below this share, the level is left to settle before the probes go on.
SETTLED, LONGEST_WAIT = 2.0, 8  # Standard deviations between two readings; and readings.


@dataclass(slots=True)
class Jumps:
    share: float = 1.0  # Of a jump's cost, that moving the centre has lately won back.
    cost: float = 0.0  # Of the last one,
    origin: np.ndarray | None = None  # and the centre before it, until it is judged.
    age: int = 0
    is_settling: bool = False
    levels: list[float] = field(default_factory=list)  # Read at the centre, while settling.

    def begin(self, cost: float, centre: np.ndarray) -> None:
        if self.origin is None:
            self.cost, self.origin = cost, centre
        self.cost, self.age = max(self.cost, cost), 0
        self.is_settling, self.levels = self.share < LEVEL_ONLY, []

    def settles(self, level: float, deviation: float) -> bool:
        """Whether the wait ends with this reading."""
        agrees = bool(self.levels) and abs(level - self.levels[-1]) < SETTLED * deviation
        self.levels.append(level)
        self.is_settling = not agrees and len(self.levels) < LONGEST_WAIT
        return not self.is_settling

    def judge(self, centre: np.ndarray, hessian: np.ndarray) -> None:
        assert self.origin is not None
        moved, self.origin = centre - self.origin, None
        share = min(1.0, max(LEAST_SHARE, moved @ hessian @ moved / (self.cost + 1e-300)))
        self.share *= (share / self.share) ** LEARNING
