"""A follower on the best peak known, and a patrol that looks for better ones.

A survey finds a rival, a ridge proves it a peak of its own, visits climb it and keep it in view,
and a duel gives it the lead. Such trials cost a running system dearly, so a credit rations them.
"""

import math
import statistics
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from paratope.tracking.immune import cloning
from paratope.tracking.immune.batches import Batch, Move, Queue
from paratope.tracking.immune.cell import Cell
from paratope.tracking.immune.cube import distance
from paratope.tracking.immune.restless.follower import Follower
from paratope.tracking.immune.restless.rival import Rival
from paratope.tracking.immune.selection import most_foreign

CAPACITY = 20
SETTLING = 6  # A new follower has this many surveys' worth of trials to itself,
TURNS = 2  # and later so many for each of the patrol's.
SURVEY_ODDS = 0.1  # Against a visit.
BIRTH_RADIUS = 0.3  # Of the distance to the nearest better peak.
LEAST_RADIUS = 1e-3
LOWEST_RIDGE = 0.03  # Of what a random point costs: a bend in a valley is no ridge.
# The credit, in which a random point costs 1:
FAILURE_COST = 20.0
FIRST_SURVEYS = 2  # It starts with enough for these.
ALLOWANCE, TRICKLE = 0.3, 0.01  # Each probe earns a share of its own cost and a little more,
STREAM = 0.3  # or this much once there are rivals.
MAX_FRUITLESS, FADE = 12, 0.25  # Searches that find nothing thin the first, and less so the second.


