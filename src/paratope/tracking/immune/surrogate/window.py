"""The readings that the Gaussian processes are fitted to, and which of them to let go."""

import math
from dataclasses import dataclass

import numpy as np

from paratope.kernel import kernel
from paratope.tracking.strategy import Observation

SAME_CONTEXT, SAME_PLACE = 0.15, 0.03  # Of the range.
# A row with fewer newer neighbours is rare. Such rows may fill this share, up to this age.
CROWD, RARE_SHARE, OLDEST = 3, 0.35, 3000
BLIND_SHARE = 0.3  # The most of it for rows with no loss, so that an outage does not flush it.
# The last columns: the jumps before a row, of the loss and of the constraints; its time; and how
# far its loss may be off, beyond the noise.
JUMPS, CONSTRAINT_JUMPS, TIME, ERROR_BAR = range(-4, 0)


@dataclass
class ReadingWindow:
    """Each row is a point, its context, its loss, its measured constraints, and those columns.

    A loss is infinite for a failure, and NaN if it was not of the landscape.
    """

    rows: np.ndarray
    size: int
    contexts_end: int
    transits: np.ndarray  # For each row, the offsets and the errors of its `Transit`, or zeros.

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def points(self) -> np.ndarray:
        return self.rows[:, : self.size]

    @property
    def places(self) -> np.ndarray:
        """The points with their contexts."""
        return self.rows[:, : self.contexts_end]

    @property
    def readings(self) -> np.ndarray:
        return self.rows[:, self.contexts_end : JUMPS]

    @property
    def losses(self) -> np.ndarray:
        return self.rows[:, self.contexts_end]

    def add(self, observation: Observation, last_columns: tuple[float, ...]) -> None:
        parts = observation.point, observation.context, [observation.loss], observation.measured
        self.rows = np.concatenate([self.rows, np.concatenate([*parts, last_columns])[None]])
        self.transits = np.concatenate([self.transits, self.transit_of(observation)[None]])

    def remove(self, row: int) -> None:
        self.rows = np.concatenate([self.rows[:row], self.rows[row + 1 :]])
        self.transits = np.delete(self.transits, row, axis=0)

    def transit_of(self, observation: Observation) -> np.ndarray:
        transit = observation.transit
        return np.array(transit[1:]) if transit else np.zeros(self.transits.shape[1:])

    def repeats_of(self, observation: Observation) -> np.ndarray:
        place = np.concatenate([observation.point, observation.context])
        is_alike = (self.transits == self.transit_of(observation)).all(axis=(1, 2, 3))
        return np.flatnonzero((self.places == place).all(axis=1) & is_alike)

    def least_needed(self, context_spans: np.ndarray) -> int:
        """The oldest row of the commonest context, but rare ones show the wider ground."""
        is_blind = ~(self.losses < math.inf)
        if is_blind.sum() > BLIND_SHARE * len(self):
            return int(is_blind.argmax())
        if self.rows[-1, TIME] - self.rows[0, TIME] > OLDEST and not is_blind[-1]:
            return 0
        contexts = self.places[:, self.size :] / context_spans
        alike, neighbours = _newer_company(self.points.copy(), contexts)
        is_rare = (neighbours < CROWD) & (alike > 2 * CROWD)
        return int(
            (is_rare if is_rare.sum() > RARE_SHARE * len(self) else alike * ~is_rare).argmax()
        )


@kernel
def _newer_company(points: np.ndarray, contexts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row, how many later ones share its context, and how many its place too."""
    alike, neighbours = np.zeros(len(points)), np.zeros(len(points))
    for row in range(len(points)):
        for later in range(row + 1, len(points)):
            in_context = in_place = 0.0
            for axis in range(contexts.shape[1]):
                in_context += (contexts[row, axis] - contexts[later, axis]) ** 2
            for axis in range(points.shape[1]):
                in_place += (points[row, axis] - points[later, axis]) ** 2
            if in_context < SAME_CONTEXT**2:
                alike[row] += 1
                if in_place < SAME_PLACE**2:
                    neighbours[row] += 1
    return alike, neighbours
