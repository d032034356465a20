"""What `paratope fit` does: check, read, fit, save and print."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from paratope.cli.add_levels import with_levels_from
from paratope.cli.fit_options import FitOptions
from paratope.cli.fit_request import FitRequest
from paratope.cli.fit_rows import FitRows
from paratope.cli.fit_view import live_progress
from paratope.cli.question_options import selected
from paratope.cli.resuming import (
    check_same_question,
    saved_search,
    with_saved_columns,
)
from paratope.cli.signals import Interrupts
from paratope.cli.summary_view import print_summary
from paratope.cli.terminal import note
from paratope.data.files import read_table
from paratope.data.observations import Observations
from paratope.errors import InputError
from paratope.model.domain import Domain
from paratope.model.model import Model
from paratope.model.several import Outputs
from paratope.model.several_searches import Running
from paratope.report.answer_sections import Questions
from paratope.report.formula_summary import summarise
from paratope.report.summary import Summary
from paratope.saving.outputs import MODEL, REPORT, check_outputs

_CLUSTER_SECONDS = 15
_OF_THE_SEARCH = ("guess", "require", "operators", "scheduler", "checkpoint", "template")
_OF_THE_SHAPE = ("increasing", "decreasing", "output_range", "domain")
_OF_A_FIT = (
    "formula",
    "target",
    "inputs",
    "sigma",
    "input_sigma",
    "loss",
    "tolerance",
    "categorical",
    "holdout",
    "report",
)


def run(options: FitOptions) -> None:
    _check_combination(options)
    _check_outputs(options)
    earlier = saved_search(options)
    options = with_saved_columns(options, earlier)
    request = FitRequest(options, earlier)
    table = read_table(options.file, request.reading)
    if options.add_levels:
        _deliver(options, with_levels_from(options.add_levels, table, request.reading), None, None)
        return
    rows, held_out = request.rows(table, note).split(options.holdout, options.seed)
    options.questions(Domain.of(rows.data))  # What can be refused before the search, is.
    interrupts = Interrupts()
    with interrupts.heeded():
        if options.formula is None:
            found = _search(options, request, rows, earlier)
        else:
            found = request.fit(rows, table)
        with suppress(KeyboardInterrupt), interrupts.held():
            _deliver(options, found, rows, held_out)


def _deliver(
    options: FitOptions, found: Model | Outputs, rows: FitRows | None, held_out: FitRows | None
) -> None:
    """Each output is tried, so that a closed pipe or a full disk costs no hours of search."""
    tests = held_out.tables_of(found) if held_out else None
    answered, printed = Questions(), None

    def summary(tables: list[Observations] | None = None) -> Summary:
        return summarise(found, tables, tests, options.suggest, answered)

    with ExitStack() as later:
        if (page := options.report) and rows:
            from paratope.report.page import write_page

            later.callback(lambda: write_page(page, summary(rows.tables_of(found))))
        later.callback(lambda: print_summary(printed or summary(), options.json))
        try:
            found = selected(found, options.select)
        finally:
            if options.save:
                found.save(options.save, options.save_rows)
        # If a question has no answer, the fit is still reported before the error.
        questions = options.questions(found.domain)
        printed, answered = summarise(found, None, tests, options.suggest, questions), questions


def _check_combination(options: FitOptions) -> None:
    if options.resume and not options.checkpoint:
        raise InputError("--resume needs --checkpoint FILE.")
    if options.start and options.formula is None:
        raise InputError("--start is for the constants of --formula.")
    if options.bound and not (options.formula or options.template or options.resume):
        raise InputError("--bound is for the constants of --formula or --template.")
    if options.formula is not None:
        for name in _OF_THE_SEARCH:
            if getattr(options, name):
                raise InputError(f"{_flag(name)} is for the search, which --formula does without.")
    if options.add_levels:
        for name in (*_OF_THE_SEARCH, *_OF_THE_SHAPE, *_OF_A_FIT):
            if getattr(options, name):
                raise InputError(
                    f"{_flag(name)} has no use with --add-levels, which keeps the formula."
                )


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _check_outputs(options: FitOptions) -> None:
    # The last checkpoint is the model, so one file may serve as both.
    models = [(path, MODEL) for path in dict.fromkeys([options.save, options.checkpoint])]
    check_outputs([*models, (options.report, REPORT)], inputs=[options.file])
    if options.checkpoint and options.checkpoint.exists() and not options.resume:
        raise InputError(
            f"{options.checkpoint} exists. Add --resume to go on from it, or remove it."
        )


def _search(
    options: FitOptions, request: FitRequest, rows: FitRows, earlier: Model | Outputs | None
) -> Model | Outputs:
    if earlier:
        check_same_question(earlier, rows.outputs, options)
    elif options.resume:
        note(f"There is no {options.checkpoint} yet, so the search starts afresh.")
    with _cluster(options.scheduler) as executor, live_progress() as report:
        running = Running(options.jobs, executor, earlier, options.checkpoint, report)
        return request.search(rows, running)


@contextmanager
def _cluster(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError('--scheduler needs the "dask" extra: pip install distributed') from error
    try:
        client = Client(address, timeout=_CLUSTER_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach the Dask scheduler at {address}: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_CLUSTER_SECONDS)
        except TimeoutError as error:
            raise InputError(f"The Dask scheduler at {address} has no workers.") from error
        yield client
