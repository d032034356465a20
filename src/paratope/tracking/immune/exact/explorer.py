"""The search for peaks that the archive does not hold: newcomers, one at a time, and scans."""

import math
from dataclasses import dataclass, field

import numpy as np

from paratope.automaton import choose, reward
from paratope.tracking.immune.archive import PeakArchive
from paratope.tracking.immune.batches import Batch, Move
from paratope.tracking.immune.cell import Cell
from paratope.tracking.immune.cube import Cube
from paratope.tracking.immune.exact.scan import Scan
from paratope.tracking.immune.negative_selection import most_foreign
from paratope.tracking.strategy import Peak

NEWCOMER, SCAN = range(2)  # The actions of the automaton, rewarded for bettering the leader.
FIRST_ODDS = (0.8, 0.2)
RATE, FLOOR = 0.2, 0.07
BIRTH_RADIUS = 0.28  # For each variable.
MATURE_RADIUS = 0.03  # A newcomer that has narrowed its search to this has found a peak.
TOLERANCES = (0.04, 0.4)  # Of its first radius.
FINE_RADIUS, FINE_TOLERANCE = 1e-4, 1e-3  # The same two, for a second peak on smooth ground,
NEAR_RIDGE = 0.05  # whose ridge is sought this share of the way to the first.
BLIND_WIDENING = 0.02
MAX_SURVEY = 15  # Times its first size: each newcomer that finds nothing makes the next larger.


@dataclass(slots=True)
class Explorer:
    """It draws newcomers, and decides when one is suppressed or joins the archive."""

    odds: np.ndarray = field(default_factory=lambda: np.array(FIRST_ODDS))
    scan: Scan = field(default_factory=Scan)
    tolerance: float = 0.0  # The newcomer is suppressed on coming this near to a better cell.
    fruitless: int = 0
    blind_surveys: int = 0  # Those made while no evaluation had succeeded.

    def wants_scan(self, random: np.random.Generator) -> bool:
        return choose(self.odds, random.random()) == SCAN

    def survey(
        self, cube: Cube, random: np.random.Generator, blind: bool, best: Peak | None
    ) -> Batch:
        """Random points anywhere. If `blind`, around the last `best` point or else the start.

        That region widens as they fail, but only in a box that may be explored.
        """
        low, high = cube.start if best is None else (best[0], best[0])
        count = 1 + 2 * low.size * min(1 + self.fruitless, MAX_SURVEY)
        margin = BLIND_WIDENING * self.blind_surveys**2 if blind else 1.0
        if not cube.may_roam:
            margin = min(margin, cube.reach / math.sqrt(low.size))
        self.blind_surveys += blind
        low, high = np.maximum(low - margin, 0.0), np.minimum(high + margin, 1.0)
        points = random.uniform(low, high, (1 if (low == high).all() else count, low.size))
        return Batch(Move.SURVEY, [], cube.snap(points))

    def welcome(
        self,
        batch: Batch,
        archive: PeakArchive,
        cube: Cube,
        random: np.random.Generator,
        smooth: bool,
    ) -> None:
        """Start a cell at the point of a survey that the known peaks explain least."""
        points, losses = batch.successes()
        if not losses.size or archive.newcomer is not None:
            return
        row = most_foreign(points, losses, archive.peaks())
        radius = min(BIRTH_RADIUS * math.sqrt(cube.span.size), cube.reach)
        archive.add_newcomer(Cell.at(points[row].copy(), float(losses[row]), radius))
        # A drawn tolerance lets some newcomers reach a peak that stands close beside another.
        is_precise = smooth and len(archive.cells) == 1
        self.tolerance = FINE_TOLERANCE if is_precise else radius * random.uniform(*TOLERANCES)
        if all(cell.loss == math.inf for cell in archive.cells.values()):
            archive.admit()

    def review(self, cell: Cell, archive: PeakArchive, cube: Cube, smooth: bool) -> Batch | None:
        """After the newcomer's move: suppress it, admit it, or ask for a ridge to prove it."""
        apart, better = archive.nearest_better(cell)
        if apart < self.tolerance:
            self._dismiss(archive)
        elif better is None:
            self._admit(archive)
        elif len(archive.cells) > 1:
            if cell.radius < min(MATURE_RADIUS, self.tolerance):
                self._admit(archive)
        elif cell.radius < (FINE_RADIUS if smooth else MATURE_RADIUS):
            # A second peak lifts the limit on exploring, so a valley's floor must not pass for one.
            probe = cell.point + (NEAR_RIDGE if smooth else 0.5) * (better.point - cell.point)
            return Batch(Move.RIDGE, [archive.born], cube.snap(probe)[None])
        return None

    def judge_ridge(self, cell: Cell, archive: PeakArchive, loss: float) -> None:
        if cell.loss + cell.uncertainty + 1e-9 * abs(cell.loss) < loss < math.inf:
            self._admit(archive)
        else:
            self._dismiss(archive)

    def learn_scan(self, batch: Batch, cell: Cell) -> Batch | None:
        """If hops paid, ask for the point that makes them all at once."""
        joint = self.scan.learn(cell, batch.points, batch.losses)
        if joint is None:
            return None
        reward(self.odds, SCAN, RATE, FLOOR)
        return Batch(Move.READ, batch.keys, joint[None])

    def _admit(self, archive: PeakArchive) -> None:
        archive.admit()
        self.fruitless //= 2
        if archive.leader() == archive.born:
            reward(self.odds, NEWCOMER, RATE, FLOOR)

    def _dismiss(self, archive: PeakArchive) -> None:
        archive.newcomer = None
        self.fruitless += 1
