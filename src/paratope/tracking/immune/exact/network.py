"""The immune network, for functions that give one value at one point until they change."""

import math
from dataclasses import dataclass, field

import numpy as np

from paratope.automaton import choose, reward
from paratope.tracking.immune import cloning
from paratope.tracking.immune.archive import PeakArchive
from paratope.tracking.immune.batches import Batch, Move, Queue
from paratope.tracking.immune.cell import SETTLED, Cell
from paratope.tracking.immune.cube import Cube
from paratope.tracking.immune.exact.budget import ExplorationBudget
from paratope.tracking.immune.exact.descent import PeakDescent
from paratope.tracking.immune.exact.explorer import Explorer

FIRST_ODDS = (0.3, 0.7)  # Of cloning and of descent.
RATE, FLOOR = 0.1, 0.02
NEWBORN_RATE = 0.35  # A newborn's first step is the longest, and so tells most about the ground.
RIPPLE = 3e-4  # A step within this radius tells nothing about it.
POLISHING_ODDS = 0.3  # Of descent, above which it is cheap to polish the leader.
POLISH, TOUCH_UP = 0.9, 0.1  # The leader's share of the spare batches: then, and otherwise.
EXHAUSTED = 3  # Fruitless newcomers, after which upkeep pays better than exploring.
MAX_WAITING = 3  # Batches, beyond which suggestions are dropped.
REREADS = 2  # Further tries at a cell whose reading fails after a change.


