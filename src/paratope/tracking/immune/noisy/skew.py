"""On a lopsided valley, wide probes feel a slope where the centre has none. This measures it.

Inner and outer probes disagree about that slope, so the model's errors hold a term in z·|z|².
It changes slowly, which lets it be averaged for much longer than the slope itself.
"""

import math
from dataclasses import dataclass

import numpy as np

MEMORY = 1500  # Readings.
MEAN_SQUARE = 1.24  # The probes' |z|², weighted by itself, at which the slope is measured.
FARTHEST = 2.2  # A reading with a larger |z|² is no probe.
MAX_SURPRISE, SURE = 3.0, 1.5  # Standard deviations.


@dataclass(slots=True)
class Skew:
    """The fading sums of a weighted regression of the errors on z·(|z|² − MEAN_SQUARE)."""

    moment: np.ndarray
    chance: float = 0.0  # The square of the moment that noise alone would leave.
    information: float = 0.0
    radii: float = 0.0  # The probes' radius, weighted by information.

    def record(self, z: np.ndarray, surprise: float, deviation: float, radius: float) -> None:
        """Take in the model's error at z, in units of a reading's standard `deviation`."""
        if (squared := float(z @ z)) > FARTHEST:
            return
        lever, fade = (squared - MEAN_SQUARE) / deviation, 1 - 1 / MEMORY
        surprise, information = min(MAX_SURPRISE, max(-MAX_SURPRISE, surprise)), lever**2 * squared
        self.moment = fade * self.moment + surprise * lever * z
        self.chance = fade**2 * self.chance + surprise**2 * information
        self.information = fade * self.information + information
        self.radii = fade * self.radii + information * radius

    def bias(self, radius: float) -> np.ndarray | float:
        """What probes of this radius add to the model's gradient, beyond chance."""
        size, seen = self.moment.size, float(self.moment @ self.moment)
        by_chance = self.chance * (1 + SURE * math.sqrt(2 / size))
        if seen <= by_chance:
            return 0.0
        narrowed = min(1.0, radius * self.information / self.radii) ** 3
        trust = (1 - by_chance / seen) * narrowed
        return self.moment * (trust * MEAN_SQUARE * size / self.information)
