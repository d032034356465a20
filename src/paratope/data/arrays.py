"""Arrays, DataFrames and dicts of columns, as Python callers give them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, Literal

import numpy as np

from paratope.data.categories import as_levels, category_of, codes_of, is_category
from paratope.data.dates import as_moments, days_since, elapsed, origin_of, unit_of
from paratope.data.observations import Observations
from paratope.data.units import are_same
from paratope.errors import InputError
from paratope.formula.levels import Category
from paratope.formula.names import default_names, find_column, split_unit
from paratope.wording import listed

Units = Mapping[str, str] | Literal["headers"] | None
_TEXT_DATES_NEAR = 30 * 365  # days: a two-digit year is from 20 before the origin to 80 after


def observations(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    sigma: Any = None,
    units: Units = None,
    categorical: Sequence[str] = (),
) -> Observations:
    origins: dict[str, str] = {}
    categories: dict[str, Category] = {}
    if (columns := named_columns(X)) is None:
        inputs = as_matrix(X)
        names = default_names(inputs.shape[1])
    else:
        names = tuple(columns)
        inputs, categories = encoded(columns, categorical, origins)
    target = per_row(np.atleast_1d(_floats(y, "y")), "y", len(inputs))
    for name, values in zip((*names, "y"), (*inputs.T, target), strict=True):
        if (bad := np.flatnonzero(~np.isfinite(values))).size:
            raise InputError(f"{name!r} holds NaN or infinity, first in row {bad[0]}.")
    data = Observations(
        inputs, target, names, target_name(y, names), origins=origins, categories=categories
    )
    return with_knowledge(data, sample_weight, sigma, units)


def declared_columns(categorical: Any, names: Sequence[str]) -> list[str]:
    """The names of the columns that `categorical` gives, by name or by place."""
    is_one = isinstance(categorical, str) or not np.iterable(categorical)
    found = []
    for each in () if categorical is None else [categorical] if is_one else categorical:
        is_place = isinstance(each, Integral) and not isinstance(each, bool)
        if not (isinstance(each, str) or (is_place and 0 <= each < len(names))):
            raise InputError(f"categorical takes the names or places of columns; not {each!r}.")
        found.append(names[each if is_place else find_column(each, names)])
    return found


def default_categories(columns: Mapping[str, Any]) -> list[str]:
    """pandas categories, truth values, and text whose levels repeat."""
    return [name for name, values in columns.items() if is_category(values)]


def encoded(
    columns: Mapping[str, Any], categorical: Sequence[str], origins: dict[str, str]
) -> tuple[np.ndarray, dict[str, Category]]:
    """The columns as one array, with codes for the levels of the `categorical` ones."""
    arrays, categories = [], {}
    for name, values in columns.items():
        if name not in categorical:
            arrays.append(as_numbers(name, values, origins))
            continue
        if None in (levels := as_levels(values)):
            raise InputError(f"{name!r} has no level, or NaN, in row {levels.index(None)}.")
        categories[name] = category_of(name, levels)
        arrays.append(codes_of(categories[name], levels))
    return stacked(arrays), categories


def columns_by_place(X: Any) -> dict[str, Any]:
    """Those of a table that has no names, and that may hold text."""
    table = np.asarray(X, dtype=None if isinstance(X, np.ndarray) else object)
    if table.ndim != 2 or not table.size:
        raise InputError(f"X must have rows and columns, not the shape {table.shape}.")
    return dict(zip(default_names(table.shape[1]), table.T, strict=True))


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
    return _unlike(name if isinstance(name, str) and name else "y", names)


def target_names(y: Any, names: Sequence[str], count: int) -> list[str]:
    """Of the columns of y."""
    given = list(named_columns(y) or ()) if hasattr(y, "columns") else []
    if not given:
        return (
            [target_name(y, names)]
            if count == 1
            else [_unlike(f"y{n}", names) for n in range(count)]
        )
    return [_unlike(name, names) for name in given]


def _unlike(name: str, names: Sequence[str]) -> str:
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
    categories: Mapping[str, Category] | None = None,
) -> np.ndarray:
    """X with a model's columns in the model's order: by name, or by place if X has no names.

    An array of floats holds the codes of its categories' levels.
    """
    columns, categories = named_columns(X), categories or {}
    if columns is None and categories and getattr(X, "dtype", None) != np.float64:
        if len(by_place := columns_by_place(X)) != len(names):
            raise InputError(f"X has {len(by_place)} columns, not those of {listed(names)}.")
        columns = dict(zip(names, by_place.values(), strict=True))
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
        if name in categories:
            inputs[:, column] = per_row(
                codes_of(categories[name], as_levels(values)), name, len(inputs)
            )
            continue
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
