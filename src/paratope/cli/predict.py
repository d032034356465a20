"""`paratope predict`."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from paratope.cli.table_options import (
    DayFirst,
    DecimalMark,
    File,
    HeaderLine,
    Missing,
    Rows,
    Sheet,
    YearFirst,
    read_options,
)
from paratope.cli.terminal import note
from paratope.errors import InputError
from paratope.wording import numbered

if TYPE_CHECKING:
    import numpy as np

    from paratope.dynamics.system import System
    from paratope.model.model import Model

SavedModel = Annotated[
    Path, Argument(metavar="MODEL", help="A file from `fit --save` or `dynamics --save`.")
]
Select = Annotated[
    int | None, Option("--select", metavar="ROW", help="Use this row of the front instead.")
]


def open_saved(path: Path, row: int | None) -> "Model | System":
    from paratope.model.model import Model
    from paratope.saving.format import kind_of, read_document

    if kind_of(document := read_document(path), path) == "system":
        from paratope.dynamics.saved import from_document

        if row is not None:
            raise InputError("--select is for a formula's front. A system has none.")
        return from_document(document, path)
    model = Model.from_document(document, path)
    return model if row is None else model.select(row)


def predict(
    saved: SavedModel,
    file: File,
    interval: Annotated[
        float | None, Option(metavar="LEVEL", help="Add bounds for a new measurement, as in 0.9.")
    ] = None,
    sigma: Annotated[
        str | None, Option(metavar="NAME", help="The column of error bars, for --interval.")
    ] = None,
    select: Select = None,
    sheet: Sheet = None,
    header: HeaderLine = None,
    rows: Rows = None,
    decimal: DecimalMark = None,
    day_first: DayFirst = None,
    year_first: YearFirst = False,
    missing: Missing = None,
) -> None:
    """Print a saved model's prediction for each row of a table, as CSV.

    A system of differential equations is simulated from the states in each run's first row.
    """
    from paratope.data.files import read_table
    from paratope.model.model import Model
    from paratope.model.new_rows import read_error_bars, read_inputs

    if sigma is not None and interval is None:
        raise InputError("--sigma is for --interval.")
    model = open_saved(saved, select)
    names = model.formula.variables if isinstance(model, Model) else [model.names.time]
    options = read_options(sheet, header, rows, decimal, day_first, year_first, missing, names)
    if not isinstance(model, Model):
        from paratope.cli.dynamics_simulation import print_simulation

        if sigma is not None:
            raise InputError("--sigma is for a formula. A system's band has the noise of its fit.")
        options = replace(options, keeps_empty_rows=True)
        print_simulation(model, read_table(file, options), options, interval)
        return
    options = replace(options, keeps_empty_rows=True, scales_percent=model.domain.scales_percent)
    table = read_table(file, options)
    inputs, remarks = read_inputs(model, table, options)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # said below, by line
        columns = {"prediction": model.predict(inputs)}
        if interval is not None:
            bars = None if sigma is None else read_error_bars(model, table, sigma, options)
            columns["lower"], columns["upper"] = model.predict_interval(inputs, interval, bars)
    print(",".join(columns))
    for row in zip(*(values.tolist() for values in columns.values()), strict=True):
        print(",".join(map(repr, row)))
    for remark in [*remarks, *_doubts(model, inputs, columns["prediction"], table.lines)]:
        note(remark)


def _doubts(
    model: "Model", inputs: "np.ndarray", predicted: "np.ndarray", lines: "np.ndarray"
) -> list[str]:
    import numpy as np

    doubts = []
    for column in model.formula.columns:
        if (rows := model.domain.outside(inputs, column)).size:
            where = numbered("line", lines[rows])
            doubts.append(f"{model.domain.beyond_range(column)}, on {where}.")
    if (undefined := np.isnan(predicted) & ~np.isnan(inputs).any(axis=1)).any():
        doubts.append(f"The formula has no value on {numbered('line', lines[undefined])}.")
    return [f"Warning: {doubt}" for doubt in doubts]
