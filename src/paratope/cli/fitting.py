"""What `paratope fit` does: check, read, fit, save and print."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import Any

from paratope.cli.add_levels import with_levels_from
from paratope.cli.fit_options import FitOptions
from paratope.cli.fit_rows import FitRows, read_rows
from paratope.cli.fit_view import live_progress
from paratope.cli.resuming import (
    check_same_question,
    run_of,
    saved_search,
    with_saved_columns,
    with_saved_knowledge,
)
from paratope.cli.signals import Interrupts
from paratope.cli.summary_view import print_summary
from paratope.cli.table_options import bounds_in, functions_in, names_in, numbers_in
from paratope.cli.terminal import note
from paratope.data.files import read_table
from paratope.data.observations import Observations
from paratope.data.options import ReadOptions
from paratope.errors import InputError
from paratope.formula.names import quoted
from paratope.formula.parse import left_hand_side, operators_in
from paratope.model.domain import Domain
from paratope.model.findings import Run
from paratope.model.given_formula import fit_given
from paratope.model.model import Model
from paratope.model.searching import Search
from paratope.model.several import Outputs
from paratope.model.several_searches import Running, find_classes, find_outputs
from paratope.problem.knowledge import Knowledge
from paratope.problem.settings import Settings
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
    options, settings = with_saved_columns(options, earlier), _settings(options, run_of(earlier))
    reading = _reading(options)
    knowledge = with_saved_knowledge(_knowledge(options), run_of(earlier))
    table = read_table(options.file, reading)
    if options.add_levels:
        _deliver(options, with_levels_from(options.add_levels, table, reading), None, None)
        return
    names, formula = table.header.names, options.formula
    named = left_hand_side(formula or options.template or "", names)
    if named and formula:
        formula = f"{quoted(named)} ={formula.partition('=')[2]}"  # as the table spells it
    target = options.target or named
    rows = read_rows(
        table, reading, names_in([target] if target else [], names), formula, options, settings
    )
    rows, held_out = rows.split(options.holdout, options.seed)
    options.questions(Domain.of(rows.data))  # What can be refused before the search, is.
    interrupts = Interrupts()
    with interrupts.heeded():
        if formula is None:
            found = _search(options, rows, settings, knowledge, earlier)
        elif rows.further:
            raise InputError("--formula is fitted to one target, and there are several.")
        else:
            start = numbers_in(options.start, "--start", "k=0.1")
            found = fit_given(formula, rows.data, settings, knowledge, start)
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
        if options.save:
            found.save(options.save, options.save_rows)
        # If a question has no answer, the fit is still reported before the error.
        questions = options.questions(found.domain)
        printed, answered = summarise(found, None, tests, options.suggest, questions), questions


def _knowledge(options: FitOptions) -> Knowledge:
    limits = (
        options.output_range and bounds_in([f"y={options.output_range}"], "--output-range")["y"]
    )
    rises, falls = names_in(options.increasing), names_in(options.decreasing)
    return Knowledge.of(
        options.template,
        rises,
        falls,
        limits,
        bounds_in(options.domain, "--domain"),
        bounds_in(options.bound),
    )


def _settings(options: FitOptions, saved: Run | None) -> Settings:
    """A typed formula is fitted by least squares unless a loss is named, as other tools do."""
    given: dict[str, Any] = {
        "max_time": options.max_time,
        "effort": options.effort,
        "operators": options.operators and operators_in(options.operators),
        "max_size": options.max_size,
        "max_nesting": options.max_nesting,
        "loss": options.loss.lower() if options.loss else options.formula and "squared",
        "quantile": options.quantile,
        "tolerance": options.tolerance,
        "preset": options.preset and options.preset.lower(),
        "functions": functions_in(options.function) or None,
        "laws": options.law and tuple(law for text in options.law for law in _laws_in(text)),
    }
    usual = Settings()
    if saved:  # Only its budget was for that one run.
        usual = replace(saved.settings, effort=usual.effort, max_time=None)
        usual = (
            replace(usual, loss=Settings.loss, quantile=None, tolerance=None)
            if options.loss or options.tolerance
            else usual
        )
    return replace(usual, **{name: value for name, value in given.items() if value is not None})


def _laws_in(text: str) -> list[str]:
    return [text] if "=" in text else names_in([text])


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


def _reading(options: FitOptions) -> ReadOptions:
    left, sign, _ = (options.formula or options.template or "").partition("=")
    targets = [options.target, *names_in([options.target or ""]), left.strip(" `") if sign else ""]
    return options.reading([*targets, options.sigma, *names_in(options.inputs)])


def _search(
    options: FitOptions,
    rows: FitRows,
    settings: Settings,
    knowledge: Knowledge,
    earlier: Model | Outputs | None,
) -> Model | Outputs:
    tables, path = rows.outputs, options.checkpoint
    data = tables[0]
    if earlier:
        check_same_question(earlier, tables, options)
    elif options.resume:
        note(f"There is no {path} yet, so the search starts afresh.")
    required = names_in(options.require, data.names)
    search = Search(data, settings, options.seed, options.guess or (), required, knowledge)
    with _cluster(options.scheduler) as executor, live_progress() as report:
        running = Running(options.jobs, executor, earlier, path, report)
        if rows.classes:
            return find_classes(search, rows.classes, running)
        return find_outputs(search, tables, running)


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
