"""opt-aiNet, the static immune network that Lopt-aiNet is compared with."""

from dataclasses import dataclass

import numpy as np

from paratope.tracking.published.population import (
    CLONES,
    Population,
    gaussian_steps,
    normalised_fitness,
)

BETA = 100.0  # of equation 2


@dataclass
class OptAiNet(Population):
    def advance(self, points: np.ndarray, losses: np.ndarray) -> None:
        if self.stage == "survey":
            self.cells, self.losses = points.copy(), losses.copy()
            fitness = normalised_fitness(losses).repeat(CLONES)
            steps = gaussian_steps(fitness, 1 / BETA, points.shape[1], self.random)
            self.evaluate(points.repeat(CLONES, axis=0) + steps, "clones")
            return
        self.promote_clones(points, losses)
        if self.trend() == 0:
            self.suppress_neighbours()
            self.grow()
        self.survey()
