"""A model's inputs, from a table that it was not fitted to."""

import numpy as np

from paratope.data.arrays import match_names
from paratope.data.selection import check_unit, describe_gaps, numbers, plain_numbers
from paratope.data.table import Table
from paratope.errors import InputError
from paratope.formula.names import find_column
from paratope.model.model import Model
from paratope.wording import listed


def read_inputs(model: Model, table: Table, day_first: bool | None) -> tuple[np.ndarray, list[str]]:
    """A row of inputs for each of the table's, with NaN for a gap, and remarks for the user."""
    domain, needed, header = model.domain, model.formula.columns, table.header
    remarks = [f"Left out: {'; '.join(table.remarks)}."] if table.remarks else []
    if len(header.unnamed) < len(header.names) or set(domain.names) <= set(header.names):
        places = match_names(domain.names, needed, header.names)
    elif len(header.names) == len(domain.names):
        places = {column: column for column in needed}
        remarks.append(f"There is no header, so the columns are taken as {listed(domain.names)}.")
    else:
        raise InputError(f"The table has no header. Add one, or give only {listed(domain.names)}.")

    inputs = np.zeros((len(table.lines), len(domain.names)))
    for column, place in places.items():
        name = domain.names[column]
        if name not in domain.origins:
            check_unit(table, place, domain.units.get(name), "the model's")
            inputs[:, column] = plain_numbers(table, place)
        elif table.columns[place].kind == "dates":
            origins = {header.names[place]: domain.origins[name]}
            inputs[:, column] = numbers(table, place, origins, day_first)
        else:
            raise InputError(f"{name!r} held dates in the fit, and holds none here.")
    if gaps := describe_gaps(table, {place: inputs[:, at] for at, place in places.items()}):
        remarks.append(f"Warning: there is no prediction for {gaps}.")
    inputs[np.isnan(inputs).any(axis=1)] = np.nan
    return inputs, remarks


def read_error_bars(model: Model, table: Table, name: str) -> np.ndarray:
    place = find_column(name, table.header.names)
    check_unit(table, place, model.domain.units.get(model.domain.target), "the target")
    return plain_numbers(table, place)
