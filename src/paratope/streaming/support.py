"""The region of the inputs in which a correction to the formula has been seen to hold."""

from dataclasses import dataclass
from typing import Self

import numpy as np

_RADIUS = 4.0  # a Mahalanobis distance, for each input
_RIDGE = 0.01  # on the correlations, for inputs that move as one


@dataclass(frozen=True)
class Support:
    centre: np.ndarray
    whitening: np.ndarray  # takes an offset from the centre to one of length 1, on average
    largest: float  # of the corrections that are believed

    @classmethod
    def of(cls, inputs: np.ndarray, known: list[int], largest: float) -> Self:
        """From some rows with numbers in the `known` columns."""
        width, values = inputs.shape[1], inputs[:, known]
        centre, whitening = np.zeros(width), np.zeros((width, len(known)))
        centre[known] = middle = values.mean(axis=0)
        deviations = np.maximum(values.std(axis=0), 1e-12 * np.abs(middle) + 1e-100)
        scaled = (values - middle) / deviations
        variances, axes = np.linalg.eigh(scaled.T @ scaled / len(scaled))
        whitening[known] = axes / np.sqrt((variances + _RIDGE) * len(known)) / deviations[:, None]
        return cls(centre, whitening, largest)

    @np.errstate(all="ignore")
    def limited(self, correction: float, inputs: np.ndarray) -> float:
        """The correction for one row: whole within the region, and fading fast outside it."""
        offsets = inputs[: len(self.centre)] - self.centre
        distance = np.linalg.norm(np.where(np.isfinite(offsets), offsets, 0.0) @ self.whitening)
        weight = 1.0 if distance <= _RADIUS else float((_RADIUS / distance) ** 4)
        return weight * min(max(correction, -self.largest), self.largest)
