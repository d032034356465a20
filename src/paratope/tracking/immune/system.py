"""The default strategy: a network while readings repeat, and a patrol while they do not."""

import math
import statistics
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Self

import numpy as np

from paratope.plain import Array
from paratope.tracking.immune.batches import Queue
from paratope.tracking.immune.cube import Cube, distance
from paratope.tracking.immune.exact.network import Network
from paratope.tracking.immune.exact.watch import Watch
from paratope.tracking.immune.restless.follower import Follower
from paratope.tracking.immune.restless.lull import Lull
from paratope.tracking.immune.restless.patrol import Patrol
from paratope.tracking.strategy import Box

MAX_OBSERVED = 500
HEAD_START = 3  # So many of the best earlier measurements are read again first.
LARGEST_LOSS = 1e100  # Losses are clipped to this, so that their squares stay finite.


class Owner(IntEnum):
    """Whom a trial is for. A ticket holds this, and a number of the owner's choosing."""

    NETWORK = 0
    WATCH = 1
    FOLLOWER = 2
    PATROL = 3
    LULL = 4


OWNERS = len(Owner)
Request = tuple[Owner, int, np.ndarray]


@dataclass
class ImmuneSystem:
    """Reading one point twice shows whether the function is exact, or noisy or always drifting."""

    network: Network
    watch: Watch = field(default_factory=Watch)
    patrol: Patrol | None = None  # While there is one, the network and its watch are idle.
    lull: Lull = field(default_factory=Lull)
    observed: list[tuple[Array, float]] = field(default_factory=list)  # Not asked for.
    now: int = 0  # How many trials have been asked.

    @classmethod
    def begin(cls, box: Box, random: np.random.Generator) -> Self:
        return cls(Network(Cube.around(box), random))

    def ask(self) -> tuple[int, np.ndarray]:
        owner, number, point = self._ask_patrol(self.patrol) if self.patrol else self._ask_network()
        self.now += 1
        return number * OWNERS + owner, self.network.cube.to_box(point)

    def tell(self, ticket: int, point: np.ndarray, loss: float) -> None:
        (number, owner), loss = divmod(ticket, OWNERS), _clipped(loss)
        if self.patrol is None:
            if owner == Owner.NETWORK:
                self.network.tell(number, loss)
                if self.watch.sentinel is None:
                    self._guard_best(self.now)
            elif owner == Owner.WATCH and number >= self.watch.since:
                self._judge_check(number, loss)
        elif owner == Owner.PATROL:
            self.patrol.tell(number, loss)
        else:
            self.observe(point, loss)
            if owner == Owner.LULL:
                self.lull.record(number, loss)
                self._hand_back_if_calm(self.patrol)

    def observe(self, point: np.ndarray, loss: float) -> None:
        point, loss = self.network.cube.from_box(point), _clipped(loss)
        if self.patrol is not None:
            self.patrol.tell_follower(point, loss)
        elif loss < math.inf:
            self.observed.append((point, loss))
            if len(self.observed) > MAX_OBSERVED:  # Of a head start the best, and later the newest.
                losses = [loss for _, loss in self.observed]
                del self.observed[losses.index(max(losses)) if self.now == 0 else 0]
            if loss < self.network.queue.lowest < math.inf:
                self.network.suggest(point[None])

    def notify_change(self) -> None:
        if self.patrol is not None:
            self.patrol.follower.notify_change()
            self.lull.end()
        else:
            self.watch.announced = True
            self.network.change()
            self._after_change()

    def best(self) -> tuple[np.ndarray, float] | None:
        best = self.patrol.follower.best() if self.patrol else self.network.queue.best
        if best is None and self.observed:
            best = min(self.observed, key=lambda reading: reading[1])
        return None if best is None else (self.network.cube.to_box(best[0]), best[1])

    def _ask_network(self) -> Request:
        network, watch, now = self.network, self.watch, self.now
        if now == 0 and self.observed:
            ranked = sorted(self.observed, key=lambda reading: reading[1])
            count = HEAD_START if network.cube.may_roam else 1
            network.suggest(np.array([point for point, _ in ranked[:count]]))
        if watch.is_on_schedule(now):
            network.change()
        if (now < watch.next_check or watch.sentinel is None) and (request := network.ask()):
            return Owner.NETWORK, *request
        if watch.sentinel is None:
            self._guard_best(now + 1)
        assert watch.sentinel is not None
        watch.plan(now)
        return Owner.WATCH, now, watch.sentinel

    def _ask_patrol(self, patrol: Patrol) -> Request:
        if request := patrol.ask():
            return Owner.PATROL, *request
        if self.now >= self.lull.next_check:
            return Owner.LULL, self.now, self.lull.check(patrol.follower.here, self.now)
        return Owner.FOLLOWER, 0, patrol.follower.ask()

    def _guard_best(self, since: int) -> None:
        """Have the watch check the best reading from now on."""
        queue = self.network.queue
        if queue.best and queue.lowest < math.inf and self.network.memory.cells:
            self.watch.guard(*queue.best, since)

    def _judge_check(self, asked_at: int, loss: float) -> None:
        watch = self.watch
        if watch.differs(loss):
            if not watch.assumed:
                self.network.change()
            watch.record(asked_at)
            self._after_change()
        elif loss < math.inf:
            watch.last_calm, watch.assumed = asked_at, False
            self._guard_best(self.now)

    def _after_change(self) -> None:
        self.watch.restart(self.now, self._settling_time())
        if self.watch.is_restless and (best := self.network.queue.best):
            self._hand_over(*best)

    def _hand_over(self, point: np.ndarray, loss: float) -> None:
        """Start a patrol from the best reading, with the network's other peaks as its rivals."""
        cube, noise = self.network.cube, statistics.median(self.watch.differences or [0.0])
        random = np.random.default_rng(self.network.random.integers(2**63))
        follower = Follower.first(cube, random, point, loss, noise)
        follower.earlier, self.observed = self.observed, []
        self.patrol, self.lull = Patrol.around(follower, self.now), Lull()
        cells = sorted(self.network.memory.cells.values(), key=lambda c: distance(c.point, point))
        for cell in cells[1:]:
            self.patrol.add_rival(cell.point, 0.0, cell.radius)

    def _hand_back_if_calm(self, patrol: Patrol) -> None:
        """Start a new network from the follower's centre, if readings have long repeated."""
        if not self.lull.has_lasted(2 * self._settling_time()):
            return
        cube = self.network.cube
        queue = Queue.starting_at(self.now)
        queue.best = patrol.follower.best()
        self.network = Network(cube, self.network.random, queue=queue)
        self.network.suggest(cube.snap(queue.best[0])[None])
        self.patrol, self.watch = None, Watch(since=self.now, last_change=self.now)

    def _settling_time(self) -> float:
        """The evaluations that the network needs after a change, more if many are out at once."""
        return 25 + 5 * self.network.cube.span.size + 4 * self.network.queue.delay


def _clipped(loss: float) -> float:
    if -LARGEST_LOSS < loss < LARGEST_LOSS or loss == math.inf:
        return loss
    return math.copysign(LARGEST_LOSS, loss)
