"""Points go out one at a time and come back in any order; the search thinks in batches."""

import math
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

DELAY_LEARNING = 0.05


class Move(IntEnum):
    """What a batch is for. The first two are the actions of the network's automaton."""

    CLONE = 0
    DESCEND = 1
    READ = 2  # The values of cells, after a change.
    SURVEY = 3  # Random points, of which one becomes a newcomer.
    SCAN = 4
    RIDGE = 5  # Whether a ridge parts a newcomer from a better peak.
    DUEL = 6  # Whether a challenger beats the follower.
    COMPARE = 7  # By how much a challenger trails it.


@dataclass(slots=True)
class Batch:
    """Points that are asked in a row, and whose losses are used together."""

    move: Move
    keys: list[int]  # The cell that it is for; in a reading, the cell of each point.
    points: np.ndarray
    mutations: np.ndarray | None = None
    exploring: bool = False
    first: int = 0  # The ticket of its first point.
    losses: list[float] = field(default_factory=list)
    missing: int = 0

    def successes(self) -> tuple[np.ndarray, np.ndarray]:
        """The points that did not fail, and their losses."""
        read = np.isfinite(self.losses)
        return self.points[read], np.array(self.losses)[read]


@dataclass(slots=True)
class Queue:
    """The batches that wait to be asked, and those that wait for results."""

    waiting: list[Batch] = field(default_factory=list)
    out: list[Batch] = field(default_factory=list)
    asked: int = 0
    end: int = 0  # The ticket after the last of the newest batch.
    delay: float = 1.0  # How many trials are out at once, on average.
    lowest: float = math.inf  # The lowest loss since the last change,
    best: tuple[np.ndarray, float] | None = (
        None  # and its reading, kept until there is a newer one.
    )

    def is_empty(self) -> bool:
        return self.asked == self.end and not self.waiting

    def awaits(self, ticket: int) -> bool:
        """Whether a ticket is of a batch that is still out."""
        return any(0 <= ticket - batch.first < len(batch.losses) for batch in self.out)

    def next_point(self) -> tuple[int, np.ndarray]:
        if self.asked == self.end:
            batch = self.waiting.pop(0)
            batch.first, batch.missing = self.asked, len(batch.points)
            batch.losses = [math.inf] * batch.missing
            self.end += batch.missing
            self.out.append(batch)
        batch = self.out[-1]
        self.asked += 1
        return self.asked - 1, batch.points[self.asked - 1 - batch.first]

    def record(self, ticket: int, loss: float) -> list[Batch]:
        """The batches that this result completes, or overtakes so far that the rest have failed."""
        self.delay += DELAY_LEARNING * (self.asked - ticket - self.delay)
        finished, unfinished = [], []
        for batch in self.out:
            row = ticket - batch.first
            if 0 <= row < len(batch.losses):
                batch.losses[row] = loss
                batch.missing -= 1
                if loss < self.lowest:
                    self.lowest, self.best = loss, (batch.points[row], loss)
            if batch.missing == 0 or row > len(batch.losses) + 2 * self.delay:
                finished.append(batch)
            else:
                unfinished.append(batch)
        self.out = unfinished
        return finished

    def clear(self) -> None:
        """Drop all work in progress: it belongs to a landscape that is gone."""
        self.waiting, self.out, self.end, self.lowest = [], [], self.asked, math.inf
