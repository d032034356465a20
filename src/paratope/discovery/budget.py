"""How much of a search's work, or of its time, is left."""

import math
import time

from paratope.problem.settings import Settings

WORK = 3.4e9  # the budget at an effort of 1: about 10 s of one core
_GRACE = 0.3  # seconds past the limit, before finishing is cut short
_FINISHING_REVIEWS = 3  # Finishing the front takes about as long as this many reviews.


class Budget:
    def __init__(self, settings: Settings, rows: int) -> None:
        self.seconds, self._started = settings.max_time, time.monotonic()
        # A few rows support only small formulas, and those are soon all tried.
        self.total = settings.effort * WORK * min(1.0, max(rows, 8) / 40)
        self.work = self.evaluations = 0
        self.review_seconds = 0.0  # the longest that judging one turn's formulas has taken
        self.is_cut_short = False

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    def is_late(self) -> bool:
        return self.is_cut_short or (
            self.seconds is not None and self.elapsed > self.seconds + _GRACE
        )

    @property
    def left(self) -> float:
        """Of the work or, at the pace so far, of the time, less some for finishing."""
        if self.seconds is None:
            return self.total - self.work
        finishing = min(_FINISHING_REVIEWS * self.review_seconds + 0.2, self.seconds / 3)
        elapsed = self.elapsed
        return (self.seconds - finishing - elapsed) * self.work / elapsed if self.work else math.inf

    @property
    def fraction(self) -> float:
        return self.work / (self.work + max(self.left, 1.0))

    def left_until(self, fraction: float) -> float:
        left = self.left
        return left if math.isinf(left) else fraction * (self.work + left) - self.work
