"""A log read back as a `Trace`, to be drawn. It may have been through a spreadsheet."""

from pathlib import Path

import numpy as np

from paratope.data.files import read_table
from paratope.data.options import ReadOptions
from paratope.errors import InputError
from paratope.tracking.history import Trace
from paratope.wording import listed


def read_history(path: Path) -> Trace:
    table = read_table(path, ReadOptions(missing=["none"]))
    titles = table.header.names
    # A title is matched exactly where it can be, since `T` and `t` may both be variables.
    places = {_loosely(title): place for place, title in enumerate(titles)}
    places |= {title: place for place, title in enumerate(titles)}

    def find(title: str) -> int | None:
        return places.get(title, places.get(_loosely(title)))

    def columns(*wanted: str) -> np.ndarray:
        found = [place for title in wanted if (place := find(title)) is not None]
        if not found or len(found) < len(wanted):
            raise InputError(f"{path} is not a log of paratope track: it has {listed(titles)}.")
        return np.column_stack([table.columns[place].values for place in found])

    paired = [title for title in titles if find(f"best {title}") is not None]
    names = [title for title in paired if find(title) != find("value")]
    order = np.argsort(columns("evaluation")[:, 0])
    values, best_values = columns("value", "best value")[order].T
    best = columns(*(f"best {name}" for name in names))
    return Trace(names, columns(*names)[order], values, best[order], best_values)


def _loosely(title: str) -> str:
    return title.casefold().replace("_", " ")
