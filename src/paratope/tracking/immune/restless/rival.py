"""A peak other than the follower's, and how each kind of batch about it is judged."""

import math
import statistics
from dataclasses import dataclass

import numpy as np

from paratope.tracking.immune import cloning
from paratope.tracking.immune.cell import Cell

RETEST = 6  # Visits between two searches for its ridge.
RIDGE_STOPS = np.array([0.0, 0.0, 0.25, 0.5, 0.75])  # Its own centre twice, then on the way.
DUEL_ROUNDS = 6
SURE = 3.0  # Standard errors.
GAP_LEARNING = 0.6
HOPE = 2.0  # Times its cell's promise, for each variable: how much it may yet gain.
LEAST_INTEREST = 0.1  # In a rival that is far behind, against about 1 in one that may win.
FAINT, WIDENING = 2.0, 1.3  # Clones that differ by less than twice the noise are spread wider.


@dataclass(slots=True)
class Rival:
    """Its loss is kept as a `gap` above the leader's, which a drifting baseline leaves alone."""

    cell: Cell
    gap: float
    visited: int  # The time of its last visit.
    visits_to_test: int = 0
    is_proven: bool = False  # Whether a ridge has ever parted it from the better peaks.

    def urgency(self, now: int, noise: float) -> float:
        """It grows with the time since the last visit, and faster if the rival may win."""
        reach = HOPE * math.sqrt(self.cell.centre.size) * self.cell.promise + noise
        chance = 1.0 if self.gap <= 0 else 1 - self.gap / (reach + self.gap)
        return (now - self.visited) * (LEAST_INTEREST + chance**2)

    def climb(
        self, points: np.ndarray, mutations: np.ndarray, losses: list[float], noise: float
    ) -> None:
        """Learn from a visit, which reads the leader's centre, then its own, then its clones."""
        self.visits_to_test -= 1
        self.cell.loss = math.inf  # An earlier reading may have been lucky.
        cloning.recombine(self.cell, points[1:], mutations, losses[1:])
        if (read := _finite(losses[1:])) and np.std(read) <= FAINT * noise:
            self.cell.radius *= WIDENING
        if max(losses[:2]) < math.inf:
            self.gap += GAP_LEARNING * (losses[1] - losses[0] - self.gap)

    def way_to(self, better: np.ndarray) -> np.ndarray:
        """The points at which to look for a ridge between this peak and a better one."""
        return self.cell.centre + RIDGE_STOPS[:, None] * (better - self.cell.centre)

    def judge_ridge(self, losses: list[float], noise: float, least: float) -> bool:
        """Whether the losses on that way surely rise, and by the `least` that counts as a ridge."""
        self.visits_to_test = RETEST
        own, between = _finite(losses[:2]), max(_finite(losses[2:]), default=math.inf)
        return bool(own) and between > statistics.fmean(own) + SURE * noise + least

    def duel_with(self, leader: np.ndarray) -> np.ndarray:
        """The leader's centre and its own by turns, so that drift favours neither."""
        return np.tile([leader, self.cell.centre], (DUEL_ROUNDS, 1))

    def judge_duel(self, losses: list[float]) -> bool:
        """Whether it surely won. If not, it must gain on the leader before it has another duel."""
        gaps = _finite([own - lead for lead, own in zip(losses[::2], losses[1::2], strict=True)])
        if len(gaps) <= DUEL_ROUNDS // 2:
            self.gap = 0.0
            return False
        mean = statistics.fmean(gaps)
        has_won = mean < -SURE * float(np.std(gaps, ddof=1)) / math.sqrt(len(gaps))
        self.gap = mean if has_won else max(mean, 0.0)
        return has_won


def _finite(values: list[float]) -> list[float]:
    return [value for value in values if math.isfinite(value)]
