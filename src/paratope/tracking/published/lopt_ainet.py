"""Lopt-aiNet, by Rezvanian and Meybodi: the preset "paper". The steps are those of its Figure 3."""

from dataclasses import dataclass, field

import numpy as np

from paratope import automaton
from paratope.tracking.published.population import (
    CLONES,
    Population,
    gaussian_steps,
    normalised_fitness,
)

MEMORY_CELLS = 4  # the best fifth
WEAK_CELLS = 4  # the worst fifth
FIRST_ALPHA = 0.1
ALPHA_FACTORS = (1.5, 1 / 1.5, 1.0)  # The automaton's actions: increase, decrease and fix α.
REWARD_RATE = 0.1  # b in equation 1


def _equal_odds() -> np.ndarray:
    return np.full(len(ALPHA_FACTORS), 1 / len(ALPHA_FACTORS))


def fitness_shares(losses: np.ndarray) -> np.ndarray:
    """The normalised fitness of equations 2 and 3: each cell's share of the network's fitness.

    On a scale that ended at 1 for the best cell, equation 3 would never let that cell mutate.
    """
    fitness = normalised_fitness(losses)
    return fitness / fitness.sum() if fitness.any() else fitness


def mutation_probability(fitness: np.ndarray, alpha: float) -> np.ndarray:
    """Equation 3: the chance that each gene mutates, lower for a fitter cell."""
    return alpha * np.where(fitness <= 0.5, 0.5 - fitness**2, (1 - fitness) ** 2)


@dataclass
class LoptAiNet(Population):
    """Between iterations the cells are sorted, so the first of them are the memory cells."""

    alpha: float = FIRST_ALPHA
    odds: np.ndarray = field(default_factory=_equal_odds)
    action: int = 0
    change_announced: bool = False

    def notify_change(self) -> None:
        self.change_announced = True

    def advance(self, points: np.ndarray, losses: np.ndarray) -> None:
        if self.stage == "clones":
            self.promote_clones(points, losses)
            self._judge_action()
            self._renew()
            self.survey()  # Step 2.1.
            return
        changed = self.stage == "survey" and self._memory_differs(losses)
        self.cells, self.losses = points.copy(), losses.copy()
        if changed or self.change_announced:
            self._start_again()
            self.evaluate(self.cells, "after a change")  # Step 2.2.2.
        else:
            self._select_best()
            self._choose_action()
            self.evaluate(self._mutated_clones(), "clones")

    def _memory_differs(self, losses: np.ndarray) -> bool:
        """Step 2.2: the landscape has changed if a memory cell no longer has its loss."""
        remembered, measured = self.losses[:MEMORY_CELLS], losses[:MEMORY_CELLS]
        return bool(((remembered != measured) & np.isfinite(remembered + measured)).any())

    def _start_again(self) -> None:
        """Step 2.2.1: only the memory cells outlive a change."""
        self.keep(np.arange(MEMORY_CELLS))
        self.add_newcomers(self.SIZE - MEMORY_CELLS)
        self.alpha, self.odds, self.change_announced = FIRST_ALPHA, _equal_odds(), False

    def _select_best(self) -> None:
        """Step 2.3: the best cell, as just measured, comes first. It alone will be cloned."""
        self.keep(self.ranking())

    def _choose_action(self) -> None:
        """Step 2.4."""
        if self.stage == "after a change" or np.isinf(self.last_mean):
            self.trend()  # The action is judged against a mean from this landscape.
        self.action = automaton.choose(self.odds, self.random.random())
        self.alpha = min(1.0, self.alpha * ALPHA_FACTORS[self.action])

    def _mutated_clones(self) -> np.ndarray:
        """Step 2.5: equation 3 picks the genes, and equation 2 moves them."""
        clones = self.cells[:1].repeat(CLONES, axis=0)
        fitness = fitness_shares(self.losses)[:1].repeat(CLONES)
        genes = clones.shape[1]
        chance = mutation_probability(fitness, self.alpha)
        mutates = self.random.random(clones.shape) < chance[:, None]
        unchanged = np.flatnonzero(~mutates.any(axis=1))
        mutates[unchanged, self.random.integers(genes, size=len(unchanged))] = True
        return clones + mutates * gaussian_steps(fitness, self.alpha, genes, self.random)

    def _judge_action(self) -> None:
        """Step 2.6: reward the action if the cells are better on average than an iteration ago."""
        if self.trend() < 0:
            automaton.reward(self.odds, self.action, REWARD_RATE, 0.0)

    def _renew(self) -> None:
        """Steps 2.7 to 2.10: put the best first, and replace the crowded and the weak."""
        self.suppress_neighbours()
        self.keep(self.ranking()[: self.SIZE - WEAK_CELLS])
        self.add_newcomers(self.SIZE - len(self.cells))
