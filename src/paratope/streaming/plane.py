"""A plane through the latest rows: a second opinion, for where no short formula is the truth."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from paratope.likelihood.robust import Huber
from paratope.streaming.rows import Rows

MAX_COLUMNS = 50  # With more, the latest rows cannot support a plane.
# A row's weight fades at two rates, so that the level is recent and the slopes are steady.
_RECENT, _LONG, _LONG_SHARE = 60.0, 500.0, 0.3
_RIDGE = 0.1  # rows
_WEIGHINGS = 3


@dataclass(frozen=True)
class Plane:
    level: float
    centre: np.ndarray
    slopes: np.ndarray

    @classmethod
    def through(cls, rows: Rows) -> Self | None:
        known = sorted(rows.known)
        if not 0 < len(known) <= min(MAX_COLUMNS, len(rows) // 3):
            return None
        ages = np.arange(len(rows))[::-1]
        fading = np.exp(-ages / _RECENT) + _LONG_SHARE * np.exp(-ages / _LONG)
        ridge = np.full(len(known), _RIDGE)
        plane = cls.fitted(rows.inputs[:, known], rows.target, fading, ridge)
        centre, slopes = np.zeros((2, rows.inputs.shape[1]))
        centre[known], slopes[known] = plane.centre, plane.slopes
        return cls(plane.level, centre, slopes)

    @classmethod
    def fitted(
        cls,
        inputs: np.ndarray,
        target: np.ndarray,
        fading: np.ndarray,
        ridge: np.ndarray,
    ) -> Self:
        """Robust ridge regression, with a weight for each row and a penalty for each column."""
        middle = np.average(inputs, 0, fading)
        deviations = np.sqrt(np.average((inputs - middle) ** 2, 0, fading))
        deviations[deviations <= 1e-12 * np.abs(middle)] = np.inf
        design = np.column_stack([np.ones(len(target)), (inputs - middle) / deviations])
        penalty, weights = np.diag([0.0, *ridge]), fading
        for _ in range(_WEIGHINGS):
            weighted = design.T * weights
            solution = np.linalg.solve(weighted @ design + penalty, weighted @ target)
            weights = fading * Huber().robust_scales(target - design @ solution) ** 2
        return cls(float(solution[0]), middle, solution[1:] / deviations)

    @np.errstate(all="ignore")
    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """A missing input counts as its mean, and a column that came later not at all."""
        offsets = inputs[..., : len(self.centre)] - self.centre
        return self.level + np.where(np.isfinite(offsets), offsets, 0.0) @ self.slopes
