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
    if isinstance(sys.stdout, io.TextIOWrapper):  # LaTeX keeps names as they are, and reads UTF-8.
        sys.stdout.reconfigure(encoding="utf-8")
    say(model.export(to.value))
    domain, formula = model.domain, model.formula
    if to is Language.excel and formula.columns:
        cells = (f"{domain.names[at]!r} in {cell(domain.places[at])}" for at in formula.columns)
        note(f"It expects {', '.join(cells)}.")
        return
    for name in formula.variables:
        if name in domain.origins:
            note(f"{name!r} is in {since(domain.origins[name])}.")
