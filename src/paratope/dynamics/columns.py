"""A table's columns by name, from a DataFrame or a dict, or from a file."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any, Protocol

import numpy as np

from paratope.data import dates
from paratope.data.arrays import as_numbers, has_dates, named_columns
from paratope.data.options import ReadOptions
from paratope.data.table import Table
from paratope.data.values import numbers, plain_numbers, without_codes
from paratope.errors import InputError
from paratope.formula.names import split_unit


class Columns(Protocol):
    names: list[str]
    units: Mapping[str, str]
    excluded: tuple[int, ...]  # the lines of its file that the user has left out

    def is_numeric(self, name: str) -> bool: ...

    def numbers(self, name: str) -> np.ndarray: ...

    def times(self, name: str, origin: str | None = None) -> tuple[np.ndarray, str | None]:
        """With the origin of dates or clock times."""

    def labels(self, name: str) -> np.ndarray:
        """As text, which is empty where a cell is."""

    def place(self, row: int) -> str:
        """As a message names it."""


class FrameColumns:
    def __init__(self, table: Any) -> None:
        if (named := named_columns(table)) is None:
            raise InputError("The table must be a DataFrame, or a dict of columns by their names.")
        index: Any = getattr(table, "index", None)
        if hasattr(index, "names"):  # The time or the run may be the index.
            for level, name in enumerate(index.names):
                values = index.get_level_values(level)
                if isinstance(name, str) or values.dtype.kind in "Mm":
                    named = {str(name or "time"): values} | named
        self._columns = {n: c if hasattr(c, "dtype") else np.asarray(c) for n, c in named.items()}
        shapes = {np.shape(column) for column in self._columns.values()}
        if len(shapes) > 1 or len(shapes.pop()) != 1:
            raise InputError("Each column must be a list of values, and all of one length.")
        self.names, self.excluded = list(named), tuple[int, ...]()
        self.units: Mapping[str, str] = {n: unit for n in named if (unit := split_unit(n)[1])}

    def is_numeric(self, name: str) -> bool:
        values = np.asarray(self._columns[name])
        if values.dtype.kind == "O":  # numbers among None, or among slips that are then refused
            return any(isinstance(value, int | float) and value == value for value in values[:1000])
        return values.dtype.kind in "iuf"

    def numbers(self, name: str) -> np.ndarray:
        column = self._columns[name]
        if has_dates(column):
            raise InputError(f"{name!r} holds dates, which can only be the time.")
        if hasattr(column, "isna") and column.isna().any():
            column = np.where(column.isna(), np.nan, np.asarray(column, object))
        return as_numbers(name, column, {})

    def times(self, name: str, origin: str | None = None) -> tuple[np.ndarray, str | None]:
        return read_times(name, self._columns[name], origin)

    def labels(self, name: str) -> np.ndarray:
        import pandas as pd

        codes, found = pd.factorize(pd.Series(self._columns[name]))
        return np.array([*map(label_of, found), ""], object)[codes]

    def place(self, row: int) -> str:
        return f"row {row}"


def finite_numbers(given: Any, what: str) -> dict[str, float]:
    if not isinstance(given, Mapping):
        raise InputError(f'{what} must be a dict of numbers by name, such as {{"k": 0.1}}.')
    for name, value in given.items():
        if not (isinstance(value, Real) and math.isfinite(value)):
            raise InputError(f"In {what}, {name!r} must be a finite number, not {value!r}.")
    return {str(name): float(value) for name, value in given.items()}


def label_of(run: Any) -> str:
    """The run 1 is the same as 1.0 and as "1"."""
    return f"{run:.15g}" if isinstance(run, float | np.floating) else " ".join(str(run).split())


def read_times(name: str, values: Any, origin: str | None = None) -> tuple[np.ndarray, str | None]:
    """Numbers as they are, durations in seconds, and dates or clock times since their origin."""
    array, origins = np.asarray(values), {name: origin} if origin else {}
    if array.dtype.kind == "m":
        return array / np.timedelta64(1, "s"), "0:00:00"
    if array.dtype.kind in "OU" and not has_dates(values) and not origin:
        texts = [str(value).strip() for value in array]
        if any(map(dates.is_date, texts[:100])):
            values = dates.read_dates(texts)
        elif any(map(dates.is_clock, texts[:100])):
            origin = dates.clock_origin(texts)
            return dates.read_clocks(texts, origin), origin
    return as_numbers(name, values, origins), origins.get(name)


class FileColumns:
    def __init__(self, table: Table, options: ReadOptions) -> None:
        self._table, self._options = without_codes(table, options), options
        self.excluded = table.excluded
        self.names, units = list(table.header.names), table.header.units
        self.units: Mapping[str, str] = {n: u for n, u in zip(self.names, units, strict=True) if u}

    def is_numeric(self, name: str) -> bool:
        at, unnamed = self.names.index(name), self._table.header.unnamed
        is_row_number = at == 0 and unnamed[:1] == (0,) and 1 not in unnamed
        return self._table.columns[at].kind == "numbers" and not is_row_number

    def numbers(self, name: str) -> np.ndarray:
        return plain_numbers(self._table, self.names.index(name), self._options)

    def times(self, name: str, origin: str | None = None) -> tuple[np.ndarray, str | None]:
        origins = {name: origin} if origin else {}
        values = numbers(self._table, self.names.index(name), self._options, origins)
        return values, origins.get(name)

    def labels(self, name: str) -> np.ndarray:
        return np.array(
            [*map(label_of, self._table.columns[self.names.index(name)].labels())], object
        )

    def place(self, row: int) -> str:
        return f"line {self._table.lines[row]}"
