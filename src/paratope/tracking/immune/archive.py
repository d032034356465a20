"""The one archive of peaks: which cell deserves the next move, and what a change does to them."""

import math
import statistics
from dataclasses import dataclass, field

import numpy as np

from paratope.tracking.immune.cell import SETTLED, Cell
from paratope.tracking.immune.cube import distance, distances
from paratope.tracking.immune.forecast import Trail

CAPACITY = 100
REMEMBERED = 15  # Changes.
FIRST_SHIFT, LEAST_SHIFT = 0.02, 1e-4  # The first is assumed until a shift has been seen,
FIRST_DROP = 0.1  # and this share of the gaps between peaks as its cost.
SAME_POINT = 1e-3
SAME_PEAK = 0.7  # Cells nearer than this share of a shift are twins.
DISTANT = 0.05  # A leader this far from the last is on another peak.
# Gains, as shares of what a change costs the leader:
HOPED = 1.3  # what each cell may win back after a change,
NEGLIGIBLE = 0.06  # what can wait,
POLISH = 1e-3  # what an unchallenged leader is still moved for,
UPKEEP, THOROUGH_UPKEEP = 2.0, 0.3  # and what a cell out of the running is still moved for.


@dataclass(slots=True)
class PeakArchive:
    """One cell for each peak found, by a running number."""

    cells: dict[int, Cell] = field(default_factory=dict)
    newcomer: Cell | None = None  # On trial, under the key `born`.
    born: int = 0
    shifts: list[float] = field(default_factory=list)  # How far the last changes moved a peak,
    drops: list[float] = field(default_factory=list)  # and what that cost.
    drop: float = math.inf
    last_leader: int = -1
    newest: int = -1  # The last cell that was there before the last change.
    is_needle: bool | None = None  # Whether the start is on a lone peak in flat ground, if known.
    reign: int = 0  # Changes since a known cell took the lead from a distant one.

    @property
    def contested(self) -> bool:
        """Whether the lead has lately passed from one peak to another."""
        return len(self.cells) > 1 and self.reign < REMEMBERED

    def everyone(self) -> dict[int, Cell]:
        return self.cells if self.newcomer is None else self.cells | {self.born: self.newcomer}

    def find(self, key: int) -> Cell | None:
        """The cell with this key, unless it has been suppressed."""
        return self.cells.get(key) or (self.newcomer if key == self.born else None)

    def unread(self) -> list[int]:
        return [key for key, cell in self.everyone().items() if cell.loss == math.inf]

    def add_newcomer(self, cell: Cell) -> None:
        self.newcomer, self.born = cell, self.born + 1

    def add(self, point: np.ndarray, loss: float, radius: float = FIRST_SHIFT) -> int:
        """Keep a peak that has been found in some other way, and return its key."""
        self.newcomer, self.born = None, self.born + 1
        self.cells[self.born] = Cell.at(point.copy(), loss, radius)
        return self.born

    def take_near(self, point: np.ndarray) -> None:
        """Give up the peak at this point, and any newcomer, to a model that will follow it."""
        self.newcomer = None
        if self.cells:
            del self.cells[min(self.cells, key=lambda key: distance(self.cells[key].point, point))]

    def admit(self) -> None:
        self.cells, self.newcomer = self.everyone(), None
        self._suppress()

    def leader(self) -> int:
        return min(self.cells, key=lambda key: self.cells[key].loss)

    def favourite(self, leader: int) -> int | None:
        """While the lead is not contested: the leader, until it has won back what it can."""
        # A first reading says little on a steep peak, so the last leader has the first turn.
        for key in (self.last_leader, leader):
            cell = self.cells.get(key)
            if cell and cell.can_gain(POLISH * self.drop):
                return key
        return None

    def contender(self, leader: int) -> int | None:
        """The cell that may come out best, if that would be a gain worth having now."""
        chosen, lowest = None, self.cells[leader].loss - NEGLIGIBLE * self._scale()
        for key, cell in self.cells.items():
            if cell.loss - cell.promise < lowest and cell.radius > SETTLED:
                chosen, lowest = key, cell.loss - cell.promise
        return chosen

    def straggler(self, thorough: bool) -> int | None:
        """The best of the cells that have fallen well behind their peaks."""
        if len(self.cells) == 1:
            return None
        behind = (THOROUGH_UPKEEP if thorough else UPKEEP) * self._scale()
        lagging = [(cell.loss, key) for key, cell in self.cells.items() if cell.can_gain(behind)]
        return min(lagging)[1] if lagging else None

    def nearest_better(self, cell: Cell) -> tuple[float, Cell | None]:
        """The distance to the nearest cell that is at least as good, and that cell."""
        least, nearest = math.inf, None
        for other in self.cells.values():
            if other.loss <= cell.loss and other is not cell:
                apart = distance(other.point, cell.point)
                if apart < least:
                    least, nearest = apart, other
        return least, nearest

    def peaks(self) -> list[tuple[np.ndarray, float]]:
        """The point and loss of each cell that has been read since the last change."""
        return [(cell.point, cell.loss) for cell in self.cells.values() if cell.loss < math.inf]

    def wake(self) -> list[int]:
        """After a change: widen every cell's search, and return their keys, the best first."""
        if self.cells:
            self._suppress()
            self._learn_from_period()
        shift, cells = max(self._shift(), LEAST_SHIFT), self.everyone()
        ranked = sorted(cells, key=lambda key: cells[key].loss)
        for cell in self.cells.values():
            cell.wake(shift, HOPED * self.drop)
        for cell in cells.values():
            cell.loss = cell.first_loss = math.inf
        return ranked

    def _suppress(self) -> None:
        """Of cells that share a peak keep the best, and of too many drop the worst."""
        ranked = sorted(self.cells, key=lambda key: self.cells[key].loss)
        points = np.array([self.cells[key].point for key in ranked])
        near = distances(points, points) < max(SAME_PEAK * self._shift(), LEAST_SHIFT)
        has_better_twin = np.tril(near, -1).sum(axis=1).tolist()
        for rank, key in enumerate(ranked):
            if has_better_twin[rank] or rank >= CAPACITY:
                del self.cells[key]

    def _learn_from_period(self) -> None:
        leader = self.leader()
        lead = self.cells[leader]
        last = self.cells.get(self.last_leader, lead)
        overtaken = leader <= self.newest and distance(lead.point, last.point) > DISTANT
        self.reign = 0 if overtaken else self.reign + 1
        self.last_leader, self.newest = leader, max(self.cells)
        for cell in self.cells.values():
            if cell.has_moved:
                cell.trail.extend(cell.point)
            elif cell.trail.points:
                cell.trail = Trail()
        if len(lead.trail.points) > 1 and lead.first_loss < math.inf:
            self.shifts = [*self.shifts[1 - REMEMBERED :], lead.trail.last_shift]
            self.drops = [*self.drops[1 - REMEMBERED :], lead.first_loss - lead.loss]
            self.drop = statistics.median(self.drops)

    def _shift(self) -> float:
        return statistics.median(self.shifts) if self.shifts else FIRST_SHIFT

    def _scale(self) -> float:
        """What a change costs."""
        if self.drop < math.inf:
            return self.drop
        losses = [cell.loss for cell in self.cells.values() if cell.loss < math.inf]
        return FIRST_DROP * (max(losses) - min(losses))
