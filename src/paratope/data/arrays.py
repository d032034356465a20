"""Arrays, DataFrames and dicts of columns, as Python callers give them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from paratope.data.dates import as_moments, days_since, elapsed, origin_of, unit_of
from paratope.data.observations import Observations
from paratope.data.units import are_same
from paratope.errors import InputError
from paratope.formula.names import default_names, find_column, split_unit
from paratope.wording import listed

Units = Mapping[str, str] | Literal["headers"] | None
_TEXT_DATES_NEAR = 30 * 365  # days: a two-digit year is from 20 before the origin to 80 after


def observations(
    X: Any, y: Any, sample_weight: Any = None, sigma: Any = None, units: Units = None
) -> Observations:
    origins: dict[str, str] = {}
    if (columns := named_columns(X)) is None:
        inputs = as_matrix(X)
        names = default_names(inputs.shape[1])
    else:
        names = tuple(columns)
        inputs = stacked([as_numbers(name, columns[name], origins) for name in names])
    target = per_row(np.atleast_1d(_floats(y, "y")), "y", len(inputs))
    for name, values in zip((*names, "y"), (*inputs.T, target), strict=True):
        if (bad := np.flatnonzero(~np.isfinite(values))).size:
            raise InputError(f"{name!r} holds NaN or infinity, first in row {bad[0]}.")
    data = Observations(inputs, target, names, target_name(y, names), origins=origins)
    return with_knowledge(data, sample_weight, sigma, units)


def with_knowledge(
    data: Observations, sample_weight: Any, sigma: Any, units: Units
) -> Observations:
    """The rows with their weights, error bars and units. Rows of weight 0 are dropped."""
    rows = len(data.target)
    headers = [*data.names, data.target_name]
    data = replace(data, units={name: unit for name in headers if (unit := split_unit(name)[1])})
    if sample_weight is not None:
        weights = per_row(sample_weight, "sample_weight", rows)
        if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
            raise InputError("Every sample weight must be finite and at least 0, and not all zero.")
        data = replace(data, weights=weights)
    if sigma is not None:
        data = data.with_error_bars(per_row(sigma, "sigma", rows))
    if data.weights is not None and not data.weights.all():
        data = data.take(data.weights > 0)
    if units is None:
        return data
    if isinstance(units, Mapping):
        return data.with_units(units, from_headers=False)
    if isinstance(units, str) and units == "headers":
        return data.with_units({}, from_headers=True)
    raise InputError('units must be "headers", or a dict such as {"m": "kg", "y": "J"}.')


def target_name(y: Any, names: Sequence[str]) -> str:
    name = getattr(y, "name", None)
    name = name if isinstance(name, str) and name else "y"
    while name in names:
        name += "_"
    return name


def named_columns(X: Any) -> dict[str, Any] | None:
    """The columns of a DataFrame, a named Series or a dict; None if they have no names."""
    if isinstance(getattr(X, "name", None), str):
        return {X.name: X}
    labels = list(X.keys() if isinstance(X, Mapping) else getattr(X, "columns", ()))
    if not any(isinstance(label, str) for label in labels):
        return None
    if len(set(map(str, labels))) < len(labels):
        raise InputError("Two columns have the same name.")
    return {str(label): X[label] for label in labels}


def has_dates(values: Any) -> bool:
    return getattr(getattr(values, "dtype", None), "kind", None) == "M"


def as_numbers(name: str, values: Any, origins: dict[str, str]) -> np.ndarray:
    """A column's numbers. Dates count from the column's entry in `origins`, made if need be."""
    if has_dates(values):
        moments = as_moments(values)
        if unit_of(origins.setdefault(name, origin_of(moments))) != "day":
            raise InputError(f"{name!r} holds dates, but held clock times in the fit.")
        return days_since(origins[name], moments)
    if name in origins and np.asarray(values).dtype.kind in "OU":
        return elapsed([*map(str, np.atleast_1d(values))], origins[name], near=_TEXT_DATES_NEAR)
    return np.atleast_1d(_floats(values, repr(name)))


def matched_inputs(
    X: Any,
    names: Sequence[str],
    needed: Sequence[int],
    origins: Mapping[str, str],
    units: Mapping[str, str],
) -> np.ndarray:
    """X with a model's columns in the model's order: by name, or by place if X has no names."""
    columns = named_columns(X)
    if columns is None or (
        tuple(names) == default_names(len(names)) and columns.keys().isdisjoint(names)
    ):
        inputs = as_matrix(
            X if columns is None else stacked([_floats(c, "X") for c in columns.values()])
        )
        if inputs.shape[1] != len(names):
            raise InputError(f"X has {inputs.shape[1]} columns, not those of {listed(names)}.")
        return inputs
    given = list(columns)
    inputs = np.zeros((np.size(columns[given[0]]), len(names)))
    for column, place in match_names(names, needed, given).items():
        name, values, found = names[column], columns[given[place]], split_unit(given[place])[1]
        if found and units.get(name) and not are_same(found, units[name]):
            raise InputError(f"{given[place]!r} is not in {units[name]}, as it was in the fit.")
        if has_dates(values) and name not in origins:
            raise InputError(f"{name!r} holds dates, but held numbers in the fit.")
        inputs[:, column] = per_row(as_numbers(name, values, dict(origins)), name, len(inputs))
    return inputs


def match_names(
    names: Sequence[str], needed: Sequence[int], given: Sequence[str]
) -> dict[int, int]:
    """The place in `given` of each needed name. A missing `T` is never taken from `t` if the
    model has a `t` of its own."""
    places = {}
    for column in needed:
        name = names[column]
        others = set(names) - {name}
        free = [
            other for other in given if other not in others and split_unit(other)[0] not in others
        ]
        if name not in given and not free:
            raise InputError(f"There is no column {name!r}.")
        places[column] = given.index(name if name in given else free[find_column(name, free)])
    return places


def _floats(values: Any, what: str) -> np.ndarray:
    try:
        if np.asarray(values).dtype.kind in "cMm":
            raise TypeError("it holds complex numbers, dates or durations")
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must hold real numbers: {error}.") from error


def as_matrix(X: Any) -> np.ndarray:
    inputs = _floats(X, "X")
    inputs = inputs[:, None] if inputs.ndim == 1 else inputs
    if inputs.ndim != 2 or not inputs.size:
        raise InputError(f"X must have rows and columns, not the shape {inputs.shape}.")
    return inputs


def stacked(columns: list[np.ndarray]) -> np.ndarray:
    if len({column.shape for column in columns}) != 1:
        raise InputError("The columns of X differ in length.")
    return as_matrix(np.column_stack(columns))


def per_row(values: Any, what: str, rows: int) -> np.ndarray:
    """One number for each row, from that many or from a single one."""
    numbers = _floats(values, what)
    if numbers.shape not in ((), (rows,), (rows, 1)):
        raise InputError(
            f"{what} must have one number for each of {rows} rows, not {numbers.shape}."
        )
    return np.broadcast_to(numbers.ravel(), rows).copy()
