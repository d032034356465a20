"""`paratope predict` for a saved system: each run of a table is simulated from its first row."""

import csv
import sys

import numpy as np

from paratope.cli.terminal import note
from paratope.data.arrays import match_names
from paratope.data.options import ReadOptions
from paratope.data.selection import check_unit
from paratope.data.table import Table
from paratope.dynamics.columns import FileColumns
from paratope.dynamics.system import System
from paratope.errors import InputError
from paratope.formula.names import split_unit
from paratope.wording import listed


def print_simulation(
    system: System, table: Table, options: ReadOptions, band: float | None
) -> None:
    """A line for each row. A run starts from the mean of the readings at its first time, or from
    the fitted start if the table holds no state."""
    names, columns = system.names, FileColumns(table, options)

    def column(name: str | None) -> str | None:
        spellings = {split_unit(each)[0].casefold() for each in columns.names}
        if name is None or split_unit(name)[0].casefold() not in spellings:
            return None
        known = [*names.columns, name]
        at = match_names(known, [known.index(name)], columns.names)[known.index(name)]
        check_unit(table, at, names.units.get(name), "the system's")
        return columns.names[at]

    if (time := column(names.time)) is None:
        raise InputError(f"The table has no column {names.time!r}.")
    times, origin = columns.times(time, names.origin)
    if origin != names.origin:
        raise InputError(f"{time!r} holds dates or clock times, but held numbers in the fit.")
    states, inputs = (
        {name: columns.numbers(found) for name in group if (found := column(name))}
        for group in (names.states, names.inputs)
    )
    runs = columns.labels(found) if (found := column(names.run_column)) else np.full(len(times), "")
    header, cells, unknown = [], None, []
    for run in dict.fromkeys(runs[~np.isnan(times)]):
        rows = np.flatnonzero((runs == run) & ~np.isnan(times))
        rows = rows[np.argsort(times[rows], kind="stable")]
        firsts = rows[times[rows] == times[rows[0]]]
        read = {name: values[firsts][~np.isnan(values[firsts])] for name, values in states.items()}
        if lacking := [s for s in names.states if read and not len(read.get(s, ()))]:
            raise InputError(f"The start, on {columns.place(rows[0])}, lacks {listed(lacking)}.")
        own = system.for_run(run) if run in names.runs else system
        if run and run not in names.runs:
            if not read:
                raise InputError(f"The run {run!r} was not fitted, so give its start in the table.")
            unknown.append(run)
        start = {name: values.mean() for name, values in read.items()}
        readings = [len(read.get(state, ())) for state in names.states]
        driving = {name: values[rows] for name, values in inputs.items()}
        frame = own.simulate(start or None, times[rows], driving or None, band, readings)
        if cells is None:
            header, cells = list(frame), np.full((len(times), frame.shape[1]), np.nan)
        cells[rows] = frame
    if cells is None:
        raise InputError(f"The column {time!r} holds no time.")
    if unknown and system.parts.per_run:
        note(f"Runs with no constants of their own: {listed(unknown)}.")
    # A spreadsheet would take a name that starts with one of these for a formula.
    header = ["'" * name.startswith(tuple("=+-@")) + name for name in header]
    csv.writer(sys.stdout, lineterminator="\n").writerows([header, *cells.tolist()])
