"""The search for a better peak than the follower's, under noise or constant drift.

A survey finds a challenger, a ridge proves it a peak of its own, visits climb it and keep it in
view, and a duel gives it the lead. Such trials cost a running system dearly, so they are rationed.
"""

import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from paratope.tracking.immune import cloning
from paratope.tracking.immune.batches import Batch, Move, Queue
from paratope.tracking.immune.cube import distance, distances
from paratope.tracking.immune.local_model import Lock, Shared
from paratope.tracking.immune.negative_selection import most_foreign
from paratope.tracking.immune.noisy.challenger import SURE, Challenger
from paratope.tracking.immune.noisy.follower import Follower
from paratope.tracking.immune.readings import successes
from paratope.tracking.strategy import Peak

CAPACITY = 20
SETTLING = 6  # A new follower has this many surveys' worth of trials to itself,
TURNS = 2  # and later this many trials for each of the search's.
BIRTH_RADIUS = 0.3  # Of the distance to the nearest better peak.
TWIN = 0.4  # Of the distance between two peaks.
LEAST_RADIUS = 1e-3
# A ridge's least height: in noise, plus a share of a random point's cost, as a mere bend is none.
RIDGE_IN_NOISE, LOWEST_RIDGE = 4.0, 0.08
# Surveys and visits each have a credit, in which a random point costs 1.
FAILURE_COST = 20.0
FIRST_SURVEYS = 2  # The first starts with enough for these.
ALLOWANCE, TRICKLE = 0.3, 0.015  # A probe earns surveys a share of its own cost and a little more,
SURVEY_STREAM, VISIT_STREAM = 0.018, 0.015  # or each credit this much once there are challengers.
MAX_FRUITLESS, FADE = 12, 0.25  # Searches that find nothing thin the first, and less so the second.
# A start on a lone peak in flat ground is there because no search would find it. A GLIMPSE of
# random points shows that, and then surveys earn only the NEEDLE_TRICKLE.
FLAT = 6.0  # Times the noise: the range of readings on flat ground.
GLIMPSE, NEEDLE_TRICKLE = 3, 0.0005
SEARCHING_FADE, LIVE_FADE = 2, 5  # Each divides the trickle by this: with no start, and with one.
NEWS = 0.3  # Of what a random point costs: when the level has changed by this, so may all else.


