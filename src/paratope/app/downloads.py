"""A result as the files that the user takes away."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from paratope.app.questions import SIMULATE, answered_kinds, questions_of
from paratope.app.result import FitResult, charts_in, noting_warnings
from paratope.app.saved import saved_form
from paratope.app.work import Work
from paratope.cli.export import source_of, workbook_of
from paratope.dynamics.system import System
from paratope.errors import InputError
from paratope.model.several import models_of
from paratope.report import dynamics_summary
from paratope.report.formula_summary import summarise
from paratope.report.page import page_of
from paratope.report.pictures import picture_of
from paratope.report.summary import Summary
from paratope.wording import fitted_without

_CHARTS_IN_A_FIGURE = 6
_OF_FORMULAS = {"excel": "Excel", "latex": "LaTeX", "numpy": "NumPy", "sympy": "SymPy", "c": "C"}
_OF_SYSTEMS = {"latex": "LaTeX", "scipy": "SciPy", "sympy": "SymPy", "c": "C"}


class Download(NamedTuple):
    label: str
    name: str
    make: Callable[[], bytes]


def downloads_of(work: Work, result: FitResult) -> list[Download]:
    stem, shown = Path(work.source.name).stem, result.shown
    kind = "system" if isinstance(shown, System) else "model"
    found = [
        Download("Report", f"{stem}-report.html", lambda: _report(result)),
        Download("Figure as SVG", f"{stem}-figure.svg", lambda: _figure(work, result, "svg")),
        Download("Figure as PNG", f"{stem}-figure.png", lambda: _figure(work, result, "png")),
        Download(f"The {kind}’s file", f"{stem}-{kind}.json", lambda: _saved(result)),
    ]
    if not isinstance(shown, System):
        found.append(Download("Excel workbook", f"{stem}-formula.xlsx", lambda: workbook_of(shown)))
    return found


def languages_of(result: FitResult) -> dict[str, str]:
    return _OF_SYSTEMS if isinstance(result.found, System) else _OF_FORMULAS


def exported(result: FitResult, language: str) -> tuple[str, list[str]]:
    """The source text, and the notes that go with it."""
    notes: list[str] = []
    return source_of(result.shown, language, notes.append), notes


def _report(result: FitResult) -> bytes:
    shown, kinds = result.shown, answered_kinds(result)
    with noting_warnings():
        if isinstance(shown, System):
            summary = dynamics_summary.summarise(shown, shown.trace)
            simulation = result.answers[SIMULATE] if SIMULATE in kinds else ()
            return page_of(Summary(summary.title, [*summary.contents, *simulation], summary.ending))
        tables = [model.fitted_rows() for model in models_of(shown)]
        questions = questions_of(result.asked, shown.domain, kinds)
        return page_of(summarise(shown, tables, questions=questions))


def _figure(work: Work, result: FitResult, suffix: str) -> bytes:
    """With the axes as the page shows them."""
    if not (charts := [*map(work.as_viewed, charts_in(result.contents))]):
        raise InputError("This result has no plot.")
    caption = f"{result.shown!r}\n{fitted_without(result.choices.excluded)}"
    with noting_warnings():
        return picture_of(charts[:_CHARTS_IN_A_FIGURE], caption, suffix)


def _saved(result: FitResult) -> bytes:
    kind, saved = saved_form(result.shown, rows=True)
    return kind.to_bytes(saved)
