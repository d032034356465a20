"""`paratope predict --invert`: an unknown for each row of a table, or for each sample."""

import csv
import sys
from collections.abc import Sequence

import numpy as np

from paratope.cli.question_options import inputs_in
from paratope.cli.terminal import note
from paratope.data.categories import written_levels
from paratope.data.options import ReadOptions
from paratope.data.selection import describe_gaps
from paratope.data.table import Table
from paratope.errors import InputError
from paratope.formula.names import find_column
from paratope.model.given_inputs import as_inputs, by_column
from paratope.model.model import Model
from paratope.model.new_rows import read_in_target_unit, read_inputs
from paratope.model.unknowns import solved, solved_column
from paratope.problem.arguments import as_range
from paratope.saving.cells import as_text
from paratope.wording import numbered


def print_unknowns(
    model: Model,
    table: Table,
    options: ReadOptions,
    *,
    level: float,
    solve_for: str | None,
    at: list[str] | None,
    readings: Sequence[str],
    sample: str | None,
    sigma: str | None,
) -> None:
    domain, names = model.domain, table.header.names
    given = by_column(inputs_in(at, domain), domain)
    fixed = {column for column, (_, value) in given.items() if not isinstance(value, tuple)}
    in_table = {
        column for column in model.formula.columns if _has_values(table, domain.names[column])
    }
    column = solved_column(model, solve_for, fixed | in_table)
    name, ends = given.pop(column, ("", None))
    wanted = as_range(ends, f"The range of {name!r}") if name else None
    inputs = as_inputs(given, domain, len(table.lines))
    remarks = [f"Left out: {'; '.join(table.remarks)}."] if table.remarks else []
    if needed := sorted({*model.formula.columns} - {column, *given}):
        read, remarks = read_inputs(model, table, options, needed)
        inputs[:, needed] = read[:, needed]

    places = [find_column(each, names) for each in readings] or [_target_place(model, table)]
    values = {place: read_in_target_unit(model, table, names[place], options) for place in places}
    if gaps := describe_gaps(table, {place: np.isnan(own) for place, own in values.items()}):
        remarks.append(f"Warning: a reading is missing in {gaps}.")
    matrix = np.column_stack([*values.values()])
    samples = _samples(table, sample, inputs)
    replicates = [matrix[rows][~np.isnan(matrix[rows])] for rows in samples.values()]
    first = [rows[0] for rows in samples.values()]
    bars = None
    if sigma is not None:  # That of one reading which gives the mean its error.
        each = read_in_target_unit(model, table, sigma, options)
        bars = np.array([np.sqrt(np.mean(each[rows] ** 2)) for rows in samples.values()])
    known = {*model.formula.columns, *given}
    found = solved(model, replicates, inputs[first], known, column, level, wanted, bars)

    if lines := [table.lines[row] for row, each in zip(first, found, strict=True) if each.note]:
        remarks.append(f"Warning: see the note for {numbered('line', lines)}.")
    for remark in remarks:
        note(remark)
    writer = csv.writer(sys.stdout, lineterminator="\n")
    leading = [names[find_column(sample, names)], "readings"] if sample else []
    writer.writerow(map(as_text, [*leading, domain.names[column], "lower", "upper", "note"]))
    for label, own, unknown in zip(samples, replicates, found, strict=True):
        writer.writerow([*([as_text(label), len(own)] if sample else []), *unknown])


def _has_values(table: Table, name: str) -> bool:
    try:
        return table.columns[find_column(name, table.header.names)].kind != "empty"
    except InputError:
        return False


def _target_place(model: Model, table: Table) -> int:
    """A table of one column can hold nothing else."""
    try:
        return find_column(model.domain.target, table.header.names)
    except InputError as error:
        if len(table.columns) == 1 and not _has_values(table, model.domain.names[0]):
            return 0
        raise InputError(f"{error} Name the readings' column with --readings.") from error


def _samples(table: Table, sample: str | None, inputs: np.ndarray) -> dict[object, list[int]]:
    """The rows of each unknown, by its name."""
    if sample is None:
        return {row: [row] for row in range(len(table.lines))}
    found: dict[object, list[int]] = {}
    labels = written_levels(table.columns[find_column(sample, table.header.names)])
    for row, label in enumerate(labels):
        if label is None:
            raise InputError(f"Line {table.lines[row]} has no {sample!r}.")
        rows = found.setdefault(label, [])
        if rows and not np.array_equal(inputs[row], inputs[rows[0]], equal_nan=True):
            where = numbered("line", table.lines[[rows[0], row]])
            raise InputError(f"The replicates of {label!r} differ in their other inputs: {where}.")
        rows.append(row)
    return found
