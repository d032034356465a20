"""The one history of observations, and what it shows of the meter and of each variable."""

import math
from dataclasses import dataclass, field

import numpy as np

from paratope.tracking.strategy import Observation

CAPACITY, HEAD_START_CAPACITY = 256, 500
FEWEST_LEVELS = 4  # Distinct readings, from which the rounding is found.
FINEST = 1e-3  # Of their least spacing: a finer grid fits any numbers.
JUMP = 2.0  # Times the larger changes between readings: more is a jump, and would drown the rest.
RIDGE = 1e-9  # Keeps a regression solvable when variables move together.


@dataclass(slots=True)
class ObservationHistory:
    """The latest observations as they were told, oldest first. Time counts them."""

    rows: list[Observation] = field(default_factory=list)
    time: int = 0
    capacity: int = CAPACITY
    has_responded: bool = False  # Whether any variable has ever shown an effect.

    def add(self, observation: Observation, is_head_start: bool) -> None:
        """Of a head start the best are kept, and later the newest."""
        rows = self.rows
        rows.append(observation)
        self.time += 1
        if not is_head_start:
            del rows[: -self.capacity]
        elif len(rows) > HEAD_START_CAPACITY:
            del rows[max(range(len(rows)), key=lambda row: rows[row].loss)]


def successes(rows: list[Observation]) -> tuple[np.ndarray, np.ndarray]:
    """The points of the rows that did not fail, and their losses."""
    read = [row for row in rows if row.loss < math.inf]
    return np.array([row.point for row in read]), np.array([row.loss for row in read])


def find_resolution(rows: list[Observation]) -> float | None:
    """The step of the grid on which all readings lie: 0 for no grid, None if too few differ."""
    levels = sorted({row.loss for row in rows if row.loss < math.inf})
    if len(levels) < FEWEST_LEVELS:
        return None
    spacings, slack = np.diff(levels), 4e-16 * max(abs(levels[0]), abs(levels[-1]))
    step = float(spacings.min())
    least = max(FINEST * step, 1e4 * slack)
    while step > least:  # Euclid's algorithm, for all the spacings at once.
        counts = np.rint(spacings / step)
        remainders = np.abs(spacings - counts * step)
        if not (off_grid := remainders > 1e-6 * step + slack * (1 + counts)).any():
            return step
        step = float(remainders[off_grid].min())
    return 0.0


def effects(rows: list[Observation], size: int) -> np.ndarray:
    """For each variable, how surely the loss depends on it: under χ² of 3 degrees if it does not.

    A short stretch shows an effect where the ground changes, and a long one a faint effect.
    """
    (points, losses), short = successes(rows), 6 * size + 16
    if len(losses) < size + 8:
        return np.zeros(size)
    evidence = _effects(points, losses)
    if len(losses) > short:
        evidence = np.maximum(evidence, _effects(points[-short:], losses[-short:]))
    return evidence


def _effects(points: np.ndarray, losses: np.ndarray) -> np.ndarray:
    """The readings' differences are fitted, which a drifting baseline leaves alone."""
    count, size = points.shape
    z, time = points - points.mean(axis=0), np.linspace(-1, 1, count)[:, None]
    kinds = [z]
    if count > 3 * size + 8:
        kinds.append(z * z)
    if count > 6 * size + 10:
        kinds.append(z * time)
    features = np.diff(np.hstack([*kinds, time]), axis=0)
    features /= np.sqrt((features * features).sum(axis=0)) + 1e-300
    changes = np.diff(losses)
    most = JUMP * np.quantile(np.abs(changes), 0.9) or math.inf
    changes = np.clip(changes, -most, most)
    changes /= np.abs(changes).max() or 1.0
    inverse = np.linalg.inv(features.T @ features + RIDGE * np.eye(features.shape[1]))
    weights = inverse @ (changes @ features)
    errors = changes - features @ weights
    freedom = count - 1 - len(weights)
    own = np.arange(size)[:, None] + size * np.arange(len(kinds))
    blocks = inverse[own[:, :, None], own[:, None, :]]
    gains = (weights[own] * np.linalg.solve(blocks, weights[own][..., None])[..., 0]).sum(axis=1)
    # Differences of noise come in pairs, which mirrored probes take for twice the evidence.
    return freedom * np.log1p(gains / (errors @ errors + 1e-5)) / 2
