"""From a table's columns to a series, or to a message that says why there is none."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from paratope.data.arrays import per_row
from paratope.dynamics.columns import Columns
from paratope.dynamics.series import Names, Series, is_stepwise, means_by_time
from paratope.errors import InputError
from paratope.wording import counted, listed

_LARGEST = 1e30  # Products of several states must neither overflow nor vanish.
_RUNS = "If the table holds several runs, name their column with `runs`."
# Readings at shared times are of separate runs if, over enough times, they differ by this share
# of the state's spread, and their differences are so strongly autocorrelated.
_LEAST_SHARED_TIMES, _APART, _STEADY = 5, 0.1, 0.9


def read_series(
    columns: Columns,
    time: str,
    states: Sequence[str],
    inputs: Sequence[str],
    runs: str | None,
    sigma: Mapping[str, Any],
) -> Series:
    """Rows are put in order of time. Those with no time or no run are left out.

    `sigma` has some states' error bars: a column's name, a number, or one for each row.
    """
    times, origin = columns.times(time)
    read = {name: columns.numbers(name) for name in (*states, *inputs)}
    for name, values in {time: times, **read}.items():
        if (rows := np.flatnonzero(np.isinf(values))).size:
            raise InputError(f"{name!r} is infinite in {columns.place(rows[0])}.")
        if np.isnan(values).all():
            raise InputError(f"The column {name!r} holds no numbers.")
        if (peak := np.nanmax(np.abs(values))) and not 1 / _LARGEST < peak < _LARGEST:
            raise InputError(f"{name!r} has values of about {peak:.0e}: change its unit.")
    run_names, numbers = ("",), np.zeros(len(times), int)
    if runs is not None:
        run_names, numbers = _runs(columns, runs, ~np.isnan(times))  # type: ignore[assignment]
    rows = np.flatnonzero(~np.isnan(times) & (numbers >= 0))
    rows = rows[np.argsort(numbers[rows], kind="stable")]
    edges = np.searchsorted(numbers[rows], np.arange(len(run_names) + 1))
    values = np.column_stack([read[name] for name in states])
    sigmas = np.full(values.shape, np.nan)
    for name, given in sigma.items():
        bars = columns.numbers(given) if isinstance(given, str) else given
        bars = sigmas[:, states.index(name)] = per_row(bars, f"The sigma of {name!r}", len(times))
        if (
            bad := rows[~np.isnan(read[name][rows]) & ~(np.isfinite(bars) & (bars > 0))[rows]]
        ).size:
            raise InputError(f"{name!r} needs an error bar above 0 in {columns.place(bad[0])}.")
    driving = np.column_stack([np.empty((len(times), 0)), *(read[name] for name in inputs)])
    pieces = np.split(rows, edges[1:-1])
    for name, piece in zip(run_names, pieces, strict=True):
        piece[:] = _in_order(columns, time, times, piece, runs is None)
        for own in values.T:
            _check_replicates(columns, time, times, own, piece, runs is None)
        where = f"The run {name!r}" if runs else "The table"
        if (count := len(np.unique(times[piece][~np.isnan(values[piece]).all(axis=1)]))) < 2:
            raise InputError(f"{where} has too few points: {count} with a time and a state.")
        for column, own in zip(inputs, driving[piece].T, strict=True):
            if np.isnan(own).all():
                raise InputError(f"{where} has no value of the input {column!r}.")
    held = tuple(is_stepwise(times[rows], own) for own in driving[rows].T)
    for piece in pieces:
        for own, is_held in zip(driving.T, held, strict=True):
            own[piece] = without_missing(times[piece], own[piece], is_held)
    names = Names(time, tuple(states), tuple(inputs), run_names, runs, origin)
    series = Series(names, times[rows], values[rows], sigmas[rows], driving[rows], edges, held)
    _check_changes(series)
    return series


def _runs(columns: Columns, name: str, has_time: np.ndarray) -> tuple[tuple[str, ...], np.ndarray]:
    """Their names in order of appearance, and each row's number among those, or -1."""
    labels = columns.labels(name)
    places = {label: at for at, label in enumerate(filter(None, dict.fromkeys(labels[has_time])))}
    if not places:
        raise InputError(f"The column {name!r} names no run.")
    if (empty := np.flatnonzero(has_time & (labels == ""))).size:
        raise InputError(f"{name!r} names no run in {columns.place(empty[0])}. Fill it in.")
    return tuple(places), np.array([places.get(label, -1) for label in labels])


