"""A file's table as a data frame."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from paratope.data import files
from paratope.data.categories import category_of, codes_of, written_levels
from paratope.data.codes import given_codes
from paratope.data.dates import read_dates
from paratope.data.options import ReadOptions
from paratope.data.selection import describe_gaps
from paratope.data.table import Table
from paratope.data.values import numbers, without_codes
from paratope.errors import InputError
from paratope.formula.names import find_column
from paratope.saving.files import FilePath


def read_table(
    path: FilePath,
    *,
    columns: Sequence[str] = (),
    categorical: Sequence[str] = (),
    exclude: Sequence[int] = (),
    sheet: str | None = None,
    encoding: str | None = None,
    header: int | None = None,
    rows: range | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    missing: Sequence[str] = (),
) -> Any:
    """Read a file as the command line does, whatever its separator, titles and notes.

    The arguments are needed only where the file is ambiguous. A message then names the flag that
    has the same meaning.

    Parameters
    ----------
    path : str or path
        CSV, TSV, text, Excel or Parquet.
    columns : sequence of str
        Those to read. By default, all.
    categorical : sequence of str
        Columns of numbers that sort the rows into groups.
    exclude : sequence of int
        Lines of the file to leave out, counting from 1.
    sheet : str, optional
        A workbook's sheet. By default, the first with a table.
    encoding : str, optional
        Such as ``"cp1250"``. By default UTF-8, UTF-16 or Windows-1252.
    header : int, optional
        The line of the names, or 0 if there is none.
    rows : range, optional
        The lines of the data.
    decimal : {".", ","}, optional
        The decimal mark.
    date_order : {"dmy", "mdy", "ymd"}, optional
        How to read 01/02/03.
    missing : sequence of str
        More codes that mean no value, such as ``"-1"`` or ``"depth=0"``.

    Returns
    -------
    pandas.DataFrame
        With each row's line as its index. Dates are dates, clock times are numbers since
        midnight, and a cell that holds no value is missing. A warning names any rows that
        are left out, such as totals.

    Examples
    --------
    >>> from pathlib import Path
    >>> from paratope import read_table
    >>> _ = Path("run.txt").write_text("Run 7\\nt;y\\n1;0,5\\n2;0,25\\n3;9,9\\n")
    >>> read_table("run.txt", exclude=[5]).to_dict()
    {'t': {3: 1.0, 4: 2.0}, 'y': {3: 0.5, 4: 0.25}}
    """
    import pandas as pd

    if decimal not in (None, ".", ",") or date_order not in (None, "dmy", "mdy", "ymd"):
        raise InputError('decimal must be "." or ",", and date_order "dmy", "mdy" or "ymd".')
    options = ReadOptions(sheet, encoding, header, rows, exclude, decimal, date_order, missing)
    table = files.read_table(path, options)
    names, cleaned = table.header.names, without_codes(table, options)
    groups = {find_column(name, names) for name in categorical}

    def values(at: int) -> Any:
        if at not in groups and table.columns[at].kind != "text":
            return _quantities(cleaned, at, options)
        levels = written_levels(table.columns[at], given_codes(missing, names, at))
        if at not in groups:
            return levels
        category = category_of(names[at], levels)
        return pd.Categorical.from_codes(
            category.places(codes_of(category, levels)), category.levels
        )

    blank = {at for at in table.header.unnamed if table.columns[at].kind == "empty"}
    places = [find_column(name, names) for name in columns] or sorted({*range(len(names))} - blank)
    frame = pd.DataFrame(
        {names[at]: values(at) for at in places}, pd.Index(table.lines, name="line")
    )
    is_unread = frame.index.isin([*table.unread])
    if left_out := describe_gaps(table, {0: is_unread}):
        warnings.warn(f"Left out: {left_out}.", UserWarning, stacklevel=2)
    return frame[~is_unread]


def _quantities(table: Table, place: int, options: ReadOptions) -> np.ndarray:
    column = table.columns[place]
    if column.kind == "dates":
        return read_dates(column.written(), options.date_order)
    return column.values if column.kind == "empty" else numbers(table, place, options, {})
