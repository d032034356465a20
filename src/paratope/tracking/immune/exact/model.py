"""The immune network, and the checks that tell it when the landscape has changed."""

import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from paratope.tracking.immune.cube import distance
from paratope.tracking.immune.exact.budget import LIVE_THRIFT
from paratope.tracking.immune.exact.changes import INTERVAL, ChangeDetector
from paratope.tracking.immune.exact.network import Network
from paratope.tracking.immune.local_model import LocalModel, Lock, Shared
from paratope.tracking.strategy import NO_TICKET, Observation, Peak

NETWORK, CHECK = range(2)  # Whom a trial is for. A ticket holds this, and a number of theirs.
HEAD_START = 3  # The best earlier measurements, which are read again first.
ON_TOP = 0.01  # A leader whose top is within this distance is on it.
LEAST_WIDTH = 0.01  # Of the probes that would show whether the signal is gone.
# Where every variable is an integer: the readings that are kept to answer from,
MAX_ANSWERS, ANSWERS_IN_A_ROW = 1000, 300  # and the answers that are given before a check is asked.


@dataclass
class ExactModel(LocalModel):
    """Its times count the trials asked, but for the stops of a walk."""

    shared: Shared
    network: Network
    detector: ChangeDetector = field(default_factory=ChangeDetector)
    answers: dict[tuple[float, ...], float] = field(default_factory=dict)
    now: int = 0
    calm_until: int = 0  # The history's time when readings last repeated for long.
    has_repeated: bool = False
    has_stayed: bool = False  # Whether the best point hardly moved between the last two checks.

    @classmethod
    def at(cls, shared: Shared, best: Peak | None = None) -> Self:
        """From the start, or else from this point and the archive's peaks."""
        network = Network(shared.cube, shared.random, shared.archive)
        if shared.cube.start_point is not None:
            network.budget.thrift = LIVE_THRIFT
        if best is not None:
            point = shared.cube.snap(best[0])
            shared.archive.add(point, best[1])
            network.change()
            network.queue.best = point, best[1]
        return cls(shared, network, calm_until=shared.history.time if best else 0)

    @property
    def is_unfit(self) -> bool:
        """Whether its readings do not repeat after all."""
        return self.detector.is_hasty or (not self.has_repeated and bool(self.detector.changes))

    def ask(self) -> tuple[int, np.ndarray]:
        network, detector, now = self.network, self.detector, self.now
        if now == 0 and not network.archive.cells:
            self._suggest_head_start()
        self.now += 1
        if detector.is_on_schedule(now):
            self._change()
        if (now < detector.next_check or detector.sentinel is None) and (asked := self._ask_new()):
            return 2 * asked[0] + NETWORK, asked[1]
        if detector.sentinel is None:
            self._guard_best(now + 1)
        assert detector.sentinel is not None
        detector.plan(now)
        return 2 * now + CHECK, detector.sentinel

    def tell(self, ticket: int, observation: Observation) -> None:
        network, loss = self.network, observation.loss
        if ticket == NO_TICKET:
            if observation.is_trial and self.shared.cube.may_roam and self.now > 0:
                self.now += 1
            if loss < network.queue.lowest < math.inf:
                network.suggest(observation.point[None])
            return
        number, owner = divmod(ticket, 2)
        if owner == CHECK:
            if number >= self.detector.since:
                self._judge_check(number, loss)
            return
        if self.has_repeated and network.queue.lowest != loss < math.inf > network.queue.lowest:
            self.shared.history.has_responded = True
        if self.shared.cube.is_lattice and loss < math.inf and network.queue.awaits(number):
            if len(self.answers) == MAX_ANSWERS:  # A change that the checks miss is found in time.
                self.answers.clear()
            self.answers[_key(observation.point)] = loss
        network.tell(number, loss)
        if self.detector.sentinel is None:
            self._guard_best(self.now)

    def notify_change(self) -> None:
        self.detector.announced = True
        self._change()
        self._restart_checks()

    def resume(self, lock: Lock) -> None:
        self.network.change()
        self.network.suggest(lock.point[None])
        self.network.queue.best = lock.point, lock.loss
        self.answers, self.detector = {}, ChangeDetector(since=self.now, last_change=self.now)

    def best(self) -> Peak | None:
        if self.network.queue.best is None and (earlier := self._head_start()):
            return earlier[0].point, earlier[0].loss
        return self.network.queue.best

    def lock(self) -> Lock | None:
        if (best := self.network.queue.best) is None:
            return None
        return Lock(*best, noise=0.0, width=LEAST_WIDTH, cost=0.0)

    def is_on_top(self) -> bool:
        archive, cube = self.shared.archive, self.shared.cube
        if not archive.cells:
            return False
        leader = archive.cells[archive.leader()]
        return self.has_stayed or leader.radius < max(ON_TOP, *cube.grain(leader.point))

    def _head_start(self) -> list[Observation]:
        rows = (row for row in self.shared.history.rows if row.loss < math.inf)
        return sorted(rows, key=lambda row: row.loss)

    def _suggest_head_start(self) -> None:
        if earlier := self._head_start()[: HEAD_START if self.shared.cube.may_roam else 1]:
            self.network.suggest(self.shared.cube.snap(np.array([row.point for row in earlier])))

    def _ask_new(self) -> tuple[int, np.ndarray] | None:
        """The network's next point whose reading is not known already."""
        self.network.resolution = self.shared.resolution
        for _ in range(ANSWERS_IN_A_ROW):
            asked = self.network.ask()
            if not (asked and self.answers) or (loss := self._answer(asked[1])) is None:
                return asked
            self.network.tell(asked[0], loss)
        return None if self.network.queue.lowest < math.inf else self.network.ask()

    def _answer(self, point: np.ndarray) -> float | None:
        return self.answers.get(_key(self.shared.cube.snap(point)))

    def _change(self) -> None:
        self.network.change()
        self.answers, self.has_stayed = {}, False

    def _guard_best(self, since: int) -> None:
        """Have the best reading checked from now on."""
        queue = self.network.queue
        if queue.best and queue.lowest < math.inf and self.network.archive.cells:
            self.detector.guard(*queue.best, since)

    def _judge_check(self, asked_at: int, loss: float) -> None:
        detector = self.detector
        if detector.differs(loss):
            if not detector.assumed:
                self._change()
            detector.record(asked_at)
            self._restart_checks()
        elif loss < math.inf:
            detector.last_calm, detector.assumed, self.has_repeated = asked_at, False, True
            if self.now - detector.last_change > self._settling_time():
                self.calm_until = self.shared.history.time
            checked = detector.sentinel
            self._guard_best(self.now)
            is_settled = self.now - detector.last_change > INTERVAL
            self.has_stayed = is_settled and distance(checked, detector.sentinel) < ON_TOP / 2

    def _restart_checks(self) -> None:
        self.detector.restart(self.now, self._settling_time())

    def _settling_time(self) -> float:
        """The evaluations that the network needs after a change, more if many are out at once."""
        return 25 + 5 * self.shared.cube.span.size + 4 * self.network.queue.delay


def _key(point: np.ndarray) -> tuple[float, ...]:
    return tuple(point.round(13).tolist())
