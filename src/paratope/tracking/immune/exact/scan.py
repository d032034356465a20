"""Hypermutation of one variable at a time, which hops between the basins of a lattice."""

import math
from dataclasses import dataclass, field

import numpy as np

from paratope.tracking.immune.cell import Cell
from paratope.tracking.immune.cube import Cube
from paratope.tracking.immune.forecast import Trail

SHORTEST, LONGEST = 1e-3, 0.7
REMEMBERED, JITTER = 10, 0.02  # Lengths that paid, and how exactly they are repeated.


@dataclass(slots=True)
class Scan:
    """Hops of every length, and more often of the lengths that have lately paid."""

    lengths: list[float] = field(default_factory=list)

    def propose(self, cell: Cell, cube: Cube, random: np.random.Generator) -> np.ndarray:
        """Two hops along each axis, one each way."""
        size = cell.point.size
        hops = np.exp(random.uniform(math.log(SHORTEST), math.log(LONGEST), size))
        if self.lengths:
            known = random.choice(self.lengths, size) * random.normal(1, JITTER, size)
            hops = np.where(random.random(size) < 0.5, known, hops)
        steps = np.diag(np.maximum(hops, cube.grain(cell.point)))
        return cube.snap(cell.point + np.vstack([steps, -steps]))

    def learn(self, cell: Cell, points: np.ndarray, losses: list[float]) -> np.ndarray | None:
        """Take the best hop if any paid, and return the point that makes all of those at once."""
        ahead, behind = np.reshape(losses, (2, -1))
        paid = np.minimum(ahead, behind) < cell.loss
        if min(losses) >= cell.loss - cell.doubt:
            return None
        size = paid.size
        goals = np.where(ahead < behind, points[:size].diagonal(), points[size:].diagonal())
        hops = np.abs(goals - cell.point)[paid]
        joint = np.where(paid, goals, cell.point)
        self.lengths = [*self.lengths, *hops.tolist()][-REMEMBERED:]
        cell.promise += cell.select(points, losses)
        cell.radius = max(cell.radius, 0.1 * float(hops.min()))
        cell.trail = Trail()
        cell.recentre()
        return joint
