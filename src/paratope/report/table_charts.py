"""A file's columns against each other, before any fit."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from paratope.data.options import ReadOptions
from paratope.data.table import Table
from paratope.data.values import numbers, without_codes
from paratope.errors import InputError
from paratope.report.chart import DATA, LEVEL_PENS, MAX_DOTS, Axis, Chart, Dots, Mark, Pen
from paratope.report.notation import with_unit

LEFT_OUT = "left out"
_LEFT_OUT_PEN = Pen("#e8a0a0")
_MOST_CHARTS = 6


def table_charts(
    table: Table,
    options: ReadOptions,
    pairs: Sequence[tuple[str, str]],
    group: str | None,
    sigma: str | None,
) -> list[Chart]:
    """One for each pair of an x and a y that hold quantities. The `table` is whole, and so the
    lines that the `options` exclude are drawn too."""
    table, names, origins = without_codes(table, options), table.header.names, dict[str, str]()
    pairs, columns = pairs[:_MOST_CHARTS], {}
    for name in {*(name for pair in pairs for name in pair), *filter(None, [sigma])}:
        with suppress(InputError):
            columns[name] = numbers(table, names.index(name), options, origins)
    is_out = np.isin(table.lines, options.excluded)
    drawn = np.random.default_rng(0).permutation(np.flatnonzero(~is_out))[:MAX_DOTS]
    sets = [*_by_level(table, drawn, group), (LEFT_OUT, _LEFT_OUT_PEN, np.flatnonzero(is_out))]
    units = {name: unit for name, unit in zip(names, table.header.units, strict=True) if unit}

    def chart(across: str, up: str) -> Chart:
        x, y, bars = columns[across], columns[up], columns.get(sigma or "")
        marks: list[Mark] = [
            Dots(x[rows], y[rows], label, pen, None if bars is None else bars[rows], None, lines)
            for label, pen, rows in sets
            if (lines := table.lines[rows]).size
        ]
        x_title, y_title = (with_unit(name, units, origins.get(name)) for name in (across, up))
        return Chart(Axis.along(x_title, x[np.isfinite(x)]), Axis.around(y_title, y), marks)

    return [chart(*pair) for pair in pairs if {*pair} <= columns.keys()]


def _by_level(
    table: Table, rows: np.ndarray, group: str | None
) -> list[tuple[str, Pen, np.ndarray]]:
    if group is None:
        return [("data", DATA, rows)]
    labels = np.array(table.columns[table.header.names.index(group)].take(rows.tolist()).labels())
    if len(levels := sorted({*labels.tolist()})) > len(LEVEL_PENS):
        return [("data", DATA, rows)]
    pens = zip(levels, LEVEL_PENS, strict=False)
    return [(f"{group} = {level}", pen, rows[labels == level]) for level, pen in pens]