@dataclass
class Network:
    """It spends each batch where it may gain most: on a contender, on upkeep, or on exploring."""

    cube: Cube
    random: np.random.Generator
    archive: PeakArchive
    explorer: Explorer = field(default_factory=Explorer)
    budget: ExplorationBudget = field(default_factory=ExplorationBudget)
    queue: Queue = field(default_factory=Queue)
    descents: dict[int, PeakDescent] = field(default_factory=dict)  # By the key of their cell.
    odds: np.ndarray = field(default_factory=lambda: np.array(FIRST_ODDS))
    rereads: int = 0
    resolution: float = 0.0  # Of the meter.

    def ask(self) -> tuple[int, np.ndarray] | None:
        """A ticket and a point, or None if it is best to rest at the optimum."""
        if self.queue.is_empty():
            if (batch := self._plan()) is None:
                return None
            self.queue.waiting.append(batch)
        return self.queue.next_point()

    def tell(self, ticket: int, loss: float) -> None:
        for batch in self.queue.record(ticket, loss):
            self.budget.charge(batch)
            if sequel := self._learn(batch):
                sequel.exploring = batch.exploring
                self.queue.waiting.append(sequel)

    def suggest(self, points: np.ndarray) -> None:
        """Read points that are said to be good."""
        if not self.archive.cells:
            self.queue.waiting.append(Batch(Move.SURVEY, [], points))
        elif len(self.queue.waiting) < MAX_WAITING:
            self.queue.waiting.append(
                Batch(Move.READ, [self.archive.leader()] * len(points), points)
            )

    def change(self) -> None:
        """The landscape changed: read every cell again, the best first."""
        self.budget.close_period(self.queue.lowest, self._is_smooth())
        self.queue.clear()
        ranked = self.archive.wake()
        for key, descent in self.descents.items():
            descent.forget(afresh=key in self.archive.cells)
        self.rereads = REREADS
        if reading := self._read(ranked):
            self.queue.waiting.append(reading)

    def _is_smooth(self) -> bool:
        return bool(self.odds[Move.DESCEND] > 0.5)

    def _plan(self) -> Batch | None:
        archive = self.archive
        if not archive.cells:
            return self._survey()
        leader = archive.leader()
        if archive.cells[leader].loss == math.inf:
            is_being_read = any(batch.move == Move.READ for batch in self.queue.out)
            return self._move(leader) if is_being_read else self._survey()
        # Polishing pays only for a clear leader, on ground where descent makes it cheap.
        polishes = not archive.contested and self.odds[Move.DESCEND] > POLISHING_ODDS
        if (key := (archive.favourite if polishes else archive.contender)(leader)) is not None:
            return self._move(key)
        unsettled = archive.cells[leader].radius > SETTLED
        if unsettled and self.random.random() < (POLISH if polishes else TOUCH_UP):
            return self._move(leader)
        if (key := archive.straggler(thorough=self.explorer.fruitless >= EXHAUSTED)) is not None:
            return self._move(key)
        if batch := self._explore(leader):
            batch.exploring = True
            return batch
        return self._move(leader) if unsettled else None

    def _explore(self, leader: int) -> Batch | None:
        archive = self.archive
        if not self.cube.may_roam:
            return None
        seems_alone = archive.newcomer is None and len(archive.cells) == 1
        if seems_alone and self.budget.balance(self.queue.lowest, self._is_smooth()) <= 0:
            self.budget.rest()
            return None
        if self.explorer.wants_scan(self.random):
            return self._scan(leader)
        if archive.newcomer is not None and archive.newcomer.loss < math.inf:
            return self._move(archive.born)
        return self._survey()

    def _scan(self, key: int) -> Batch:
        # Where the lead passes among peaks, a hop to another would only lose sight of this one.
        cell, homes_in = self.archive.cells[key], not self.archive.contested
        points = self.explorer.scan.propose(cell, self.cube, self.random, homes_in)
        return Batch(Move.SCAN, [key], points, exploring=True)

    def _survey(self) -> Batch:
        self.archive.newcomer = None
        self.descents = {key: d for key, d in self.descents.items() if key in self.archive.cells}
        if reading := self._read(self.archive.unread()):
            self.queue.waiting.append(reading)
        blind = self.queue.lowest == math.inf
        return self.explorer.survey(self.cube, self.random, blind, self.queue.best)

    def _read(self, keys: list[int]) -> Batch | None:
        """Each cell's point, after its forecast if that has been good."""
        cells, owners, points = self.archive.everyone(), [], []
        for key in keys:
            trail = cells[key].trail
            if trail.forecast is not None and trail.error < math.inf:
                owners.append(key)
                points.append(self.cube.snap(trail.forecast))
            owners.append(key)
            points.append(cells[key].point)
        return Batch(Move.READ, owners, np.array(points)) if points else None

    def _move(self, key: int) -> Batch:
        cell = self.archive.find(key)
        assert cell is not None
        cell.has_moved = True
        descent = self.descents.get(key) or self.descents.setdefault(key, PeakDescent())
        can_descend = descent.line is None and cell.loss < math.inf
        if can_descend and (
            not (self.cube.may_roam or descent.steps)  # It shows which variables have an effect.
            or choose(self.odds, self.random.random()) == Move.DESCEND
        ):
            return Batch(Move.DESCEND, [key], descent.propose(cell, self.cube))
        cell.radius = min(cell.radius, self.cube.widest_probe)
        idle = descent.idle if descent.steepest.size > 1 else None
        points, mutations = cloning.clone(cell, int(self.queue.delay), self.random, idle)
        if self.cube.has_gaps:
            points[1:] = self.cube.snap(points[1:])
        return Batch(Move.CLONE, [key], points, mutations)

    def _learn(self, batch: Batch) -> Batch | None:
        """Use a batch's results, and return the batch that must follow it, if any."""
        if batch.move == Move.READ:
            return self._learn_reading(batch)
        if batch.move == Move.SURVEY:
            if read := [loss for loss in batch.losses if loss < math.inf]:
                self.budget.toll = sum(read) / len(read) - self.queue.lowest
            self.explorer.welcome(batch, self.archive, self.cube, self.random, self._is_smooth())
            return None
        if (cell := self.archive.find(batch.keys[0])) is None:
            return None
        if batch.move == Move.SCAN:
            return self.explorer.learn_scan(batch, cell)
        if batch.mutations is not None:
            cloning.recombine(cell, batch.points, batch.mutations, batch.losses)
        elif batch.move == Move.DESCEND and (sequel := self._learn_descent(batch, cell)):
            return sequel
        if cell is not self.archive.newcomer:
            return None
        if batch.move == Move.RIDGE:
            self.explorer.judge_ridge(cell, self.archive, batch.losses[0] - 2 * self.resolution)
            return None
        return self.explorer.review(cell, self.archive, self.cube, self._is_smooth())

    def _learn_descent(self, batch: Batch, cell: Cell) -> Batch | None:
        descent = self.descents[batch.keys[0]]
        trust = max(0.0, 2 * float(self.odds[Move.DESCEND]) - 1) if descent.steps else 0.0
        paid = descent.learn(cell, self.cube, batch.points, batch.losses, trust)
        if paid is None:
            return Batch(Move.DESCEND, batch.keys, descent.propose(cell, self.cube))
        # Only a first step is judged. Later ones are short, and even a ripple is smooth up close.
        if descent.steps == 1 and cell.radius > RIPPLE:
            rate = NEWBORN_RATE if cell.first_loss == math.inf else RATE
            reward(self.odds, int(Move.DESCEND if paid else Move.CLONE), rate, FLOOR)
        return None

    def _learn_reading(self, batch: Batch) -> Batch | None:
        for key, point, loss in zip(batch.keys, batch.points, batch.losses, strict=True):
            if cell := self.archive.find(key):
                cell.read(point, loss)
        self.rereads -= 1
        return self._read(self.archive.unread()) if self.rereads >= 0 else None
