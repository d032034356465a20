"""Change detection: read one known point again now and then, and learn when changes come."""

import math
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

INTERVAL = 16  # Evaluations between checks,
LONG_INTERVAL = 100  # and when changes are announced or come on a known schedule.
HASTY = 4  # Changes in a row, each too soon to settle in, that mean noise or drift.
EXACT = 1e-11  # Readings that differ by a smaller share are the same.
FAILURES = 6  # Failed checks in a row that mean a change.
REMEMBERED = 5  # Changes, from which the period is learned.


@dataclass(slots=True)
class ChangeDetector:
    """Times count the trials asked. A change is `at` the first trial that feels it."""

    sentinel: np.ndarray | None = None
    expected: float = math.inf
    since: int = 0  # Checks asked before this time were of another sentinel.
    next_check: int = 0
    last_calm: int = 0  # The time of the last check that found no change.
    failures: int = 0
    announced: bool = False
    changes: list[tuple[int, int]] = field(default_factory=list)  # Earliest and latest times.
    window: tuple[int, int] | None = None  # When the next change is due.
    due: int = -1  # The same, once it is known to the trial.
    assumed: bool = False  # The last change was taken from the schedule, and not yet seen.
    last_change: int = 0
    hasty_changes: int = 0

    @property
    def is_hasty(self) -> bool:
        return self.hasty_changes >= HASTY

    def is_on_schedule(self, now: int) -> bool:
        """Whether to take it that the change has come. The check follows one trial later."""
        if now != self.due or self.last_calm != now - 1:
            return False
        self.assumed, self.next_check = True, now + 1
        return True

    def guard(self, point: np.ndarray, loss: float, now: int) -> None:
        """Check this reading from now on."""
        if loss != self.expected:
            self.sentinel, self.expected, self.since = point, loss, now

    def plan(self, now: int) -> None:
        """A check was just asked: set the time of the next."""
        relaxed = self.announced or self.due > now
        self.next_check = now + (LONG_INTERVAL if relaxed else INTERVAL)
        if self.window is not None and now < self.window[1]:
            self.next_check = min(self.next_check, max(now + 1, self.window[0] - 1))

    def differs(self, loss: float) -> bool:
        """Whether a check shows a change. One failure does not, but a run of them does."""
        self.failures = self.failures + 1 if loss == math.inf else 0
        if loss == math.inf:
            return self.failures >= FAILURES
        return not math.isclose(loss, self.expected, rel_tol=EXACT)

    def restart(self, now: int, settling_time: float) -> None:
        """After any change: wait for a new sentinel, and count the change if it came soon."""
        if now > self.last_change:
            is_hasty = now - self.last_change < settling_time
            self.hasty_changes = self.hasty_changes + 1 if is_hasty else 0
        self.sentinel, self.expected, self.failures = None, math.inf, 0
        self.since = self.last_change = now

    def record(self, at: int) -> None:
        """Note a change that was seen at this time, and work out when the next is due."""
        at = self.due if self.assumed else at
        self.assumed, self.next_check = False, 0
        self.changes = [*self.changes[1 - REMEMBERED :], (min(self.last_calm + 1, at), at)]
        self.last_calm, self.window, self.due = at, None, -1
        periods = [(b[0] - a[1], b[1] - a[0]) for a, b in pairwise(self.changes)]
        if len(periods) >= 2:
            shortest, longest = max(low for low, _ in periods), min(high for _, high in periods)
            if 0 <= longest - shortest <= 2 * INTERVAL:
                self.window = (self.changes[-1][0] + shortest, at + longest)
                self.due = self.window[0] if self.window[0] == self.window[1] else -1
