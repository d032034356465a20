"""What a model knows of the table that it was fitted to."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from paratope.data.observations import Observations


@dataclass(frozen=True)
class Domain:
    """The table that a model was fitted to, without its rows."""

    names: tuple[str, ...]
    target: str
    rows: int
    ranges: tuple[tuple[float, float], ...]
    units: Mapping[str, str]
    origins: Mapping[str, str]  # of each column of dates or clock times
    places: tuple[int, ...]  # each input's column in its table
    scales_percent: bool = True  # 50% was read as 0.5, and not as 50

    @classmethod
    def of(cls, data: Observations) -> "Domain":
        ranges = zip(
            data.inputs.min(axis=0).tolist(), data.inputs.max(axis=0).tolist(), strict=True
        )
        rows, places = len(data.target), data.places or tuple(range(len(data.names)))
        return cls(
            data.names, data.target_name, rows, tuple(ranges), data.units, data.origins, places
        )

    def outside(self, inputs: np.ndarray, column: int) -> np.ndarray:
        """The rows in which this column lies outside its fitted range."""
        low, high = self.ranges[column]
        return np.flatnonzero((inputs[:, column] < low) | (inputs[:, column] > high))
