"""What the published networks share: a population that is evaluated a batch at a time.

The papers evaluate a whole batch and then take their next step. `Population` hands each batch out
through ask and tell, and calls `advance` when all of it is back.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from paratope.kernel import kernel
from paratope.tracking.strategy import NO_TICKET, Box, Memory, Observation, Status

CLONES = 10  # of each cell that is cloned
SUPPRESSION_DISTANCE = 0.2  # T, under equation 4
SIGNIFICANT = 1e-3  # A smaller relative change in the cells' mean loss counts as none.
NEWCOMER_SHARE = 0.4  # Added to a network that has stalled.
MAX_CELLS = 200


@dataclass
class TicketBatch:
    """Points that are out for evaluation. Their tickets run on from `first_ticket`."""

    points: np.ndarray
    losses: np.ndarray  # NaN until told
    first_ticket: int = 0
    asked: int = 0
    told: int = 0

    def next_slot(self) -> int:
        """Each point in turn; then those not yet told again, since some never will be."""
        self.asked += 1
        if self.asked <= len(self.points):
            return self.asked - 1
        untold = np.flatnonzero(np.isnan(self.losses))
        return int(untold[self.asked % len(untold)])


@dataclass
class Population(ABC):
    """The `Strategy` protocol for a network whose subclass supplies the steps."""

    SIZE: ClassVar[int] = 20

    box: Box
    random: np.random.Generator
    cells: np.ndarray
    losses: np.ndarray  # As last measured; infinite for a newcomer or a failure.
    batch: TicketBatch
    stage: str = "survey"  # What the batch is for.
    last_mean: float = math.inf  # Of the losses, an iteration ago.
    visitor: tuple[np.ndarray, float] | None = None  # The best unasked measurement.

    @classmethod
    def begin(cls, box: Box, random: np.random.Generator) -> Self:
        cells = _random_cells(box, random, cls.SIZE)
        cells[0] = random.uniform(box.start_low, box.start_high)
        first = TicketBatch(cells.copy(), np.full(cls.SIZE, np.nan))
        return cls(box, random, cells, np.full(cls.SIZE, np.inf), first)

    @abstractmethod
    def advance(self, points: np.ndarray, losses: np.ndarray) -> None:
        """Take the step that follows `stage`, up to the next call of `evaluate` or `survey`."""

    @property
    def iteration_begins(self) -> bool:
        """Whether the batch that is out is the first of an iteration."""
        return self.stage == "survey"

    def ask(self, context: np.ndarray | None = None) -> tuple[int, np.ndarray]:
        slot = self.batch.next_slot()
        return self.batch.first_ticket + slot, self.batch.points[slot]

    def tell(self, ticket: int, observation: Observation) -> None:
        batch, point, loss = self.batch, observation.point, observation.loss
        if ticket == NO_TICKET:
            if loss < (self.visitor[1] if self.visitor else math.inf):
                self.visitor = point, loss
            return
        slot = ticket - batch.first_ticket
        if slot < 0 or not math.isnan(batch.losses[slot]):
            return  # The point went out twice, and the other answer came first.
        batch.points[slot], batch.losses[slot] = point, loss
        batch.told += 1
        if batch.told == len(batch.points):
            self.advance(batch.points, batch.losses)

    def notify_change(self) -> None:  # noqa: B027
        """Nothing to do: every iteration measures the cells again."""

    def best(self) -> tuple[np.ndarray, float] | None:
        known = [(self.cells, self.losses), (self.batch.points, self.batch.losses)]
        if self.visitor:
            known.append((self.visitor[0][None], np.array([self.visitor[1]])))
        points, losses = (np.concatenate(parts) for parts in zip(*known, strict=True))
        if not np.isfinite(losses).any():
            return None
        winner = np.nanargmin(losses)
        return points[winner], float(losses[winner])

    def status(self) -> Status:
        """The published networks never stop searching."""
        return Status.SEARCHING

    def withdraws(self, ticket: int) -> bool:
        return False

    def knowledge(self) -> Memory:
        best, cells = self.best(), zip(self.cells, self.losses.tolist(), strict=True)
        others = [(cell, loss) for cell, loss in cells if best and (cell != best[0]).any()]
        return Memory(best, [peak for peak in others if peak[1] < math.inf])

    def recall(self, knowledge: Memory) -> None:
        if knowledge.best is not None:
            points, losses = zip(knowledge.best, *knowledge.peaks, strict=True)
            self.add_newcomers(max(0, len(points) - len(self.cells)))
            self.cells[: len(points)], self.losses[: len(points)] = points, losses
            self.survey()

    def evaluate(self, points: np.ndarray, stage: str) -> None:
        """Send out a batch."""
        first_ticket = self.batch.first_ticket + len(self.batch.points)
        self.batch = TicketBatch(points.copy(), np.full(len(points), np.nan), first_ticket)
        self.stage = stage

    def survey(self) -> None:
        """Begin an iteration: measure every cell. A visitor takes the place of the worst."""
        if self.visitor and self.visitor[1] < self.losses.max():
            worst = self.losses.argmax()
            self.cells[worst], self.losses[worst] = self.visitor
        self.visitor = None
        self.evaluate(self.cells, "survey")

    def keep(self, indices: np.ndarray) -> None:
        self.cells, self.losses = self.cells[indices], self.losses[indices]

    def ranking(self) -> np.ndarray:
        """The cells' indices, best first."""
        return np.argsort(self.losses, kind="stable")

    def add_newcomers(self, count: int) -> None:
        self.cells = np.concatenate([self.cells, _random_cells(self.box, self.random, count)])
        self.losses = np.concatenate([self.losses, np.full(count, np.inf)])

    def grow(self) -> None:
        """Add a share of newcomers, and drop the worst cells if that would pass the cap."""
        self.keep(self.ranking()[: int(MAX_CELLS / (1 + NEWCOMER_SHARE))])
        self.add_newcomers(math.ceil(NEWCOMER_SHARE * len(self.cells)))

    def promote_clones(self, clones: np.ndarray, losses: np.ndarray) -> None:
        """Replace each parent by its best clone, if that is better.

        The parents are the first cells, and a family's rows are adjacent.
        """
        families = losses.reshape(-1, CLONES)
        parents = np.flatnonzero(families.min(axis=1) < self.losses[: len(families)])
        fittest = parents * CLONES + families[parents].argmin(axis=1)
        self.cells[parents], self.losses[parents] = clones[fittest], losses[fittest]

    def suppress_neighbours(self) -> None:
        """Equation 4: of two cells nearer than the threshold, the worse goes. Sorts the rest."""
        self.keep(self.ranking())
        self.keep(np.flatnonzero(_unsuppressed(self.cells)))

    def trend(self) -> int:
        """The mean loss since the last call: -1 if it fell, 1 if it rose, 0 if it hardly moved."""
        measured = self.losses[np.isfinite(self.losses)]
        before, self.last_mean = self.last_mean, measured.mean() if measured.size else math.inf
        if math.isclose(before, self.last_mean, rel_tol=SIGNIFICANT):
            return 0
        return -1 if self.last_mean < before else 1


