"""A reconstruction of dopt-aiNet, which adds line searches and a memory to opt-aiNet.

Its own paper was not at hand: the mechanisms follow its outline, and the constants are ours.
"""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from paratope.tracking.published.golden_section import GoldenSection
from paratope.tracking.published.population import Population

GAUSSIAN_LINES = 4  # for each cell in an iteration
PROBES = 20  # of each line, which leave a ten-thousandth of its length
FIRST_RANK = 15  # A cell gains 1 in an iteration that improves it, loses 1 if not, retires at 0.
CELLS = 10


@dataclass
class DoptAiNet(Population):
    """An iteration searches every active cell along each line in turn, then duplicates a gene.

    Retired cells are the memory: they are measured with the others, but no longer searched.
    """

    SIZE: ClassVar[int] = CELLS

    ranks: np.ndarray = field(default_factory=lambda: np.full(CELLS, FIRST_RANK))
    improved: np.ndarray = field(default_factory=lambda: np.zeros(CELLS, dtype=bool))
    moves: int = 0  # Made in this iteration: the lines, then one duplication for each gene.
    search: GoldenSection | None = None
    donors: np.ndarray = field(default_factory=lambda: np.zeros(0))  # The gene values to duplicate.

    def advance(self, points: np.ndarray, losses: np.ndarray) -> None:
        if self.stage == "survey":
            self.cells, self.losses = points.copy(), losses.copy()
            self._begin_move()
        elif self.stage == "midpoints":
            self._suppress_shared_basins(losses)
            self._replenish()
        else:
            self._accept(points, losses)
            if self.search is not None:
                self.search.narrow(losses)
                if self.search.probes < PROBES:
                    self.evaluate(self.search.points(), "line")
                    return
            self.search, self.moves = None, self.moves + 1
            if self.moves < self._lines + self._genes:
                self.survey()  # An iteration outlasts many changes, so each move measures anew.
            else:
                self._end_iteration()

    @property
    def iteration_begins(self) -> bool:
        return super().iteration_begins and self.moves == 0

    def keep(self, indices: np.ndarray) -> None:
        super().keep(indices)
        self.ranks, self.improved = self.ranks[indices], self.improved[indices]

    def add_newcomers(self, count: int) -> None:
        super().add_newcomers(count)
        self.ranks = np.append(self.ranks, np.full(count, FIRST_RANK))
        self.improved = np.append(self.improved, np.zeros(count, dtype=bool))

    @property
    def _genes(self) -> int:
        return self.cells.shape[1]

    @property
    def _lines(self) -> int:
        return GAUSSIAN_LINES + self._genes + 1

    def _begin_move(self) -> None:
        active = self.cells[self.ranks > 0]
        if self.moves < self._lines:
            self.search = GoldenSection.across(self.box, active, self._directions(len(active)))
            self.evaluate(self.search.points(), "line")
            return
        gene = self.moves - self._lines
        if gene == 0:
            chosen = self.random.integers(self._genes, size=len(active))
            self.donors = active[np.arange(len(active)), chosen]
        active[:, gene] = self.donors
        self.evaluate(active, "duplication")

    def _directions(self, count: int) -> np.ndarray:
        """Gaussian lines first, then each axis, then the diagonal ±(1, …, 1)."""
        axis = self.moves - GAUSSIAN_LINES
        if axis < 0:
            return self.random.standard_normal((count, self._genes))
        direction = np.eye(self._genes)[axis] if axis < self._genes else np.ones(self._genes)
        return np.tile(direction, (count, 1))

    def _accept(self, points: np.ndarray, losses: np.ndarray) -> None:
        active = np.flatnonzero(self.ranks > 0)
        better = losses < self.losses[active]
        movers = active[better]
        self.cells[movers], self.losses[movers] = points[better], losses[better]
        self.improved[movers] = True

    def _end_iteration(self) -> None:
        is_ranked = self.ranks > 0
        self.ranks[is_ranked] += np.where(self.improved[is_ranked], 1, -1)
        self.moves, self.improved = 0, np.zeros_like(self.improved)
        if self.trend() != 0 and self.ranks.any():
            self.survey()
        elif len(self.cells) == 1:
            self._replenish()
        else:
            self.keep(self.ranking())
            self.evaluate((self.cells[1:] + self.cells[self._better_neighbours()]) / 2, "midpoints")

    def _better_neighbours(self) -> np.ndarray:
        """For each of the sorted cells but the first, the nearest cell that is better."""
        distances = np.linalg.norm(self.cells[:, None] - self.cells, axis=2)
        return np.array([row[:index].argmin() for index, row in enumerate(distances) if index])

    def _suppress_shared_basins(self, midpoint_losses: np.ndarray) -> None:
        """A cell with no ridge between it and a better one is in the same basin, and goes."""
        self.keep(np.flatnonzero(np.append(True, midpoint_losses > self.losses[1:])))

    def _replenish(self) -> None:
        self.grow()
        self.survey()
