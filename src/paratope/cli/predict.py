"""`paratope predict`."""

import csv
import math
import sys
import warnings
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

from paratope.cli.question_options import At, Select, SolveFor, selected
from paratope.cli.table_options import (
    DayFirst,
    DecimalMark,
    Encoding,
    File,
    HeaderLine,
    Missing,
    Rows,
    Sheet,
    YearFirst,
    names_in,
    read_options,
)
from paratope.cli.terminal import note
from paratope.cli.topics import Topic, flag, option
from paratope.errors import InputError
from paratope.wording import numbered

if TYPE_CHECKING:
    import numpy as np

    from paratope.dynamics.system import System
    from paratope.model.model import Model
    from paratope.model.several import Outputs

SavedModel = Annotated[
    Path, Argument(metavar="MODEL", help="A file from `fit --save` or `dynamics --save`.")
]


def open_saved(path: Path, row: str | None) -> "Model | Outputs | System":
    from paratope.model.several import from_saved_model
    from paratope.saving.format import kind_of, read_document

    if kind_of(document := read_document(path), path) == "system":
        from paratope.dynamics.saved import from_document

        if row is not None:
            raise InputError("--select is for a formula's front. A system has none.")
        return from_document(document, path)
    model = from_saved_model(document, path)
    return selected(model, row)


def predict(
    saved: SavedModel,
    file: File,
    interval: Annotated[
        float | None,
        option(
            Topic.OUTPUT,
            "LEVEL",
            "Add bounds for a new measurement, as in 0.9. An unknown's are at 0.95 by default.",
        ),
    ] = None,
    sigma: Annotated[
        str | None, option(Topic.OUTPUT, "NAME", "The column of error bars, for --interval.")
    ] = None,
    invert: Annotated[
        bool,
        flag(Topic.ANSWERS, "--invert", "Find the input that gives each reading of the target."),
    ] = False,
    solve_for: SolveFor = None,
    at: At = None,
    readings: Annotated[
        list[str] | None,
        option(Topic.ANSWERS, "A,B", "The columns of a row's readings. Default: the target's."),
    ] = None,
    sample: Annotated[
        str | None, option(Topic.ANSWERS, "NAME", "Rows that agree in this column are replicates.")
    ] = None,
    warm_up: Annotated[
        int | None,
        option(
            Topic.OUTPUT,
            "ROWS",
            "For a system: the first rows of a run, which set its state.",
            min=1,
        ),
    ] = None,
    select: Select = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    header: HeaderLine = None,
    rows: Rows = None,
    decimal: DecimalMark = None,
    day_first: DayFirst = None,
    year_first: YearFirst = False,
    missing: Missing = None,
) -> None:
    """Print a saved model's prediction for each row of a table, as CSV.

    A system of differential equations is simulated from the states in each run's first rows.
    """
    from paratope.data.files import read_table
    from paratope.model.model import Model
    from paratope.model.new_rows import read_in_target_unit, read_inputs
    from paratope.model.several import Outputs, models_of

    if not invert and (solve_for or at or readings or sample):
        raise InputError("--solve-for, --at, --readings and --sample are for --invert.")
    if sigma is not None and interval is None and not invert:
        raise InputError("--sigma is for --interval.")
    model = open_saved(saved, select)
    if invert and not (isinstance(model, Model | Outputs) and len(models_of(model)) == 1):
        raise InputError("--invert is for a model of one formula.")
    if invert:
        names = [*(names_in(readings) or [models_of(model)[0].domain.target]), sample]  # type: ignore[arg-type]
    elif isinstance(model, Model | Outputs):
        names = [name for each in models_of(model) for name in each.formula.variables]
    else:
        names = [model.names.time]
    options = read_options(
        sheet, header, rows, decimal, day_first, year_first, missing, names, encoding
    )
    if not isinstance(model, Model | Outputs):
        from paratope.cli.dynamics_simulation import print_simulation

        if sigma is not None:
            raise InputError("--sigma is for a formula. A system's band has the noise of its fit.")
        options = replace(options, keeps_empty_rows=True)
        print_simulation(model, read_table(file, options), options, warm_up, interval)
        return
    if warm_up is not None:
        raise InputError("--warm-up is for a system of differential equations.")
    options = replace(options, keeps_empty_rows=True, scales_percent=model.domain.scales_percent)
    table = read_table(file, options)
    models = models_of(model)
    if invert:
        from paratope.cli.inverting import print_unknowns

        print_unknowns(
            models[0],
            table,
            options,
            level=0.95 if interval is None else interval,
            solve_for=solve_for,
            at=at,
            readings=names_in(readings, table.header.names),
            sample=sample,
            sigma=sigma,
        )
        return
    needed = sorted({column for each in models for column in each.formula.columns})
    inputs, remarks = read_inputs(models[0], table, options, needed)
    if sigma is not None and len(models) > 1:
        raise InputError("--sigma gives the error bars of one target, and there are several.")
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # said below, by line
        predicted, bounds = model.predict(inputs), None
        if interval is not None:
            bars = None if sigma is None else read_in_target_unit(models[0], table, sigma, options)
            bounds = model.predict_interval(inputs, interval, bars)
    _print_columns(model, predicted, bounds)
    doubts = [
        d for each in models for d in _doubts(each, inputs, each.formula(inputs), table.lines)
    ]
    for remark in [*remarks, *dict.fromkeys(doubts)]:
        note(remark)


def _print_columns(found: "Model | Outputs", predicted: "np.ndarray", bounds: Any) -> None:
    """For classes, the likeliest one comes first, and then the probability of each."""
    from paratope.model.several import Classes, Outputs
    from paratope.saving.cells import as_text

    columns: dict[str, list[Any]] = {}
    if isinstance(found, Classes):
        labels, rows = [*map(as_text, found.classes)], predicted.tolist()
        columns["prediction"] = [
            "" if math.isnan(sum(r)) else labels[r.index(max(r))] for r in rows
        ]
    for at, name in enumerate(found.names if isinstance(found, Outputs) else ["prediction"]):
        ends = ["lower", "upper"] if name == "prediction" else [f"{name} lower", f"{name} upper"]
        for title, values in zip([name, *ends], [predicted, *(bounds or ())], strict=False):
            columns[as_text(title)] = values.reshape(len(values), -1)[:, at].tolist()
    csv.writer(sys.stdout, lineterminator="\n").writerows(
        [columns, *zip(*columns.values(), strict=True)]
    )


def _doubts(
    model: "Model", inputs: "np.ndarray", predicted: "np.ndarray", lines: "np.ndarray"
) -> list[str]:
    import numpy as np

    doubts = []
    for column in model.formula.columns:
        if (rows := model.domain.outside(inputs, column)).size:
            where = numbered("line", lines[rows])
            doubts.append(f"{model.domain.beyond_range(column)}, on {where}.")
    if (undefined := ~np.isfinite(predicted) & ~np.isnan(inputs).any(axis=1)).any():
        doubts.append(f"The formula has no value on {numbered('line', lines[undefined])}.")
    return [f"Warning: {doubt}" for doubt in doubts]