@dataclass
class Patrol:
    """It asks for a batch when one is due, and leaves all other trials to its `follower`."""

    follower: Follower
    queue: Queue
    credit: float
    owed: int  # Trials that the follower has before the next survey or visit.
    rivals: dict[int, Rival] = field(default_factory=dict)  # By a running number.
    born: int = 0
    now: int = 0  # How many of the follower's results have come.
    toll: float = 0.0  # What a random point costs, in loss.
    fruitless: int = 0

    @classmethod
    def around(cls, follower: Follower, first_ticket: int) -> Self:
        survey = _survey_size(follower)
        queue = Queue.starting_at(first_ticket)
        return cls(follower, queue, credit=FIRST_SURVEYS * survey, owed=SETTLING * survey)

    def ask(self) -> tuple[int, np.ndarray] | None:
        """A ticket and a point, or None if the trial is the follower's."""
        if self.queue.is_empty():
            if not self._is_due():
                return None
            self._send(self._search())
        return self.queue.next_point()

    def tell(self, ticket: int, loss: float) -> None:
        self.follower.wait()
        for batch in self.queue.record(ticket, loss):
            self._learn(batch)
            self.credit -= sum(map(self._cost, batch.losses))
            if test := self._test():  # It waits for no credit, as its subject would go stale.
                self._send(test)

    def tell_follower(self, point: np.ndarray, loss: float) -> None:
        self.follower.tell(point, loss)
        self.now, self.owed = self.now + 1, max(0, self.owed - 1)
        if self.credit < 0 and loss < math.inf:
            self.credit += self._earnings(loss)

    def add_rival(self, point: np.ndarray, gap: float, radius: float = math.inf) -> None:
        """Keep a point in view, whose peak's top may be `radius` away."""
        if len(self.rivals) == CAPACITY:
            del self.rivals[max(self.rivals, key=lambda key: self.rivals[key].gap)]
        radius = min(radius, BIRTH_RADIUS * distance(point, self._nearest_better(point, gap)))
        cell = Cell.at(point.copy(), math.inf, max(radius, LEAST_RADIUS))
        self.born += 1
        self.rivals[self.born] = Rival(cell, gap, self.now)

    def _is_due(self) -> bool:
        follower = self.follower
        return self.owed == 0 and self.credit >= 0 and follower.cube.may_roam and follower.is_fitted

    def _send(self, batch: Batch) -> None:
        batch.points = self.follower.cube.snap(batch.points)
        self.queue.waiting.append(batch)
        self.owed += TURNS * len(batch.points)

    def _earnings(self, loss: float) -> float:
        if self.rivals:
            return STREAM / (1 + FADE * self.fruitless)
        return (TRICKLE + ALLOWANCE * self._cost(loss)) / (1 + self.fruitless)

    def _cost(self, loss: float) -> float:
        if loss == math.inf:  # It may have done harm, unless trials fail anywhere.
            return 1.0 if self.follower.fails_at_times else FAILURE_COST
        excess = max(0.0, loss - self.follower.last_level)
        return excess / self.toll if excess < self.toll else 1.0

    def _search(self) -> Batch:
        """A survey, or a visit to the rival that needs one most."""
        follower, rivals = self.follower, self._idle_rivals()
        if not rivals or follower.random.random() < SURVEY_ODDS:
            points = follower.random.random((_survey_size(follower), follower.centre.size))
            return Batch(Move.SURVEY, [], points)
        key = max(rivals, key=lambda key: rivals[key].urgency(self.now, follower.noise))
        rivals[key].visited = self.now
        points, mutations = cloning.clone(rivals[key].cell, 0, follower.random)
        return Batch(Move.CLONE, [key], np.vstack([follower.here, points]), mutations)

    def _test(self) -> Batch | None:
        """A duel or a search for a ridge, if any rival needs one."""
        for key, rival in self._idle_rivals().items():
            if rival.gap < -self.follower.noise:
                return Batch(Move.DUEL, [key], rival.duel_with(self.follower.here))
            if rival.visits_to_test <= 0:
                better = self._nearest_better(rival.cell.centre, rival.gap)
                return Batch(Move.RIDGE, [key], rival.way_to(better))
        return None

    def _learn(self, batch: Batch) -> None:
        if batch.move == Move.SURVEY:
            self._welcome(batch)
            return
        [key], noise = batch.keys, self.follower.noise
        if (rival := self.rivals.get(key)) is None:
            return
        if batch.mutations is not None:
            rival.climb(batch.points, batch.mutations, batch.losses, noise)
        elif batch.move == Move.DUEL:
            if rival.judge_duel(batch.losses):
                self._crown(self.rivals.pop(key), batch)
        elif not rival.judge_ridge(batch.losses, noise, LOWEST_RIDGE * self.toll):
            del self.rivals[key]
            self.fruitless = min(self.fruitless + 1, MAX_FRUITLESS)
        elif not rival.is_proven:
            rival.is_proven = True
            self.fruitless //= 2

    def _welcome(self, survey: Batch) -> None:
        """Make a rival of a point that beats the leader, or else of the most foreign one."""
        points, losses = survey.successes()
        if not losses.size:
            return
        gaps = losses - self.follower.last_level
        self.toll = float(np.median(np.abs(gaps)))
        peaks = [(rival.cell.centre, rival.gap) for rival in self.rivals.values()]
        peaks.append((self.follower.centre, 0.0))
        row = gaps.argmin() if gaps.min() < 0 else most_foreign(points, gaps, peaks)
        self.add_rival(points[row], float(gaps[row]))

    def _crown(self, winner: Rival, duel: Batch) -> None:
        """Start a follower on the winner's peak, and keep the old leader as a rival."""
        old, level = self.follower, statistics.median_low(duel.losses[1::2])
        self.follower = old.moved_to(duel.points[1], level, winner.cell.radius)
        self.owed = SETTLING * _survey_size(old)
        for rival in self.rivals.values():
            rival.gap -= winner.gap
        self.add_rival(duel.points[0], -winner.gap, old.probes.spread)

    def _idle_rivals(self) -> dict[int, Rival]:
        busy = {key for batch in (*self.queue.waiting, *self.queue.out) for key in batch.keys}
        return {key: rival for key, rival in self.rivals.items() if key not in busy}

    def _nearest_better(self, point: np.ndarray, gap: float) -> np.ndarray:
        better = [rival.cell.centre for rival in self.rivals.values() if rival.gap < gap]
        return min([self.follower.centre, *better], key=lambda other: distance(other, point))


def _survey_size(follower: Follower) -> int:
    return 5 + 2 * follower.centre.size
