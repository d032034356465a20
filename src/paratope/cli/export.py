"""`paratope export`."""

import io
import sys
from enum import StrEnum
from typing import Annotated

from typer import Option

from paratope.cli.predict import SavedModel, Select, open_saved
from paratope.cli.terminal import note, say


class Language(StrEnum):
    latex = "latex"
    sympy = "sympy"
    numpy = "numpy"
    scipy = "scipy"
    c = "c"
    excel = "excel"


def export(
    saved: SavedModel,
    to: Annotated[Language, Option("--to", "--format", case_sensitive=False, help="The language.")],
    select: Select = None,
) -> None:
    """Print a saved model's formula as LaTeX, SymPy, NumPy, C or an Excel formula.

    For a system of differential equations, scipy gives a function that solve_ivp takes.
    """
    from paratope.data.dates import since
    from paratope.formula.exports.excel import cell
    from paratope.model.model import Model

    model = open_saved(saved, select)
    # All of these read UTF-8, which ASCII is too. Only LaTeX cannot take escapes.
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.encoding != "utf-8":
        encoding = "utf-8" if to is Language.latex else "ascii"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    say(model.export("numpy" if to is Language.scipy else to.value))  # type: ignore[arg-type]
    if not isinstance(model, Model):
        if model.names.origin:
            note(f"{model.names.time!r} is in {since(model.names.origin)}.")
        return
    domain, formula = model.domain, model.formula
    if to is Language.excel and formula.columns:
        cells = (f"{domain.names[at]!r} in {cell(domain.places[at])}" for at in formula.columns)
        note(f"It expects {', '.join(cells)}.")
        return
    for name in formula.variables:
        if name in domain.origins:
            note(f"{name!r} is in {since(domain.origins[name])}.")
