"""A log read back as a `Trace`, to be drawn. It may have been through a spreadsheet."""

from pathlib import Path

import numpy as np

from paratope.data.files import read_table
from paratope.data.options import ReadOptions
from paratope.data.table import Column
from paratope.errors import InputError
from paratope.tracking.history import Trace
from paratope.tuning.log import as_text
from paratope.wording import listed


def read_history(path: Path) -> Trace:
    table = read_table(path, ReadOptions(missing=["none"]))
    titles = table.header.names
    # A title is matched exactly where it can be, since `T` and `t` may both be variables.
    places = {_loosely(title): place for place, title in enumerate(titles)}
    places |= {title: place for place, title in enumerate(titles)}

    def find(title: str) -> int | None:
        return places.get(title, places.get(_loosely(title)))

    def column(title: str) -> Column:
        if (place := find(title)) is None:
            raise InputError(f"{path} is not a log of paratope track: it has {listed(titles)}.")
        return table.columns[place]

    def numbers(title: str, texts: tuple[str, ...] = ()) -> np.ndarray:
        if not texts:
            return column(title).values
        cells = map(as_text, column(title).written())
        return np.array([texts.index(cell) if cell in texts else np.nan for cell in cells])

    paired = [title for title in titles if find(f"best {title}") is not None]
    names = [title for title in paired if find(title) != find("value")]
    if not names:
        raise InputError(f"{path} is not a log of paratope track: it has {listed(titles)}.")
    choices = {name: texts for name in names if (texts := _texts(column(name)))}
    order = np.argsort(numbers("evaluation"))
    trials, best = (
        np.column_stack([numbers(prefix + name, choices.get(name, ())) for name in names])[order]
        for prefix in ("", "best ")
    )
    values, best_values = numbers("value")[order], numbers("best value")[order]
    return Trace(names, trials, values, best, best_values, choices=choices)


def _texts(column: Column) -> tuple[str, ...]:
    """Those of a choice. Every trial has a value for each variable, so any gap is a text."""
    cells = column.written()
    if not any(cells[row] for row in np.flatnonzero(np.isnan(column.values))):
        return ()
    return tuple(sorted({as_text(cell) for cell in cells if cell}))


def _loosely(title: str) -> str:
    return title.casefold().replace("_", " ")
