"""The frames and series of any library that Narwhals knows, as names and NumPy arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from paratope.data.dates import as_moments
from paratope.errors import InputError

_PLAIN = (list, tuple, Mapping, int, float, str, type(None))


def _wrapped(values: Any, kind: str) -> Any:
    """Narwhals' "DataFrame" or "Series" of the values; None if they are no such thing."""
    # What NumPy holds already spares a caller the import.
    if isinstance(values, _PLAIN) or isinstance(getattr(values, "dtype", None), np.dtype):
        return None
    import narwhals.stable.v2 as nw

    try:
        found = nw.from_native(values, pass_through=True, allow_series=True)
    except nw.exceptions.DuplicateError:
        raise InputError("Two columns have the same name.") from None
    if isinstance(found, nw.LazyFrame):  # Collected apart, X and y could differ in their order.
        raise InputError("A lazy frame has no rows yet. Collect it first, as with .collect().")
    return found if isinstance(found, getattr(nw, kind)) else None


def table_columns(table: Any) -> list[tuple[Any, Any]] | None:
    """Each column of a frame or a dict, after its label; None for anything else."""
    if getattr(table, "ndim", 2) == 1:
        return None
    if hasattr(table, "items"):
        return list(table.items())
    if (frame := _wrapped(table, "DataFrame")) is not None:
        return [(column.name, column.to_native()) for column in frame.iter_columns()]
    labels = getattr(table, "column_names", None) or getattr(table, "columns", None)
    return None if labels is None else [(label, table[label]) for label in labels]


def is_categorical(values: Any) -> bool:
    """Whether a series is of a type that has levels: a categorical, an enum or truth values."""
    if (series := _wrapped(values, "Series")) is None:
        return False
    import narwhals.stable.v2 as nw

    return series.dtype in (nw.Categorical, nw.Enum, nw.Boolean)


def as_objects(values: Any) -> Any:
    """A series as an array of Python's objects, with None for a gap. Others stay as they are."""
    if (series := _wrapped(values, "Series")) is None:
        return values
    objects = np.fromiter(series.to_list(), object, len(series))
    objects[series.is_null().to_numpy()] = None
    return objects


def as_array(values: Any) -> np.ndarray:
    """Dates become datetime64 in UTC; durations, and times since midnight, timedelta64."""
    series = _wrapped(values, "Series")
    if series is None:
        array = np.asarray(values)
    elif is_categorical(values) and series.null_count():
        array = as_objects(values)
    else:
        array = series.to_numpy()
    if array.dtype.kind != "O" or array.ndim > 1:
        return array
    import pandas as pd

    objects = array.flatten()
    objects[pd.isna(objects)] = None
    kind = pd.api.types.infer_dtype(objects)
    if kind in ("date", "datetime", "datetime64"):
        objects = as_moments(objects)
    elif kind in ("timedelta", "timedelta64"):
        objects = pd.to_timedelta(objects).to_numpy()
    elif kind == "time":
        clocks = [None if time is None else str(time.replace(tzinfo=None)) for time in objects]
        objects = pd.to_timedelta(clocks).to_numpy()
    return objects.reshape(array.shape)
