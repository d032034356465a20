"""`paratope export`."""

import io
import sys
from enum import StrEnum
from typing import Annotated

from typer import Option

from paratope.cli.predict import SavedModel, Select, open_model
from paratope.cli.terminal import note, say


class Language(StrEnum):
    latex = "latex"
    sympy = "sympy"
    numpy = "numpy"
    c = "c"
    excel = "excel"


def export(
    saved: SavedModel,
    to: Annotated[Language, Option("--to", "--format", case_sensitive=False, help="The language.")],
    select: Select = None,
) -> None:
    """Print a saved model's formula as LaTeX, SymPy, NumPy, C or an Excel formula."""
    from paratope.data.dates import since
    from paratope.formula.exports.excel import cell

    model = open_model(saved, select)
    # All of these read UTF-8, which ASCII is too. Only LaTeX cannot take escapes.
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.encoding != "utf-8":
        encoding = "utf-8" if to is Language.latex else "ascii"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    say(model.export(to.value))
    domain, formula = model.domain, model.formula
    if to is Language.excel and formula.columns:
        cells = (f"{domain.names[at]!r} in {cell(domain.places[at])}" for at in formula.columns)
        note(f"It expects {', '.join(cells)}.")
        return
    for name in formula.variables:
        if name in domain.origins:
            note(f"{name!r} is in {since(domain.origins[name])}.")
