"""Arrays, DataFrames and dicts of columns, as Python callers give them."""

from collections.abc import Mapping, Sequence, Sized
from dataclasses import replace
from numbers import Integral
from typing import Any, Literal

import numpy as np

from paratope.data.categories import as_levels, category_of, codes_of, is_category
from paratope.data.dates import days_since, elapsed, origin_of
from paratope.data.frames import as_array, is_categorical, table_columns
from paratope.data.observations import Observations
from paratope.data.units import are_same
from paratope.errors import InputError
from paratope.formula.levels import Category
from paratope.formula.names import default_names, find_column, split_unit
from paratope.formula.origins import IN_SECONDS, SECONDS, unit_of
from paratope.wording import listed

Units = Mapping[str, str] | Literal["headers"] | None
_TEXT_DATES_NEAR = 30 * 365  # days: a two-digit year is from 20 before the origin to 80 after
_KINDS = {"c": "complex numbers", "M": "dates", "m": "durations"}  # by NumPy's letter


def observations(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    sigma: Any = None,
    units: Units = None,
    categorical: Sequence[str] = (),
    input_sigma: Any = None,
    input_correlation: Any = None,
    default_name: str | None = None,
) -> Observations:
    """`default_name` is the target's, if y has none."""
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
    title = default_name if default_name and not named_columns(y) else target_name(y, names)
    data = Observations(inputs, target, names, title, origins=origins, categories=categories)
    return with_knowledge(data, sample_weight, sigma, units, input_sigma, input_correlation)


def declared_columns(categorical: Any, names: Sequence[str]) -> list[str]:
    """The names of the columns that `categorical` gives, by name or by place."""
    if isinstance(categorical, str) or not np.iterable(categorical):
        categorical = [] if categorical is None else [categorical]
    found = []
    for each in categorical:
        is_place = isinstance(each, Integral) and not isinstance(each, bool)
        if not (isinstance(each, str) or (is_place and 0 <= each < len(names))):
            raise InputError(f"categorical takes the names or places of columns; not {each!r}.")
        found.append(names[each if is_place else find_column(each, names)])
    return found


def default_categories(columns: Mapping[str, Any]) -> list[str]:
    """Categoricals, enums, truth values, and text whose levels repeat."""
    return [
        name
        for name, values in columns.items()
        if is_categorical(values) or is_category(_array(values, repr(name)))
    ]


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
    table = _checked_shape(np.asarray(X, dtype=None if isinstance(X, np.ndarray) else object), "X")
    return dict(zip(default_names(table.shape[1]), table.T, strict=True))


