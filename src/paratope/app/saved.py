"""Work as a saved file, and back."""

import base64
from dataclasses import replace
from pathlib import Path
from typing import Any

from paratope.app.options import fit_options
from paratope.app.result import FitResult, Found
from paratope.app.source import SourceFile
from paratope.app.work import Work
from paratope.cli.fit_request import FitRequest
from paratope.dynamics import saved as saved_systems
from paratope.dynamics.record import FittedRuns
from paratope.dynamics.series import Series
from paratope.dynamics.system import System
from paratope.model.saved import to_saved
from paratope.model.several import Outputs, from_saved_model, models_of
from paratope.saving.dynamics import SYSTEM_FILE
from paratope.saving.format import Format, document_in, kind_of
from paratope.saving.model import MODEL_FILE
from paratope.saving.workbench import WORK_FILE, SavedResult, SavedTrace, SavedWorkbench

_OF_A_SERIES = ("times", "values", "sigmas", "inputs", "edges", "held")


def saved_form(found: Found, rows: bool) -> tuple[Format[Any], Any]:
    if isinstance(found, System):
        return SYSTEM_FILE, saved_systems.to_saved(found)
    return MODEL_FILE, found.to_saved(rows) if isinstance(found, Outputs) else to_saved(found, rows)


def to_bytes(work: Work) -> bytes:
    saved = SavedWorkbench(
        name=Path(work.source.name).name,  # The folder is nobody else's business.
        data=base64.b64encode(work.source.data).decode(),
        choices=work.choices,
        results=[*map(_saved_result, work.results)],
        current=work.results.index(work.current) if work.current else None,
    )
    return WORK_FILE.to_bytes(saved)


def _saved_result(result: FitResult) -> SavedResult:
    (kind, saved), trace = saved_form(result.found, rows=False), None
    if isinstance(result.found, System) and (runs := result.found.trace):
        trace = SavedTrace(
            runs=runs.series.names.runs,
            path=runs.path,
            is_cut_short=runs.is_cut_short,
            **{name: getattr(runs.series, name) for name in _OF_A_SERIES},
        )
    return SavedResult(
        choices=result.choices,
        document=kind.to_document(saved),
        trace=trace,
        warnings=result.warnings,
        selected=result.selected,
        asked=result.asked,
    )


def from_bytes(data: bytes, name: str) -> Work:
    def build(saved: SavedWorkbench) -> Work:
        source = SourceFile(saved.name, base64.b64decode(saved.data, validate=True))
        results = [
            FitResult(e.choices, _found(e, source, name), e.warnings, e.selected, e.asked)
            for e in saved.results
        ]
        for each in results:
            _ = each.shown  # A selection that is not there is damage.
        current = None if saved.current is None else results[saved.current]
        return Work(source, saved.choices, results, current)

    return WORK_FILE.from_document(document_in(data, name), name, build)


def _found(saved: SavedResult, source: SourceFile, name: str) -> Found:
    """A model gets its rows from the table again."""
    if kind_of(saved.document, name) == SYSTEM_FILE.name:
        system = saved_systems.from_document(saved.document, name)
        if (trace := saved.trace) is None:
            return system
        names = replace(system.names, runs=trace.runs)
        series = Series(names, *(getattr(trace, each) for each in _OF_A_SERIES))
        return replace(system, trace=FittedRuns(series, trace.path, trace.is_cut_short))
    found = from_saved_model(saved.document, name)
    request = FitRequest(fit_options(source.name, saved.choices))
    tables = request.rows(source.table(saved.choices), lambda note: None).tables_of(found)
    models = tuple(replace(m, data=rows) for m, rows in zip(models_of(found), tables, strict=True))
    return replace(found, models=models) if isinstance(found, Outputs) else models[0]
