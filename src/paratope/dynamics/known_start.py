"""The time that a known start belongs to: as `initial` states it, or plain from the table."""

import json
import math
import warnings
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from paratope.dynamics.columns import read_times
from paratope.dynamics.noise import scatter_of
from paratope.dynamics.series import Names, Series
from paratope.errors import InputError
from paratope.formula.names import find_column, split_unit
from paratope.formula.origins import unit_of
from paratope.wording import listed

FIRST = "first"  # as a time: each run's first row
_FAR = 5.0  # durations of a run, beyond which the time 0 is no start, as with calendar years
_CONTRADICTS = 4.0  # times the noise


def split_initial(initial: Any, names: Names) -> tuple[Any, dict[str, Any]]:
    """The stated time or None, and the values by state. `t` is the time, unless it is a column."""
    if not isinstance(initial, Mapping):
        raise InputError('initial must be a dict by name, such as {"t": 0, "x": 1}.')
    keys = [*names.states, names.time]
    if "t" not in (split_unit(name)[0] for name in names.columns):
        keys.append("t")
    when, known = None, {}
    for key, value in initial.items():
        if (at := find_column(str(key), keys)) < len(names.states):
            known[keys[at]] = value
        else:
            when = value
    return when, known


def with_start(series: Series, when: Any, initial: np.ndarray) -> Series:
    """With each run beginning at the time `when`, where the states are `initial` or NaN."""
    names, firsts = series.names, series.edges[:-1]
    if when is None:
        _check_is_plain(series, initial)
        return series
    if isinstance(when, str) and when == FIRST:
        return series
    time = _time_of(when, names)
    if (early := np.flatnonzero(series.times[firsts] < time)).size:
        where = f"The run {names.runs[early[0]]!r}" if names.run_column else "The table"
        raise InputError(
            f"{where} has rows before the known start at {names.time} = {when}. Leave them out."
        )
    is_late = series.times[firsts] > time
    late = firsts[is_late]
    seconds = [
        row + np.argmax(series.times[row:end] > series.times[row])
        for row, end in zip(late, series.edges[1:][is_late], strict=True)
    ]
    moves = (series.inputs[seconds] != series.inputs[late]).any(axis=0)
    if moving := [names.inputs[at] for at in np.flatnonzero(moves)]:
        message = (
            f"From the start to the first row, {listed(moving)} is taken to be as in that row. "
            f"If it was not, add a row for {names.time} = {when} with the states left empty."
        )
        warnings.warn(message, UserWarning, stacklevel=5)
    return replace(
        series,
        times=np.insert(series.times, late, time),
        values=np.insert(series.values, late, np.nan, axis=0),
        sigmas=np.insert(series.sigmas, late, np.nan, axis=0),
        inputs=np.insert(series.inputs, late, series.inputs[late], axis=0),
        edges=series.edges + np.r_[0, np.cumsum(is_late)],
    )


def _time_of(when: Any, names: Names) -> float:
    import pandas as pd

    problem = (
        f"In initial, the time must be written as in the column {names.time!r}, or be "
        f"{FIRST!r} for each run's first row; not {when!r}."
    )
    if isinstance(when, Real) != (names.origin is None):
        raise InputError(problem)
    try:
        (time,), _ = read_times(names.time, pd.Series([when]), names.origin)
    except InputError as error:
        raise InputError(problem) from error
    if not math.isfinite(time):
        raise InputError(problem)
    return float(time)


def _check_is_plain(series: Series, initial: np.ndarray) -> None:
    """Refuses known values with no time, unless they can only be those of each run's first row."""
    names, known = series.names, np.flatnonzero(~np.isnan(initial))
    if not len(known):
        return
    has_dates = names.origin is not None and unit_of(names.origin) == "day"
    scatter = scatter_of(series)[:, known]
    counts = series.counts[known].clip(1)
    noise = np.sqrt(np.nansum(scatter**2, axis=0) / counts)
    for run in series.runs:
        times = series.times[run]
        residuals = np.abs(series.values[run.start, known] - initial[known])
        if (times[0] == 0 and not has_dates) or (residuals == 0).all():
            continue
        is_far = has_dates or abs(times[0]) > _FAR * np.ptp(times)
        if is_far and not (residuals > _CONTRADICTS * noise).any():
            continue
        values = {names.states[at]: initial[at] for at in known}
        example = "2024-05-31" if has_dates else names.origin or 0
        stated, first = (
            json.dumps({names.time: time} | values, ensure_ascii=False) for time in (example, FIRST)
        )
        raise InputError(
            "The known start may be at the first row or at another time. State its time, as in "
            f"initial={stated}, or for each run's first row write initial={first}."
        )
