"""`paratope export`."""

import io
import re
import sys
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from paratope.cli.predict import SavedModel, open_saved
from paratope.cli.question_options import Select
from paratope.cli.terminal import note, say
from paratope.errors import InputError

if TYPE_CHECKING:
    from paratope.dynamics.system import System
    from paratope.model.model import Model
    from paratope.model.several import Outputs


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
    workbook: Annotated[
        Path | None,
        Option(metavar="FILE.xlsx", help="For Excel in any language: write a new workbook."),
    ] = None,
) -> None:
    """Print a saved model's formula as LaTeX, SymPy, NumPy, C or an Excel formula.

    For a system of differential equations, scipy gives a function that solve_ivp takes.
    """
    from paratope.model.model import Model
    from paratope.model.several import Outputs
    from paratope.saving.outputs import WORKBOOK, write_output

    model = open_saved(saved, select)
    if workbook is not None:
        if to is not Language.excel or not isinstance(model, Model | Outputs):
            raise InputError("--workbook is for a formula, with --to excel.")
        if workbook.suffix.lower() != ".xlsx":
            raise InputError(f"The name of a workbook must end in .xlsx, and {workbook} does not.")
        write_output(workbook, WORKBOOK, workbook_of(model))
        note(f"Wrote {workbook}. Fill in row 2, and copy it down for further rows.")
        return
    # All of these read UTF-8, which ASCII is too. Only LaTeX cannot take escapes.
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.encoding != "utf-8":
        encoding = "utf-8" if to is Language.latex else "ascii"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    notes: list[str] = []
    say(source_of(model, to.value, notes.append))
    for each in notes:
        note(each)


def source_of(model: "Model | Outputs | System", language: Any, note: Callable[[str], None]) -> str:
    """`note` is told what a user of the text must know."""
    from paratope.data.dates import since
    from paratope.formula.exports.excel import cell
    from paratope.model.model import Model
    from paratope.model.several import Outputs, models_of

    language = "numpy" if language == "scipy" else language
    if isinstance(model, Outputs):
        text = _of_several(model, language, note)
    else:
        text = model.export(language)
    if not isinstance(model, Model | Outputs):
        if model.names.origin:
            note(f"{model.names.time!r} is in {since(model.names.origin)}.")
        return text
    domain, used = model.domain, sorted({at for m in models_of(model) for at in m.formula.columns})
    if language == "excel":
        if cells := [f"{domain.names[at]!r} in {cell(domain.places[at])}" for at in used]:
            note(f"It expects {', '.join(cells)}.")
        note("This is for English Excel. For another language or locale, add --workbook FILE.xlsx.")
        return text
    for name in (domain.names[at] for at in used):
        if name in domain.origins:
            note(f"{name!r} is in {since(domain.origins[name])}.")
    return text


def workbook_of(found: "Model | Outputs") -> bytes:
    from paratope.formula.exports.workbook import workbook
    from paratope.model.several import Outputs

    if isinstance(found, Outputs):
        formulas = dict(zip(found.names, found.exports("excel"), strict=True))
    else:
        formulas = {found.domain.target: found.export("excel")}
    return workbook(dict(zip(found.domain.places, found.domain.names, strict=True)), formulas)


def _of_several(found: "Outputs", language: Any, note: Callable[[str], None]) -> str:
    """Each under a name of its own. Of two classes, only the second's probability is needed."""
    from paratope.model.several import Classes

    named = list(zip(found.names, found.exports(language), strict=True))
    if isinstance(found, Classes) and len(named) == 2:
        note(f"It gives {named[1][0]}.")
        return named[1][1]
    note(f"In their order, they give {', '.join(found.names)}.")
    own = re.compile(r"^(def |double |)formula(?=\(| = )", re.MULTILINE)
    texts = (own.sub(rf"\g<0>_{number}", text) for number, (_, text) in enumerate(named, 1))
    return ("\n" if language in ("latex", "excel") else "\n\n").join(texts)
