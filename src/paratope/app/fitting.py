"""A fit or a search of the page's choices, by the commands' own code."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from paratope.app.options import dynamics_options, fit_options, is_series
from paratope.app.result import FitResult, Found, contents_of, noting_warnings
from paratope.app.source import SourceFile
from paratope.cli.dynamics_fitting import request_of, settings_of, with_flags
from paratope.cli.fit_request import FitRequest
from paratope.compilation import on_compiling
from paratope.data.observations import Observations
from paratope.discovery.outcome import Progress
from paratope.dynamics.discovery import Attempt, Discovery
from paratope.formula.printing import to_text
from paratope.model.model import Model
from paratope.model.several_searches import Running
from paratope.saving.workbench import Choices
from paratope.wording import COMPILING

_DRAWING_SHARE = 0.2  # of a search's time, at most
_STAGE_SECONDS = 0.25


@dataclass
class Underway:
    """The worker writes it, and the page reads it."""

    stage: str
    tell: Callable[[], None]  # that there is news
    fraction: float | None = None
    arrivals: list[FitResult] = field(default_factory=list)
    equations: list[str] = field(default_factory=list)  # the best so far, of a time series
    picked: FitResult | None = None  # With none, the newest is shown.

    @property
    def shown(self) -> FitResult | None:
        return self.picked or next(reversed(self.arrivals), None)


def fitted(source: SourceFile, choices: Choices, underway: Underway) -> FitResult:
    with noting_warnings() as noted:
        found = (_system if is_series(choices) else _formula)(source, choices, underway)
    doubts = getattr(found, "doubts", ())
    return FitResult(choices, found, tuple(each for each in noted() if each not in doubts))


def _formula(source: SourceFile, choices: Choices, underway: Underway) -> Found:
    options, table = fit_options(source.name, choices), source.table(choices)
    request, latest, due = FitRequest(options), "", 0.0
    rows = request.rows(table, lambda note: None)
    if choices.formula:
        return request.fit(rows, table)

    def report(data: Observations, progress: Progress, model_so_far: Callable[[], Model]) -> None:
        nonlocal latest, due
        if progress.so_far is None:
            underway.stage = COMPILING
        else:
            if progress.so_far.evaluations:
                underway.stage = f"Searching: {progress.so_far.evaluations:,} formulas tried"
                underway.fraction = progress.fraction
            text = to_text(progress.so_far.choice.chosen.expression, data.names)
            is_due = (began := time.monotonic()) >= due or not progress.so_far.evaluations
            if is_due and text != latest:
                latest, arrival = text, FitResult(choices, model_so_far())
                arrival.contents = contents_of(arrival, source, checks=False)
                underway.arrivals.append(arrival)
                due = began + (time.monotonic() - began) / _DRAWING_SHARE
        underway.tell()

    return request.search(rows, Running(options.jobs, report=report))


def _system(source: SourceFile, choices: Choices, underway: Underway) -> Found:
    options, columns, due = dynamics_options(source.name, choices), source.columns(choices), 0.0

    def report(stage: str, best: Attempt | None = None) -> None:
        nonlocal due
        if time.monotonic() >= due or stage == COMPILING:
            underway.stage, underway.equations = stage, best.lines() if best else underway.equations
            due = time.monotonic() + _STAGE_SECONDS
            underway.tell()

    with with_flags(), on_compiling(lambda: report(COMPILING)):
        request = request_of(options, columns.names)
        return Discovery(columns, request, settings_of(options), options.seed, report).run()
