"""A peak other than the follower's, and how each kind of batch about it is judged."""

import math
import statistics
from dataclasses import dataclass

import numpy as np

from paratope.tracking.immune import cloning
from paratope.tracking.immune.cell import Cell
from paratope.tracking.immune.cube import distance

COMPARISONS = 4  # Between two climbs.
CLIMB_COST = 4.0  # Against a comparison.
CLOSING_IN = 0.8  # A climb that leaves less than this share of the deficit earns another.
RETEST = 6  # Climbs between two searches for its ridge.
RIDGE_STOPS = np.array([0.0, 0.2, 0.4, 0.6, 0.8])  # On the way to a better peak.
DUEL_ROUNDS = 6
SURE = 3.0  # Standard errors.
DEFICIT_LEARNING = 0.6
HOPE = 2.0  # Times its cell's promise, for each variable: how much it may yet gain.
LEAST_INTEREST = 0.1  # In a challenger that is far behind, against about 1 in one that may win.
FAINT, WIDENING = 2.0, 1.3  # Clones that differ by less than twice the noise are spread wider,
NARROWING = 0.5  # and those that all do worse than their centre are drawn in.


@dataclass(slots=True)
class Challenger:
    """Its `deficit` is its loss less the leader's, which a drifting baseline leaves alone."""

    cell: Cell
    deficit: float
    visited: int  # The time of its last visit.
    visits_to_test: int = 0
    comparisons: int = 0  # Since its last climb.
    is_closing_in: bool = True  # Whether it is new, or its last climb gained much of its deficit.
    is_proven: bool = False  # Whether a ridge has ever parted it from the better peaks.

    def urgency(self, now: int, noise: float) -> float:
        """It grows with the time since the last visit, and faster if the challenger may win."""
        reach = HOPE * math.sqrt(self.cell.centre.size) * self.cell.promise + noise
        chance = 1.0 if self.deficit <= 0 else 1 - self.deficit / (reach + self.deficit)
        return (
            (now - self.visited)
            * (LEAST_INTEREST + chance**2)
            / (CLIMB_COST if self.needs_climb() else 1)
        )

    def needs_climb(self) -> bool:
        """Or else a visit reads only its centre, which costs far less."""
        may_win = self.deficit < HOPE * math.sqrt(self.cell.centre.size) * self.cell.promise
        return self.comparisons >= (0 if may_win and self.deficit > 0 else COMPARISONS)

    def beside(self, leader: np.ndarray) -> np.ndarray:
        return np.array([leader, self.cell.centre, leader])

    def compare(self, losses: list[float]) -> None:
        self.comparisons += 1
        if max(losses) < math.inf:
            self.cell.loss = losses[1]
            self.deficit += DEFICIT_LEARNING * (
                losses[1] - (losses[0] + losses[2]) / 2 - self.deficit
            )

    def climb(
        self, points: np.ndarray, mutations: np.ndarray, losses: list[float], noise: float
    ) -> None:
        """Learn from a visit, which reads the leader's centre, then its own, then its clones."""
        self.visits_to_test, self.comparisons, before = self.visits_to_test - 1, 0, self.deficit
        self.cell.loss = math.inf  # An earlier reading may have been lucky.
        cloning.recombine(self.cell, points[1:], mutations, losses[1:])
        cell, row = self.cell, 1
        if (read := _finite(losses[1:])) and np.std(read) <= FAINT * noise:
            cell.radius *= WIDENING
        elif read:  # The readings are clear, so the best of them is to be trusted.
            row += int(np.argmin(losses[1:]))
            cell.centre, cell.radius = (
                points[row].copy(),
                cell.radius * (NARROWING if row == 1 else NARROWING**0.3),
            )
        cell.point, cell.loss = cell.centre.copy(), losses[row]
        if max(losses[0], losses[row]) < math.inf:
            self.deficit += (DEFICIT_LEARNING if row == 1 else 1) * (
                losses[row] - losses[0] - self.deficit
            )
        self.is_closing_in = noise < self.deficit < CLOSING_IN * before

    def way_to(self, better: np.ndarray) -> np.ndarray:
        """The points at which to look for a ridge between this peak and a better one."""
        return self.cell.centre + RIDGE_STOPS[:, None] * (better - self.cell.centre)

    def judge_ridge(
        self, points: np.ndarray, losses: list[float], least: float, failures_count: bool
    ) -> bool:
        """Whether the losses on that way rise by the `least` that counts as a ridge.

        If so, it moves to the best stop before the highest ridge. A failure is a ridge too,
        unless trials fail anywhere.
        """
        self.visits_to_test = RETEST
        with np.errstate(invalid="ignore"):
            rises = np.nan_to_num(
                losses - np.minimum.accumulate(losses), posinf=np.inf if failures_count else 0.0
            )
        if rises.max() <= least:
            return False
        if stop := int(np.argmin(losses[: rises.argmax()])):
            self.deficit += losses[stop] - losses[0] if losses[0] < math.inf else 0.0
            self.cell.point, self.cell.loss = points[stop].copy(), losses[stop]
            self.cell.recentre()
        apart = distance(points[0], points[1]) * math.sqrt(points[0].size)
        self.cell.radius = min(self.cell.radius, apart / 2)
        return True

    def duel_with(self, leader: np.ndarray, by_turns: bool) -> np.ndarray:
        """The leader's centre and its own, in an order in which drift favours neither."""
        return np.where(_own_turns(by_turns)[:, None], self.cell.centre, leader)

    def judge_duel(self, losses: list[float], by_turns: bool) -> bool:
        """Whether it surely won. If not, it must gain on the leader before it has another duel."""
        turns = _own_turns(by_turns)
        own, leader = np.array(losses)[turns].tolist(), np.array(losses)[~turns].tolist()
        deficits = _finite([mine - its for mine, its in zip(own, leader, strict=True)])
        self.cell.loss = statistics.median_low(own)
        if len(deficits) <= DUEL_ROUNDS // 2:
            self.deficit = 0.0
            return False
        mean = statistics.fmean(deficits)
        has_won = mean < -SURE * float(np.std(deficits, ddof=1)) / math.sqrt(len(deficits))
        self.deficit = mean if has_won else max(mean, 0.0)
        return has_won


def _own_turns(by_turns: bool) -> np.ndarray:
    """Under `max_step` each change of place is a walk, so there are only two."""
    turns = np.arange(2 * DUEL_ROUNDS)
    return turns % 2 == 1 if by_turns else np.abs(turns - DUEL_ROUNDS + 0.5) < DUEL_ROUNDS / 2


def _finite(values: list[float]) -> list[float]:
    return [value for value in values if math.isfinite(value)]