def with_knowledge(
    data: Observations,
    sample_weight: Any,
    sigma: Any,
    units: Units,
    input_sigma: Any = None,
    input_correlation: Any = None,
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
        data = data.with_error_bars(sigma := per_row(sigma, "sigma", rows))
    if input_sigma is not None or input_correlation is not None:
        bars = _by_input(input_sigma, "input_sigma", data)
        correlations = _by_input(input_correlation, "input_correlation", data)
        data = data.with_input_errors(sigma, bars, correlations)
    if data.weights is not None and not data.weights.all():
        data = replace(data, row_numbers=np.arange(rows)).take(data.weights > 0)
    if units is None:
        return data
    if isinstance(units, Mapping):
        return data.with_units(units, from_headers=False)
    if isinstance(units, str) and units == "headers":
        return data.with_units({}, from_headers=True)
    raise InputError('units must be "headers", or a dict such as {"m": "kg", "y": "J"}.')


def _by_input(given: Any, what: str, data: Observations) -> dict[str, np.ndarray]:
    """A lone input needs no name, and may be called x."""
    if given is None:
        return {}
    if data.names == default_names(1) and isinstance(given, Mapping) and [*given] == ["x"]:
        given = given["x"]
    if not isinstance(given, Mapping):
        if len(data.names) > 1:
            raise InputError(f'{what} must be a dict by input, as in {{"{data.names[0]}": 0.1}}.')
        given = {data.names[0]: given}
    return {name: per_row(each, what, len(data.target)) for name, each in given.items()}


def target_name(y: Any, names: Sequence[str]) -> str:
    return target_names(y, names, 1)[0]


def target_names(y: Any, names: Sequence[str], count: int) -> list[str]:
    """Of the `count` columns of y, each unlike all `names`."""
    given = [*(named_columns(y) or ())]
    if len(given) != count:
        given = ["y"] if count == 1 else [f"y{at}" for at in range(count)]
    return [_unlike(name, names) for name in given]


def _unlike(name: str, names: Sequence[str]) -> str:
    while name in names:
        name += "_"
    return name


def named_columns(X: Any) -> dict[str, Any] | None:
    """The columns of a frame, a named series or a dict; None if they have no names."""
    if (columns := table_columns(X)) is None:
        name = getattr(X, "name", None)
        return {name: X} if isinstance(name, str) and name else None
    if not any(isinstance(label, str) for label, _ in columns):
        return None
    if len(named := {str(label): values for label, values in columns}) < len(columns):
        raise InputError("Two columns have the same name.")
    return named


def has_dates(values: Any) -> bool:
    return _array(values, "A column").dtype.kind == "M"


def as_numbers(name: str, values: Any, origins: dict[str, str]) -> np.ndarray:
    """A column's numbers. Dates and durations count from the column's entry in `origins`, which
    is made if need be."""
    array = np.atleast_1d(_array(values, repr(name)))
    if array.dtype.kind == "M":
        moments = array.astype("datetime64[us]")
        if unit_of(origins.setdefault(name, origin_of(moments))) != "day":
            raise InputError(f"{name!r} holds dates, but held clock times in the fit.")
        return days_since(origins[name], moments)
    if array.dtype.kind == "m":
        if (unit := unit_of(origins.setdefault(name, IN_SECONDS))) == "day":
            raise InputError(f"{name!r} holds durations, but held dates in the fit.")
        return array / np.timedelta64(SECONDS[unit], "s")
    if name in origins and array.dtype.kind in "OU":
        return elapsed([*map(str, array)], origins[name], near=_TEXT_DATES_NEAR)
    return _floats(array, repr(name))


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
    inputs = np.zeros((_length(columns[given[0]]), len(names)))
    for column, place in match_names(names, needed, given).items():
        name, values, found = names[column], columns[given[place]], split_unit(given[place])[1]
        if name in categories:
            codes = codes_of(categories[name], as_levels(values))
            inputs[:, column] = per_row(codes, name, len(inputs))
            continue
        if found and units.get(name) and not are_same(found, units[name]):
            raise InputError(f"{given[place]!r} is not in {units[name]}, as it was in the fit.")
        values = _array(values, repr(name))
        if values.dtype.kind in "Mm" and name not in origins:
            raise InputError(
                f"{name!r} holds {_KINDS[values.dtype.kind]}, but held numbers in the fit."
            )
        inputs[:, column] = per_row(as_numbers(name, values, dict(origins)), name, len(inputs))
    return inputs


def _length(column: Any) -> int:
    """A single value is one row."""
    if isinstance(column, Sized) and np.iterable(column) and not isinstance(column, str):
        return len(column)
    return 1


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


def _array(values: Any, what: str, as_floats: bool = False) -> np.ndarray:
    try:
        array = as_array(values)
        if as_floats and array.dtype.kind in "cMm":
            raise TypeError(f"it holds {_KINDS[array.dtype.kind]}")
        return np.asarray(array, dtype=float) if as_floats else array
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must hold real numbers: {error}.") from error


def _floats(values: Any, what: str) -> np.ndarray:
    # A whole frame's array would hold its dates as numbers.
    if not isinstance(values, Mapping) and (columns := table_columns(values)):
        return np.column_stack([_floats(column, what) for _, column in columns])
    return _array(values, what, as_floats=True)


def as_matrix(values: Any, what: str = "X") -> np.ndarray:
    matrix = _floats(values, what)
    return _checked_shape(matrix[:, None] if matrix.ndim == 1 else matrix, what)


def _checked_shape(matrix: np.ndarray, what: str) -> np.ndarray:
    if matrix.ndim != 2 or not matrix.size:
        raise InputError(f"{what} must have rows and columns, not the shape {matrix.shape}.")
    return matrix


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
