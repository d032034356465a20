"""A table's runs, each solved under its own inputs from the state that its first rows show."""

from collections.abc import Callable
from numbers import Integral

import numpy as np

from paratope.data.arrays import match_names
from paratope.dynamics.columns import Columns
from paratope.dynamics.series import Names
from paratope.dynamics.simulation import InitialValueProblem, Start
from paratope.dynamics.states import WARM_UP, StatePrior, estimated_start
from paratope.dynamics.system import System
from paratope.errors import InputError
from paratope.formula.names import split_unit
from paratope.likelihood.scatter import Scatter


def column_of(name: str | None, names: Names, table: Columns) -> str | None:
    """The table's spelling of one of a system's columns, if it has that."""
    spellings = {split_unit(each)[0].casefold() for each in table.names}
    if name is None or split_unit(name)[0].casefold() not in spellings:
        return None
    known = [*names.columns, *names.outputs, name]
    return table.names[match_names(known, [known.index(name)], table.names)[known.index(name)]]


def predicted(
    system: System,
    table: Columns,
    warm_up: int | None,
    band: float | None,
    on_new_run: Callable[[str], None] = lambda run: None,
) -> dict[str, np.ndarray]:
    """The columns of a simulation, with a value for each row of the table that has a time."""
    names = system.names
    if not (warm_up is None or (isinstance(warm_up, Integral) and warm_up > 0)):
        raise InputError(f"warm_up must be a whole number of rows above 0, not {warm_up!r}.")
    if (time := column_of(names.time, names, table)) is None:
        raise InputError(f"The table has no column {names.time!r}.")
    times, origin = table.times(time, names.origin)
    if origin != names.origin:
        raise InputError(f"{time!r} holds dates or clock times, but held numbers in the fit.")
    if not (has_time := np.isfinite(times)).any():
        raise InputError(f"The column {time!r} holds no time.")
    measured, inputs = (
        {name: table.numbers(found) for name in group if (found := column_of(name, names, table))}
        for group in (names.variables, names.inputs)
    )
    missing = np.full(len(times), np.nan)
    readings = np.column_stack([measured.get(name, missing) for name in names.variables])
    run_column = column_of(names.run_column, names, table)
    runs = table.labels(run_column) if run_column else np.full(len(times), "")
    columns: dict[str, np.ndarray] = {}
    for run in dict.fromkeys(runs[has_time]):
        rows = np.flatnonzero((runs == run) & has_time)
        rows = rows[np.argsort(times[rows], kind="stable")]
        own = system.for_run(run) if run in names.runs else system
        driving = {name: values[rows] for name, values in inputs.items()} or None
        start = _start(own, times[rows], readings[rows], driving, warm_up)
        if start is None and warm_up:
            raise InputError(
                f"The {warm_up} rows from {table.place(rows[0])} on hold no measurement."
            )
        if run and run not in names.runs:
            if start is None:
                raise InputError(f"The run {run!r} was not fitted, so give its start in the table.")
            on_new_run(run)
        for name, values in own.solution(start, times[rows], driving, band, is_log=True).items():
            columns.setdefault(name, missing.copy())[rows] = values
    return columns


def _start(
    system: System,
    times: np.ndarray,
    readings: np.ndarray,
    inputs: dict[str, np.ndarray] | None,
    warm_up: int | None,
) -> Start | None:
    """None if the first rows hold no measurement."""
    states = len(system.states)
    firsts = readings[times == times[0], :states]
    if warm_up is None and (counts := np.isfinite(firsts).sum(axis=0)).all():
        return Start(np.nanmean(firsts, axis=0), counts, np.empty((states, 0)))
    readings = readings[: warm_up or WARM_UP]
    if np.isinf(readings).any():
        raise InputError("A measurement in the first rows is infinite.")
    if np.isnan(readings).all():
        return None
    record, run = system.record, InitialValueProblem.of(system.fit, None)
    prior = StatePrior(np.array(record.means[:states]), record.state_root)
    noise = np.transpose([*map(Scatter.at, record.scatters, readings.T)])
    return estimated_start(
        run, prior, system.schedule(times, inputs, is_log=True), readings, noise, record.dispersion
    )