@dataclass
class PeakSearch:
    """It asks for a batch when one is due, and leaves all other trials to its `follower`."""

    shared: Shared
    follower: Follower
    survey_credit: float
    owed: int  # Trials that the follower has before the next survey or visit.
    queue: Queue = field(default_factory=Queue)
    challengers: dict[int, Challenger] = field(default_factory=dict)  # By their cells' keys.
    start: Peak | None = None  # The start and its last reading, until it is read again.
    now: int = 0  # How many of the follower's results have come.
    visit_credit: float = 0.0
    toll: float = 0.0  # What a random point costs, in loss.
    fruitless: int = 0
    surveyed_level: float = 0.0  # The follower's, at the last survey.

    @classmethod
    def around(cls, shared: Shared, follower: Follower) -> Self:
        """The best of the archive's peaks are its first challengers."""
        survey, cells = _survey_size(follower), shared.archive.cells
        search = cls(shared, follower, (FIRST_SURVEYS - 1) * (survey + 2), SETTLING * survey)
        if shared.archive.is_needle:
            search.survey_credit = -GLIMPSE
        for key in sorted(cells, key=lambda key: cells[key].loss)[:CAPACITY]:
            cells[key].recentre()
            search._challenge_with(key, 0.0)
        if (start := shared.cube.start_point) is not None and shared.cube.may_roam:
            points, losses = successes(shared.history.rows)
            if losses.size and (there := distances(start[None], points)[0] < 1e-6).any():
                search.start = start, float(np.median(losses[there]))
        return search

    def ask(self) -> tuple[int, np.ndarray] | None:
        """A ticket and a point, or None if the trial is the follower's."""
        if self.queue.is_empty():
            if self._has_fallen_below_start():
                assert self.start is not None
                self._send(Batch(Move.READ, [], self.start[0][None]))
                self.start = None
            elif self._is_due() and (batch := self._search()):
                self._send(batch)
            else:
                return None
        return self.queue.next_point()

    def tell(self, ticket: int, loss: float) -> None:
        self.follower.wait()
        for batch in self.queue.record(ticket, loss):
            self._learn(batch)
            cost = sum(map(self._cost, batch.losses))
            if batch.move == Move.SURVEY and self.fruitless:
                # What is left of the first credit must not bring the next survey forward.
                self.survey_credit = min(self.survey_credit, 0.0)
            if batch.exploring:
                self.survey_credit -= cost
            else:
                self.visit_credit -= cost
            if test := self._test():  # It waits for no credit, as its subject would go stale.
                self._send(test)

    def tell_follower(self, point: np.ndarray, loss: float) -> None:
        self.follower.tell(point, loss)
        self.now, self.owed = self.now + 1, max(0, self.owed - 1)
        if abs(self.follower.last_level - self.surveyed_level) > NEWS * self.toll > 0:
            self.fruitless = 0
        if self.survey_credit < 0 and loss < math.inf:
            self.survey_credit += self._earnings(loss)
        self.visit_credit = min(self.visit_credit + VISIT_STREAM, 0.0)

    def consider(self, point: np.ndarray, loss: float) -> None:
        """A reading elsewhere that beats the follower earns a duel."""
        follower = self.follower
        deficit = loss - follower.last_level
        if deficit < -SURE * follower.noise and not follower.is_near(point):
            self.add_challenger(point, deficit, follower.probes.radius)
            if self.queue.is_empty() and (test := self._test()):
                self._send(test)

    def resume(self, lock: Lock) -> None:
        """Go on after a hold: from the lock, if the follower has strayed from it."""
        self.queue.clear()
        if distance(self.follower.here, lock.point) < lock.width:
            self.follower.notify_change()
        else:
            self.follower.move_to(lock.point, lock.loss)

    def add_challenger(self, point: np.ndarray, deficit: float, radius: float = math.inf) -> None:
        """Keep a point in view, whose peak's top may be `radius` away."""
        if len(self.challengers) == CAPACITY:
            self._dismiss(max(self.challengers, key=lambda key: self.challengers[key].deficit))
        key = self.shared.archive.add(point, self.follower.last_level + deficit, radius)
        self._challenge_with(key, deficit)

    def _challenge_with(self, key: int, deficit: float) -> None:
        cell = self.shared.archive.cells[key]
        apart = distance(cell.point, self._nearest_better(cell.point, deficit))
        cell.radius = max(min(cell.radius, BIRTH_RADIUS * apart), LEAST_RADIUS)
        self.challengers[key] = Challenger(cell, deficit, self.now)

    def _dismiss(self, key: int) -> Challenger:
        del self.shared.archive.cells[key]
        return self.challengers.pop(key)

    def _has_fallen_below_start(self) -> bool:
        if self.start is None or self.owed:
            return False
        return self.follower.last_level > self.start[1] + 2 * SURE * self.follower.noise

    @property
    def _is_needle(self) -> bool | None:
        return self.shared.archive.is_needle

    def _is_due(self) -> bool:
        """Under a lag, a far trial would smear the readings that follow it."""
        follower, lags = self.follower, any(self.shared.response.delay[1:])
        return self.owed == 0 and follower.cube.may_roam and follower.is_fitted and not lags

    def _send(self, batch: Batch) -> None:
        batch.points = self.follower.cube.snap(batch.points)
        self.queue.waiting.append(batch)
        self.owed += TURNS * len(batch.points)

    def _earnings(self, loss: float) -> float:
        if self._is_needle:
            return NEEDLE_TRICKLE
        if self.challengers:
            return SURVEY_STREAM / (1 + FADE * self.fruitless)
        fade = SEARCHING_FADE if self.shared.cube.start_point is None else LIVE_FADE
        return TRICKLE / fade**self.fruitless + ALLOWANCE * self._cost(loss) / (1 + self.fruitless)

    def _cost(self, loss: float) -> float:
        if loss == math.inf:  # It may have done harm, unless trials fail anywhere.
            return 1.0 if self.follower.fails_at_times else FAILURE_COST
        excess = max(0.0, loss - self.follower.last_level)
        return excess / self.toll if excess < self.toll else 1.0

    def _search(self) -> Batch | None:
        """A survey, or a visit to the challenger that needs one most."""
        follower = self.follower
        if self.survey_credit >= 0:
            may_be_needle = follower.cube.start_point is not None and self._is_needle is not False
            points = _latin_hypercube(
                GLIMPSE if may_be_needle else _survey_size(follower), self.shared
            )
            return Batch(
                Move.SURVEY, [], np.vstack([follower.here, points, follower.here]), exploring=True
            )
        if self.visit_credit < 0 or not (challengers := self._idle_challengers()):
            return None
        key = max(challengers, key=lambda key: challengers[key].urgency(self.now, follower.noise))
        challengers[key].visited = self.now
        if not challengers[key].needs_climb():
            return Batch(Move.COMPARE, [key], challengers[key].beside(follower.here))
        return self._climb(key)

    def _climb(self, key: int) -> Batch:
        points, mutations = cloning.clone(self.challengers[key].cell, 0, self.shared.random)
        return Batch(Move.CLONE, [key], np.vstack([self.follower.here, points]), mutations)

    def _test(self) -> Batch | None:
        """A duel, a search for a ridge or a promising climb, if any challenger needs one."""
        for key, challenger in self._idle_challengers().items():
            if challenger.deficit < -self.follower.noise:
                return Batch(
                    Move.DUEL,
                    [key],
                    challenger.duel_with(self.follower.here, self.shared.cube.may_roam),
                )
            if challenger.visits_to_test <= 0 and self.shared.cube.may_roam:
                better = self._nearest_better(challenger.cell.centre, challenger.deficit)
                way = challenger.way_to(better)
                return Batch(Move.RIDGE, [key], way, exploring=not challenger.is_proven)
            if challenger.is_closing_in and challenger.is_proven:
                challenger.is_closing_in = False
                return self._climb(key)
        return None

    def _learn(self, batch: Batch) -> None:
        if batch.move == Move.READ:
            self.consider(batch.points[0], batch.losses[0])
            self.start = batch.points[0], batch.losses[0]
            return
        if batch.move == Move.SURVEY:
            self._welcome(batch)
            return
        [key], noise = batch.keys, self.follower.noise
        if (challenger := self.challengers.get(key)) is None:
            return
        if batch.mutations is not None:
            challenger.climb(batch.points, batch.mutations, batch.losses, noise)
        elif batch.move == Move.COMPARE:
            challenger.compare(batch.losses)
        elif batch.move == Move.DUEL:
            if challenger.judge_duel(batch.losses, self.shared.cube.may_roam):
                self._crown(self._dismiss(key), batch)
        elif not challenger.judge_ridge(
            batch.points,
            batch.losses,
            RIDGE_IN_NOISE * noise + LOWEST_RIDGE * self.toll,
            not self.follower.fails_at_times,
        ):
            self._dismiss(key)
            self.fruitless = min(self.fruitless + 1, MAX_FRUITLESS)
        elif not challenger.is_proven:
            challenger.is_proven = True
            self._retest_twins_of(challenger.cell.centre, self.follower.centre)
            self.fruitless //= 2

    def _welcome(self, survey: Batch) -> None:
        """Make a challenger of a point that beats the leader, or else of the most foreign one.

        The survey begins and ends at the leader, which shows how the level has moved meanwhile.
        """
        losses, level = np.array(survey.losses), self.follower.last_level
        ends = np.where(losses[[0, -1]] < math.inf, losses[[0, -1]], level)
        if np.abs(ends - level).max() < SURE * self.follower.noise:
            ends[:] = level
        deficits = (losses - np.linspace(ends[0], ends[1], losses.size))[1:-1]
        points, deficits = survey.points[1:-1][deficits < math.inf], deficits[deficits < math.inf]
        if not deficits.size:
            return
        self.surveyed_level = self.follower.last_level
        self.toll = float(np.median(np.abs(deficits)))
        is_flat = (
            deficits.size > 2 and np.ptp(deficits) < FLAT * self.follower.noise < deficits.min()
        )
        if self.shared.cube.start_point is not None and self._is_needle is not False:
            self.shared.archive.is_needle = bool(is_flat)
        if is_flat:
            self.fruitless = min(self.fruitless + 1, MAX_FRUITLESS)
            self.survey_credit = min(self.survey_credit, 0.0)
            return
        peaks = [
            (challenger.cell.centre, challenger.deficit) for challenger in self.challengers.values()
        ]
        peaks.append((self.follower.centre, 0.0))
        row = deficits.argmin() if deficits.min() < 0 else most_foreign(points, deficits, peaks)
        self.add_challenger(points[row], float(deficits[row]))

    def _crown(self, winner: Challenger, duel: Batch) -> None:
        """Move the follower to the winner's peak, and keep the old leader as a challenger."""
        radius = self.follower.probes.radius
        self.follower.move_to(winner.cell.centre, winner.cell.loss)
        self.owed = SETTLING * _survey_size(self.follower)
        for challenger in self.challengers.values():
            challenger.deficit -= winner.deficit
        self._retest_twins_of(winner.cell.centre, duel.points[0])
        self.add_challenger(duel.points[0], -winner.deficit, radius)

    def _retest_twins_of(self, top: np.ndarray, other: np.ndarray) -> None:
        """Those much nearer to a new `top` than the `other` peak is may be on its slopes."""
        for challenger in self.challengers.values():
            if 0 < distance(challenger.cell.centre, top) < TWIN * distance(top, other):
                challenger.visits_to_test = 0

    def _idle_challengers(self) -> dict[int, Challenger]:
        busy = {key for batch in (*self.queue.waiting, *self.queue.out) for key in batch.keys}
        return {key: challenger for key, challenger in self.challengers.items() if key not in busy}

    def _nearest_better(self, point: np.ndarray, deficit: float) -> np.ndarray:
        better = [
            challenger.cell.centre
            for challenger in self.challengers.values()
            if challenger.deficit < deficit
        ]
        return min([self.follower.centre, *better], key=lambda other: distance(other, point))


def _survey_size(follower: Follower) -> int:
    return 4 + follower.centre.size


def _latin_hypercube(count: int, shared: Shared) -> np.ndarray:
    shape = count, shared.cube.span.size
    return (shared.random.random(shape).argsort(axis=0) + shared.random.random(shape)) / count
