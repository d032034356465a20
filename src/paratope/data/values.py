"""A column's numbers as its writer meant them: codes, percentages, dates and clock times."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from paratope.data import dates
from paratope.data.codes import far_codes, given_numbers
from paratope.data.options import ReadOptions
from paratope.data.table import Table
from paratope.errors import InputError
from paratope.formula.levels import TRUTHS
from paratope.formula.origins import unit_of

Range = tuple[float, float]


def without_codes(
    table: Table, options: ReadOptions, known: Mapping[int, Range] | None = None
) -> Table:
    """The table with gaps for its missing-value codes. `known` has ranges from an earlier one."""
    columns = []
    for place, column in enumerate(table.columns):
        codes = given_numbers(options.missing, table.header.names, place)
        if options.seeks_usual_codes and not column.percent_rows:
            codes |= far_codes(column.values, (known or {}).get(place))
        is_code = np.isin(column.values, [*codes])
        texts = {row: f"{column.values[row]:.10g}" for row in np.flatnonzero(is_code).tolist()}
        values = np.where(is_code, np.nan, column.values)
        found = frozenset(texts.values())
        cleaned = replace(column, values=values, texts=column.texts | texts, codes=found)
        columns.append(cleaned if texts else column)
    return replace(table, columns=tuple(columns))


def numbers(
    table: Table, place: int, options: ReadOptions, origins: dict[str, str], middle: float = 0.0
) -> np.ndarray:
    """Dates and times count from the column's entry in `origins`, which is made if need be.

    Given an origin, a two-digit year is the one nearest to `middle` days after it.
    """
    column, name = table.columns[place], table.header.names[place]
    origin = origins.get(name)
    if origin and column.kind != ("dates" if unit_of(origin) == "day" else "times"):
        raise InputError(
            f"{name!r} held {dates.since(origin)} in the fit, and holds {column.kind}."
        )
    if origin:
        return dates.elapsed(column.written(), origin, options.date_order, middle)
    if column.kind == "times":
        origins[name] = dates.clock_origin(column.written())
        return dates.read_clocks(column.written(), origins[name])
    if column.kind == "dates":
        moments = dates.read_dates(column.written(), options.date_order)
        origins[name] = dates.origin_of(moments)
        return dates.days_since(origins[name], moments)
    return plain_numbers(table, place, options)


def plain_numbers(table: Table, place: int, options: ReadOptions) -> np.ndarray:
    column, name = table.columns[place], table.header.names[place]
    if column.kind == "empty":
        coded = f" but the missing-value code {min(column.codes)}" if column.codes else ""
        raise InputError(f"The column {name!r} holds no numbers{coded}.")
    if column.kind == "text":
        truths = np.array([TRUTHS.get(text.casefold(), np.nan) for text in column.written()], float)
        if 2 * np.count_nonzero(~np.isnan(truths)) > len(column.texts):
            return np.where(np.isnan(truths), column.values, truths)
    if column.kind != "numbers":
        example = next(iter(column.texts.values()))
        raise InputError(f"The column {name!r} holds {column.kind}, such as {example!r:.40}.")
    if not (options.scales_percent and (rows := column.percent_rows)):
        return column.values
    if (large := np.abs(np.delete(column.values, rows)) > 1).any():
        raise InputError(
            f"{name!r} holds percentages such as {column.texts[rows[0]]!r:.30}, and on line "
            f"{np.delete(table.lines, rows)[large][0]} a plain number above 1. Write them alike."
        )
    values = column.values.copy()
    values[rows] = [from_percent(value, options) for value in values[rows]]
    return values


def from_percent(value: float, options: ReadOptions) -> float:
    """Rounded as a spreadsheet holds it: 12.3% is 0.123, and not a bit beside it."""
    return float(f"{value / 100:.15g}") if options.scales_percent else value
