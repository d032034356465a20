"""What a model knows of the table that it was fitted to."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np

from paratope.data.observations import Observations
from paratope.formula.levels import Category
from paratope.formula.names import find_column
from paratope.problem.arguments import as_range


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
    categories: Mapping[str, Category] = field(default_factory=dict)  # among the inputs
    whole: tuple[str, ...] = ()  # the inputs that had only whole numbers
    excluded: tuple[int, ...] = ()  # the lines of its file that the user has left out

    @classmethod
    def of(cls, data: Observations) -> "Domain":
        ranges = zip(
            data.inputs.min(axis=0).tolist(), data.inputs.max(axis=0).tolist(), strict=True
        )
        rows, places = len(data.target), data.places or tuple(range(len(data.names)))
        return cls(
            data.names,
            data.target_name,
            rows,
            tuple(ranges),
            data.units,
            data.origins,
            places,
            categories={data.names[at]: each for at, each in data.categories_by_column.items()},
            whole=tuple(compress(data.names, ~(data.inputs % 1).any(axis=0))),
            excluded=data.excluded,
        )

    @property
    def categories_by_column(self) -> dict[int, Category]:
        return {self.names.index(name): each for name, each in self.categories.items()}

    def with_ranges(self, given: Mapping[str, Any]) -> np.ndarray:
        """Each input's range, with any that are `given` in place of the fitted ones."""
        ranges = np.array(self.ranges)
        for name, ends in given.items():
            low, high = as_range(ends, f"The range of {name!r}")
            column = find_column(name, self.names)
            ranges[column] = np.where(np.isfinite([low, high]), [low, high], ranges[column])
        return np.sort(ranges, axis=1)

    def beyond_range(self, column: int) -> str:
        if self.names[column] in self.categories:
            return (
                f"{self.names[column]!r} has a level that was not in the fit, and so no constants"
            )
        low, high = self.ranges[column]
        return f"{self.names[column]!r} is outside the fitted range, {low:g} to {high:g}"

    def outside(self, inputs: np.ndarray, column: int) -> np.ndarray:
        """The rows in which this column lies outside its fitted range, or has a new level."""
        if category := self.categories.get(self.names[column]):
            codes = inputs[:, column]
            return np.flatnonzero((category.places(codes) < 0) & ~np.isnan(codes))
        low, high = self.ranges[column]
        return np.flatnonzero((inputs[:, column] < low) | (inputs[:, column] > high))
