"""Hypermutation of one variable at a time, which hops between the basins of a lattice."""

import math
from dataclasses import dataclass, field

import numpy as np

from paratope.tracking.immune.cell import Cell
from paratope.tracking.immune.cube import Cube
from paratope.tracking.immune.forecast import Trail

SHORTEST, LONGEST = 1e-3, 0.7
REMEMBERED, JITTER = 10, 0.02  # Lengths that paid, and how exactly they are repeated.
STEP, FADE = 0.12, 1.03  # How far the most promising hop is varied, and how its promise fades.


@dataclass(slots=True)
class Scan:
    """Hops of every length, and more often of the lengths that have lately paid.

    Along each axis it also homes in on the hop that rises least for its length squared. On one
    bowl all are alike, so such a hop is on its way into another.
    """

    lengths: list[float] = field(default_factory=list)
    promising: np.ndarray | None = None  # For each axis, the length of that hop, and its rise.

    def propose(
        self, cell: Cell, cube: Cube, random: np.random.Generator, homes_in: bool
    ) -> np.ndarray:
        """Two hops along each axis, one each way."""
        size = cell.point.size
        hops = np.exp(random.uniform(math.log(SHORTEST), math.log(LONGEST), size))
        if self.lengths:
            known = random.choice(self.lengths, size) * random.normal(1, JITTER, size)
            hops = np.where(random.random(size) < 0.5, known, hops)
        if homes_in and self.promising is not None:
            varied = self.promising[0] * np.exp(
                STEP * random.standard_normal(size) * random.random(size)
            )
            hops = np.where(random.random(size) < 1 / 3, varied, hops)
        steps = np.diag(np.maximum(hops, cube.grain(cell.point)))
        return cube.snap(cell.point + np.vstack([steps, -steps]))

    def learn(self, cell: Cell, points: np.ndarray, losses: list[float]) -> np.ndarray | None:
        """Take the best hop if any paid, and return the point that makes all of those at once."""
        ahead, behind = np.reshape(losses, (2, -1))
        paid = np.minimum(ahead, behind) < cell.loss
        if min(losses) >= cell.loss - cell.uncertainty:
            self._note_promise(
                np.abs(points - cell.point).max(axis=1), np.array(losses) - cell.loss
            )
            return None
        size, self.promising = paid.size, None
        goals = np.where(ahead < behind, points[:size].diagonal(), points[size:].diagonal())
        hops = np.abs(goals - cell.point)[paid]
        joint = np.where(paid, goals, cell.point)
        self.lengths = [*self.lengths, *hops.tolist()][-REMEMBERED:]
        cell.promise += cell.select(points, losses)
        cell.radius = max(cell.radius, 0.1 * float(hops.min()))
        cell.trail = Trail()
        cell.recentre()
        return joint

    def _note_promise(self, hops: np.ndarray, rises: np.ndarray) -> None:
        size = hops.size // 2
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            tried = np.array([hops, np.where(hops >= SHORTEST / 2, rises / hops**2, np.inf)])
        known = [] if self.promising is None else [self.promising * [[1.0], [FADE]]]
        options = np.array([tried[:, :size], tried[:, size:], *known])
        self.promising = options[options[:, 1].argmin(axis=0), :, np.arange(size)].T