def _in_order(
    columns: Columns, name: str, times: np.ndarray, rows: np.ndarray, may_be_runs: bool
) -> np.ndarray:
    ordered = rows[np.argsort(times[rows], kind="stable")]
    if np.count_nonzero(np.diff(times[ordered]) == 0) > len(rows) / 4:
        return ordered  # Replicates may be listed one series after another.
    # Shuffled rows and stray ones are sorted. Long stretches that interleave are runs.
    stretch = np.r_[0, np.cumsum(np.diff(times[rows]) < 0)]
    switches = np.count_nonzero(np.diff(stretch[np.argsort(times[rows])]))
    if (
        len(rows)
        and 0 < stretch[-1] < len(rows) / 8
        and switches > max(len(rows) / 4, 3 * stretch[-1])
    ):
        where = columns.place(rows[np.argmax(stretch > 0)])
        raise InputError(
            f"{name!r} starts again in {where}. {_RUNS if may_be_runs else ''}".strip()
        )
    return ordered


def _check_replicates(
    columns: Columns,
    name: str,
    times: np.ndarray,
    values: np.ndarray,
    rows: np.ndarray,
    may_be_runs: bool,
) -> None:
    """Refuses readings at shared times, among the ordered `rows`, that are not of one state."""
    rows = rows[~np.isnan(values[rows])]
    _, firsts, counts = np.unique(times[rows], return_index=True, return_counts=True)
    if len(firsts := firsts[counts > 1]) < _LEAST_SHARED_TIMES:
        return
    _, means, places = means_by_time(times[rows], values[rows])
    apart = values[rows[firsts]] - means[places[firsts]]
    variance = np.mean(apart**2)
    is_steady = np.mean(np.diff(apart) ** 2) / 2 < (1 - _STEADY) * variance
    if is_steady and variance > _APART**2 * values[rows].var():
        first, second = map(columns.place, rows[firsts[0] : firsts[0] + 2])
        raise InputError(
            "The time is repeated, with readings that differ too steadily to be replicates: "
            f"{name!r} is the same in {first} and in {second}. "
            + (_RUNS if may_be_runs else "Give each series a run of its own.")
        )


def without_missing(times: np.ndarray, values: np.ndarray, is_held: bool) -> np.ndarray:
    """An input's value in each row. At a shared time it is the last setting, or the mean."""
    known = np.flatnonzero(~np.isnan(values))
    if is_held:
        return values[known[(np.searchsorted(times[known], times, "right") - 1).clip(0)]]
    distinct, means, _ = means_by_time(times[known], values[known])
    return np.interp(times, distinct, means)


def _check_changes(series: Series) -> None:
    firsts, values = series.edges[:-1], series.values
    changes = (np.fmax.reduceat(values, firsts) > np.fmin.reduceat(values, firsts)).sum(axis=0)
    for name, count, has_changed in zip(series.names.states, series.counts, changes, strict=True):
        if count < 2:
            raise InputError(f"{name!r} has too few points: {counted(count, 'value')} with a time.")
        if not has_changed:
            others = [each for each in series.names.states if each != name]
            message = f"The state {name!r} never changes, so it has no equation to find."
            if others:
                message += f" Leave it out of `states`, which would be {listed(others)},"
                message += " or name it in `inputs`."
            raise InputError(message)
