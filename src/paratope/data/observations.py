"""The numbers that a formula is fitted to, with their names, wherever they came from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from paratope.data.units import read_unit
from paratope.errors import InputError
from paratope.formula.levels import Category
from paratope.formula.names import find_column, split_unit
from paratope.formula.origins import unit_of


@dataclass(frozen=True)
class Observations:
    """Rows of finite numbers."""

    inputs: np.ndarray
    target: np.ndarray
    names: tuple[str, ...] = ()
    target_name: str = "y"
    weights: np.ndarray | None = None  # of each row's squared error
    has_error_bars: bool = False  # The weights are then 1/σ², and not merely relative.
    units: Mapping[str, str] = field(default_factory=dict)  # by name, as written
    keeps_to_units: bool = False
    origins: Mapping[str, str] = field(default_factory=dict)  # day 0 of each column of dates
    places: tuple[int, ...] = ()  # each input's column in its file, if it came from one
    categories: Mapping[str, Category] = field(default_factory=dict)  # Their columns hold codes.
    # Each row's line in its file, or else its place among the caller's rows, if some are left out.
    row_numbers: np.ndarray | None = None
    is_from_file: bool = False
    excluded: tuple[int, ...] = ()  # the lines that the user has left out
    # For each input that has error bars, by name. A row has the ratio of its error bar to the
    # target's, and the correlation of their errors.
    input_errors: Mapping[str, np.ndarray] = field(default_factory=dict)

    @property
    def categories_by_column(self) -> dict[int, Category]:
        return {at: self.categories[n] for at, n in enumerate(self.names) if n in self.categories}

    @property
    def scales(self) -> np.ndarray:
        """What each row's residual is multiplied by."""
        return np.ones(len(self.target)) if self.weights is None else np.sqrt(self.weights)

    def with_scales(self, scales: np.ndarray) -> "Observations":
        """Only their ratios are kept, so that no square overflows."""
        return replace(self, weights=(scales / scales.max()) ** 2, has_error_bars=False)

    def first(self, rows: int) -> "Observations":
        return self.take(slice(rows))

    def take(self, rows: np.ndarray | slice) -> "Observations":
        weights = None if self.weights is None else self.weights[rows]
        numbers = None if self.row_numbers is None else self.row_numbers[rows]
        return replace(
            self,
            inputs=self.inputs[rows],
            target=self.target[rows],
            weights=weights,
            row_numbers=numbers,
            input_errors={name: each[rows] for name, each in self.input_errors.items()},
        )

    def sample(self, most: int) -> "Observations":
        """A random sample of up to `most` rows, always the same one."""
        if len(self.target) <= most:
            return self
        return self.take(np.random.default_rng(0).choice(len(self.target), most, replace=False))

    def in_words(self, row: Any) -> str:
        """One row's inputs, as "x = 1, t = 2.5"."""
        pairs = zip(self.names, self.inputs[row], strict=True)
        return ", ".join(f"{name} = {value:g}" for name, value in pairs)

    def all_units(self) -> list[str]:
        """The unit of each input, then the target's."""
        return [self.units.get(name, "") for name in (*self.names, self.target_name)]

    def with_error_bars(self, sigma: np.ndarray) -> "Observations":
        with np.errstate(all="ignore"):
            weights = (1.0 if self.weights is None else self.weights) / sigma**2
        if (bad := np.flatnonzero(~((sigma > 0) & np.isfinite(weights)))).size:
            raise InputError(f"Every error bar must be above 0, and one is {sigma[bad[0]]:g}.")
        return replace(self, weights=weights, has_error_bars=True)

    def with_input_errors(
        self,
        sigma: np.ndarray | None,
        input_sigma: Mapping[str, np.ndarray],
        correlations: Mapping[str, np.ndarray],
    ) -> "Observations":
        """`sigma` has the target's error bars. The others are by the names of inputs."""
        bars, given = (
            {self.names[find_column(str(name), self.names)]: each for name, each in own.items()}
            for own in (input_sigma, correlations)
        )
        if lone := sorted(given.keys() - bars.keys()):
            raise InputError(f"{lone[0]!r} has a correlation, and so needs error bars too.")
        if not bars:
            return self
        if sigma is None:
            raise InputError(
                "Error bars of an input need those of the target too (sigma), since their ratio "
                "says which of the two a miss is due to."
            )
        errors = {}
        for name, each in bars.items():
            if name in self.categories:
                raise InputError(f"{name!r} is a category, and so has no error bars.")
            if (bad := np.flatnonzero(~((each >= 0) & np.isfinite(each)))).size:
                raise InputError(
                    f"An error bar of {name!r} is {each[bad[0]]:g}, and not 0 or more."
                )
            errors[name] = np.column_stack([each / sigma, given.get(name, np.zeros(len(each)))])
        if not np.all(sum(each[:, 1] ** 2 for each in errors.values()) < 1):
            raise InputError(
                "A correlation must lie between -1 and 1, and the squares of a row's must add up "
                "to less than 1."
            )
        return replace(self, input_errors=errors)

    def with_target_as_input(self, name: str) -> "Observations":
        inputs = np.column_stack([self.inputs, self.target])
        return replace(self, inputs=inputs, names=(*self.names, name))

    def with_units(self, given: Mapping[str, str], from_headers: bool) -> "Observations":
        """Held to units. A header such as `F (N)` that gives its unit is then named `F`."""
        headers = [*self.names, self.target_name]
        units = dict(self.units) if from_headers else {}
        units |= {name: unit_of(origin) for name, origin in self.origins.items()}
        for name, unit in given.items():
            units[headers[find_column(str(name), headers)]] = str(unit)
        if not units:
            raise InputError("No column has a unit. Write headers such as `F (N)`, or give units.")
        units |= dict.fromkeys(self.categories, "")
        for name in headers:
            if name not in units and not from_headers:
                raise InputError(f"{name!r} has no unit. If it is a pure number, give it 1.")
            try:
                read_unit(units.get(name, ""))
            except InputError as error:
                raise InputError(f"In the unit of {name!r}: {error}") from error
        short = [split_unit(name)[0] if from_headers else name for name in headers]
        renamed = dict(
            zip(headers, short if len(set(short)) == len(short) else headers, strict=True)
        )
        return replace(
            self,
            names=tuple(renamed[name] for name in self.names),
            target_name=renamed[self.target_name],
            units={renamed[name]: units.get(name, "") for name in headers},
            keeps_to_units=True,
            categories={renamed[name]: each for name, each in self.categories.items()},
            origins={renamed[name]: origin for name, origin in self.origins.items()},
            input_errors={renamed[name]: each for name, each in self.input_errors.items()},
        )
