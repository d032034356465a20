"""The errors of a whole stream, in a fixed number of stretches that grow as the stream does."""

import math
from dataclasses import dataclass, field

import numpy as np

STRETCHES = 512


@dataclass
class Timeline:
    length: int = 4  # of a stretch, in rows
    squares: np.ndarray = field(default_factory=lambda: np.zeros(STRETCHES))
    counts: np.ndarray = field(default_factory=lambda: np.zeros(STRETCHES))

    def add(self, row: int, error: float) -> None:
        while row > self.length * STRETCHES:
            self.length *= 2
            self.squares, self.counts = _halved(self.squares), _halved(self.counts)
        if math.isfinite(square := float(error) * float(error)):
            self.squares[(row - 1) // self.length] += square
            self.counts[(row - 1) // self.length] += 1

    def errors(self) -> tuple[np.ndarray, np.ndarray]:
        """The middle row and the root mean square error of each stretch that has any."""
        filled = np.flatnonzero(self.counts)
        return (filled + 0.5) * self.length, np.sqrt(self.squares[filled] / self.counts[filled])


def _halved(sums: np.ndarray) -> np.ndarray:
    return np.pad(sums[::2] + sums[1::2], (0, STRETCHES // 2))
