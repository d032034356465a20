"""A model's inputs, from a table that it was not fitted to."""

from collections.abc import Sequence

import numpy as np

from paratope.data.arrays import match_names
from paratope.data.categories import codes_of, written_levels
from paratope.data.options import ReadOptions
from paratope.data.selection import check_unit, describe_gaps
from paratope.data.table import Table
from paratope.data.values import numbers, plain_numbers, without_codes
from paratope.errors import InputError
from paratope.formula.names import find_column
from paratope.model.model import Model
from paratope.wording import listed


def read_inputs(
    model: Model, table: Table, options: ReadOptions, needed: Sequence[int]
) -> tuple[np.ndarray, list[str]]:
    """A row of inputs for each of the table's, with NaN for a gap, and remarks for the user."""
    domain, header = model.domain, table.header
    remarks = [f"Left out: {'; '.join(table.remarks)}."] if table.remarks else []
    if len(header.unnamed) < len(header.names) or set(domain.names) <= set(header.names):
        places = match_names(domain.names, needed, header.names)
    elif len(header.names) == len(domain.names):
        places = {column: column for column in needed}
        remarks.append(f"There is no header, so the columns are taken as {listed(domain.names)}.")
    else:
        raise InputError(f"The table has no header. Add one, or give only {listed(domain.names)}.")

    written = table.columns
    table = without_codes(table, options, {at: domain.ranges[c] for c, at in places.items()})
    inputs = np.zeros((len(table.lines), len(domain.names)))
    for column, place in places.items():
        if category := domain.categories.get(domain.names[column]):
            inputs[:, column] = codes_of(category, written_levels(written[place]))
        else:
            inputs[:, column] = _read_input(model, column, table, place, options)
    if gaps := describe_gaps(
        table, {place: np.isnan(inputs[:, at]) for at, place in places.items()}
    ):
        remarks.append(f"Warning: there is no prediction for {gaps}.")
    inputs[np.isnan(inputs).any(axis=1)] = np.nan
    return inputs, remarks


def _read_input(
    model: Model, column: int, table: Table, place: int, options: ReadOptions
) -> np.ndarray:
    name, (low, high) = model.domain.names[column], model.domain.ranges[column]
    given = table.columns[place]
    if given.kind == "empty":
        return given.values
    if origin := model.domain.origins.get(name):
        origins = {table.header.names[place]: origin}
        return numbers(table, place, options, origins, middle=(low + high) / 2)
    check_unit(table, place, model.domain.units.get(name), "the model's")
    values = plain_numbers(table, place, options)
    if given.percent_rows and np.nanmax(values) < low <= np.nanmedian(given.values) <= high:
        raise InputError(
            f"{name!r} holds percentages, and 50% is 0.5, but it ran from {low:g} to {high:g} in "
            "the fit. Remove the % signs."
        )
    return values


def read_in_target_unit(model: Model, table: Table, name: str, options: ReadOptions) -> np.ndarray:
    """A column of readings, or of their error bars."""
    place = find_column(name, table.header.names)
    check_unit(table, place, model.domain.units.get(model.domain.target), "the target")
    return plain_numbers(without_codes(table, options), place, options)
