"""`paratope fit FILE --add-levels MODEL`: constants for new levels, with all else as it was."""

from pathlib import Path

import numpy as np

from paratope.cli.terminal import note
from paratope.data.categories import written_levels
from paratope.data.options import ReadOptions
from paratope.data.table import Table
from paratope.data.values import plain_numbers, without_codes
from paratope.formula.names import find_column
from paratope.model.levels import columns_of
from paratope.model.model import Model
from paratope.model.new_rows import read_inputs
from paratope.model.several import Classes, Outputs, from_saved_model, models_of
from paratope.saving.format import read_document


def with_levels_from(path: Path, table: Table, reading: ReadOptions) -> Model | Outputs:
    found = from_saved_model(read_document(path), path)
    models, domain, names = models_of(found), found.domain, table.header.names
    needed = columns_of(models)
    inputs, remarks = read_inputs(models[0], table, reading, needed)
    if isinstance(found, Classes):
        target = np.array(written_levels(table.columns[find_column(found.target, names)]), object)
        complete = np.array([each is not None for each in target])
    else:
        clean = without_codes(table, reading)
        places = (find_column(model.domain.target, names) for model in models)
        target = np.column_stack([plain_numbers(clean, at, reading) for at in places])
        complete = ~np.isnan(target).any(axis=1)
    complete &= ~np.isnan(inputs).any(axis=1)
    given = {domain.names[at]: inputs[complete, at] for at in needed}
    for name in given.keys() & domain.categories.keys():
        levels = written_levels(table.columns[find_column(name, names)])
        given[name] = np.array(levels, object)[complete]
    note(
        f"Read {int(complete.sum()):,} of {len(complete):,} rows."
        + "".join(f" {r}" for r in remarks)
    )
    return found.add_levels(given, target[complete])
