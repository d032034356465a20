"""`paratope predict` for a saved system: each run of a table is simulated from its first rows."""

import csv
import sys

import numpy as np

from paratope.cli.terminal import note
from paratope.data.options import ReadOptions
from paratope.data.selection import check_unit
from paratope.data.table import Table
from paratope.dynamics.columns import FileColumns
from paratope.dynamics.prediction import column_of, predicted
from paratope.dynamics.system import System
from paratope.wording import listed


def print_simulation(
    system: System, table: Table, options: ReadOptions, warm_up: int | None, band: float | None
) -> None:
    """A line for each row, with the hidden states too."""
    names, columns, new_runs = system.names, FileColumns(table, options), list[str]()
    for name, unit in names.units.items():
        if found := column_of(name, names, columns):
            check_unit(table, columns.names.index(found), unit, "the system's")
    solution = predicted(system, columns, warm_up, band, new_runs.append)
    if new_runs and system.parts.per_run:
        note(f"Runs with no constants of their own: {listed(new_runs)}.")
    # A spreadsheet would take a name that starts with one of these for a formula.
    header = [f"'{name}" if name.startswith(tuple("=+-@")) else name for name in solution]
    cells = np.column_stack([*solution.values()]).tolist()
    csv.writer(sys.stdout, lineterminator="\n").writerows([header, *cells])
