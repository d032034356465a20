"""Noticing that noise or drift has ended, so that the network can take over again."""

import math
from dataclasses import dataclass

import numpy as np

INTERVAL = 40  # Evaluations between checks.
REPEATS = 8  # Fewer may be chance, if readings have few digits.


@dataclass(slots=True)
class StationarityCheck:
    """It reads one point again and again, for as long as the readings agree."""

    sentinel: np.ndarray | None = None
    expected: float = math.inf
    repeats: int = 0
    since: int = 0  # Checks asked before this time were of another sentinel.
    next_check: int = 0

    def point(self, centre: np.ndarray, now: int) -> np.ndarray:
        """The point to read: the sentinel, or `centre` in place of one that has differed."""
        self.next_check = now + INTERVAL
        if self.sentinel is None:
            self.sentinel, self.expected, self.since = centre.copy(), math.inf, now
        return self.sentinel

    def record(self, asked_at: int, loss: float) -> None:
        if asked_at < self.since or (loss == math.inf and self.repeats):
            return
        if self.expected == math.inf and loss < math.inf:
            self.expected = loss
        elif loss == self.expected < math.inf:
            self.repeats += 1
        else:
            self.end()

    def end(self) -> None:
        self.sentinel, self.repeats = None, 0

    def has_lasted(self, size: int) -> bool:
        """Whether readings have repeated for longer than a network in `size` variables needs."""
        return self.repeats >= max(REPEATS, (60 + 10 * size) / INTERVAL)