def normalised_fitness(losses: np.ndarray) -> np.ndarray:
    """From 0 for the worst cell, or a failed one, to 1 for the best."""
    measured = np.isfinite(losses)
    fitness = measured.astype(float)
    if measured.any() and (spread := np.ptp(losses[measured])) > 0:
        fitness[measured] = (losses[measured].max() - losses[measured]) / spread
    return fitness


def gaussian_steps(
    fitness: np.ndarray, scale: float, dimensions: int, random: np.random.Generator
) -> np.ndarray:
    """Equation 2: a step for each fitness, shorter for a fitter cell."""
    return scale * np.exp(-fitness)[:, None] * random.standard_normal((len(fitness), dimensions))


@kernel
def _unsuppressed(cells: np.ndarray) -> np.ndarray:
    """For cells sorted best first, whether each is far enough from every better survivor."""
    alive = np.ones(len(cells), np.bool_)
    for worse in range(len(cells)):
        for better in range(worse):
            squared_distance = 0.0
            for gene in range(cells.shape[1]):
                squared_distance += (cells[worse, gene] - cells[better, gene]) ** 2
            if alive[better] and squared_distance < SUPPRESSION_DISTANCE**2:
                alive[worse] = False
    return alive


def _random_cells(box: Box, random: np.random.Generator, count: int) -> np.ndarray:
    """Cells in the starting region; a variable that starts at one value takes its whole range."""
    has_range = box.start_low < box.start_high
    low = np.where(has_range, box.start_low, box.low)
    high = np.where(has_range, box.start_high, box.high)
    return random.uniform(low, high, (count, low.size))
